package devices

import (
	"maps"
	"math"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

const (
	// mostDimensions keeps the packer quick. Beyond it, it puts too many pods on a node, and those left over are packed again.
	mostDimensions = 32
	// mostRepeats is more than the pods of any node.
	mostRepeats = 1024
	unlimited   = math.MaxInt32
)

// packing turns devices into amounts, which is all that the packer understands. Its first dimension counts all devices. Each class has
// one, which pods with different claims share, and each request has one: how often the allocator meets it. Placing has the last word.
type packing struct {
	dimensions []dimension
	noted      map[*request]bool
}

type dimension struct {
	// class is set if the request is for any one device of it.
	class string
	*request
}

func (p *packing) note(r *request, a *allocator) {
	if len(r.claims) == 0 || p.noted[r] {
		return
	}
	if p.noted == nil {
		p.noted = map[*request]bool{}
	}
	p.noted[r] = true
	for _, class := range slices.Sorted(maps.Keys(r.byClass())) {
		if !slices.ContainsFunc(p.dimensions, func(d dimension) bool { return d.class == class }) {
			p.dimensions = append(p.dimensions, dimension{class, a.request([]*claim{oneOf(class)})})
		}
	}
	p.dimensions = append(p.dimensions, dimension{request: r})
	p.dimensions = p.dimensions[:min(len(p.dimensions), mostDimensions)]
}

func oneOf(class string) *claim {
	c := &claim{ResourceClaim: &resourcev1.ResourceClaim{}, key: "one of " + class}
	one := &resourcev1.ExactDeviceRequest{DeviceClassName: class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1}
	c.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "one", Exactly: one}}
	return c
}

// byClass counts the devices that a request is sure to take of each class. Tolerations could reach some that oneOf does not.
func (r *request) byClass() map[string]int64 {
	counts := map[string]int64{}
	for _, c := range r.claims {
		for _, one := range c.Spec.Devices.Requests {
			if exact := one.Exactly; exact != nil && !ptr.Deref(exact.AdminAccess, false) && len(exact.Tolerations) == 0 {
				counts[exact.DeviceClassName] += int64(leastOf(one))
			}
		}
	}
	return counts
}

// Excludes says that one pod takes all of a node's devices of a class, which the other needs too. Either may be nil.
func (c *Claims) Excludes(other *Claims) bool {
	return c != nil && other != nil && (c.own.takesAllFrom(other.own) || other.own.takesAllFrom(c.own))
}

func (r *request) takesAllFrom(other *request) bool {
	for _, c := range r.claims {
		for _, one := range c.Spec.Devices.Requests {
			e := one.Exactly
			all := e != nil && e.AllocationMode == resourcev1.DeviceAllocationModeAll && len(e.Selectors) == 0 && e.Capacity == nil
			if all && !ptr.Deref(e.AdminAccess, false) && other.byClass()[e.DeviceClassName] > 0 {
				return true
			}
		}
	}
	return false
}

// Size returns what a pod's own claims take, in the order of Room. The claims may be nil.
func (c *Cluster) Size(claims *Claims) []int64 {
	if len(c.dimensions) == 0 {
		return nil
	}
	size := make([]int64, 1+len(c.dimensions))
	if claims == nil {
		return size
	}
	size[0] = int64(claims.own.least)
	byClass := claims.own.byClass()
	for i, d := range c.dimensions {
		if size[1+i] = byClass[d.class]; d.request == claims.own {
			size[1+i] = 1
		}
	}
	return size
}

// Room returns what is free on a node.
func (c *Cluster) Room(n *Node) []int64 {
	if len(c.dimensions) == 0 {
		return nil
	}
	room, counted := slices.Repeat([]int64{unlimited}, 1+len(c.dimensions)), !n.divisible()
	if counted {
		room[0] = int64(n.free())
	}
	for i, d := range c.dimensions {
		if counted || d.class == "" {
			room[1+i] = int64(c.allocator.repeats(d.request, n, mostRepeats))
		}
	}
	return room
}
