package devices

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/decide/reason"

	resourcev1 "k8s.io/api/resource/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Claims is what a pod's device claims ask of its next node.
type Claims struct {
	// Key is equal for pods that ask the same, from plan to plan.
	Key string
	// Unusable says why no node can serve them, if that is so.
	Unusable string

	// own are the claims that only this pod has, and shared those that it has with others. Neither are allocated yet.
	own       *request
	shared    []sharedClaim
	allocated []allocatedClaim
}

type sharedClaim struct {
	name string
	*claim
}

type allocatedClaim struct {
	name  string
	nodes selector.NodeMatcher
}

// Shared says that some claim is yet to be allocated for several pods. Either may be nil.
func (c *Claims) Shared() bool { return c != nil && len(c.shared) > 0 }

// SharedWith says that one such claim is both pods'.
func (c *Claims) SharedWith(other *Claims) bool {
	return c.Shared() && other.Shared() && slices.ContainsFunc(c.shared, func(mine sharedClaim) bool {
		return slices.ContainsFunc(other.shared, func(theirs sharedClaim) bool { return mine.name == theirs.name })
	})
}

// claim is what one claim asks for, whichever pod has it.
type claim struct {
	*resourcev1.ResourceClaim
	key   string
	fault string
}

// claimIndex finds the claims of pods.
type claimIndex struct {
	cluster   *state.Cluster
	allocator *allocator
	generated map[podEntry]*events.ResourceClaim
	// waiting counts the pods without a node that name each claim.
	waiting map[string]int
	decoded map[string]*claim
}

type podEntry struct{ pod, uid, entry string }

func newClaimIndex(c *state.Cluster, a *allocator) *claimIndex {
	x := &claimIndex{cluster: c, allocator: a, waiting: map[string]int{}, decoded: map[string]*claim{}}
	x.generated = make(map[podEntry]*events.ResourceClaim, len(c.ResourceClaims))
	for _, made := range c.ResourceClaims {
		key := podEntry{made.Pod, made.PodUID, made.Entry}
		if other := x.generated[key]; made.Pod != "" && (other == nil || outranks(made, other)) {
			x.generated[key] = made
		}
	}
	for id, pods := range c.Unbound {
		if shape := c.Shapes[id]; shape != nil {
			for _, source := range shape.DeviceSources {
				x.waiting[shape.Namespace+"/"+source.Claim] += len(pods)
			}
		}
	}
	return x
}

// outranks picks one of two claims that were made for the same entry.
func outranks(a, b *events.ResourceClaim) bool {
	if (a.Allocation == nil) != (b.Allocation == nil) {
		return a.Allocation != nil
	}
	return a.Name < b.Name
}

func (x *claimIndex) of(p *state.Pod) *Claims {
	unusable := func(why string) *Claims { return &Claims{Key: why, Unusable: why, own: x.allocator.request(nil)} }
	if len(p.Spec.DeviceSources) == 0 {
		return unusable("the log does not say what device claim " + p.Spec.DeviceClaims[0] + " asks for")
	}
	claims := &Claims{}
	var own []*claim
	var seen []string
	for _, source := range p.Spec.DeviceSources {
		found, fault := x.find(p, source)
		if fault != "" {
			return unusable(fault)
		}
		if source.Claim != "" && slices.Contains(seen, source.Claim) {
			continue
		}
		seen = append(seen, source.Claim)
		if found.Allocation != nil {
			claims.allocated = append(claims.allocated, allocatedClaim{found.Name, selector.Nodes(nil, found.Allocation.Nodes)})
			claims.Key += "@" + found.Name
			continue
		}
		asked := x.decode(found.Devices)
		if asked.fault != "" {
			return unusable("device claim " + source.Name + " " + asked.fault)
		}
		if claims.Key += "#" + asked.key; source.Claim != "" && x.waiting[found.Name] != 1 {
			claims.shared, claims.Key = append(claims.shared, sharedClaim{found.Name, asked}), claims.Key+"="+found.Name
		} else {
			own = append(own, asked)
		}
	}
	claims.own = x.allocator.request(own)
	return claims
}

// find returns the claim that a pod has on its next node. One from a template ends with a running pod, whose successor gets a new one.
func (x *claimIndex) find(p *state.Pod, source events.DeviceSource) (found *events.ResourceClaim, fault string) {
	if source.Claim != "" {
		name := p.Spec.Namespace + "/" + source.Claim
		switch found = x.cluster.ResourceClaims[name]; {
		case found == nil:
			return nil, "device claim " + name + " does not exist"
		case found.Deleting:
			return nil, "device claim " + name + " is being deleted"
		case found.Full && p.Node == "":
			return nil, fmt.Sprintf("device claim %s is reserved for %d pods already", name, resourcev1.ResourceClaimReservedForMaxSize)
		}
		return found, ""
	}
	found = x.generated[podEntry{p.Name, p.UID, source.Name}]
	name := p.Spec.Namespace + "/" + source.Template
	template := x.cluster.ResourceClaimTemplates[name]
	switch {
	case p.Node == "" && found != nil:
		return found, ""
	case p.Node != "" && found == nil:
		// Then other claims may be missing too, and their devices only look free.
		return nil, "the ResourceClaim that was made from template " + name + " is not known"
	case template == nil:
		return nil, "ResourceClaimTemplate " + name + " does not exist"
	}
	return &events.ResourceClaim{Devices: template.Devices}, ""
}

func (x *claimIndex) decode(text string) *claim {
	if known := x.decoded[text]; known != nil {
		return known
	}
	hash := sha256.Sum256([]byte(text))
	c := &claim{ResourceClaim: &resourcev1.ResourceClaim{}, key: fmt.Sprintf("%x", hash[:8])}
	c.Name, x.decoded[text] = "of the pod", c // the allocator's errors begin "claim NAME"
	if json.Unmarshal([]byte(text), &c.Spec.Devices) != nil {
		c.fault = "is invalid"
	}
	for _, r := range c.Spec.Devices.Requests {
		for _, option := range optionsOf(r) {
			if x.cluster.DeviceClasses[option.DeviceClassName] == nil {
				c.fault = "names DeviceClass " + option.DeviceClassName + ", which does not exist"
			}
		}
	}
	return c
}

// optionsOf returns the ways to meet a request, of which one is enough.
func optionsOf(r resourcev1.DeviceRequest) []resourcev1.ExactDeviceRequest {
	if len(r.FirstAvailable) == 0 && r.Exactly != nil {
		return []resourcev1.ExactDeviceRequest{*r.Exactly}
	}
	var options []resourcev1.ExactDeviceRequest
	for _, sub := range r.FirstAvailable {
		options = append(options, resourcev1.ExactDeviceRequest{
			DeviceClassName: sub.DeviceClassName, Selectors: sub.Selectors, AllocationMode: sub.AllocationMode, Count: sub.Count,
			Capacity: sub.Capacity,
		})
	}
	return options
}

func (r *request) describe() string {
	var parts []string
	for _, c := range r.claims {
		for _, one := range c.Spec.Devices.Requests {
			var options []string
			for _, option := range optionsOf(one) {
				options = append(options, describeOption(option))
			}
			parts = append(parts, strings.Join(options, " or "))
		}
		if len(c.Spec.Devices.Constraints) > 0 && len(parts) > 0 {
			parts[len(parts)-1] += ", under constraints"
		}
	}
	return strings.Join(parts, " and ")
}

func describeOption(r resourcev1.ExactDeviceRequest) string {
	text := fmt.Sprintf("%s of class %s", reason.Count(int(r.Count), "device"), r.DeviceClassName)
	if r.AllocationMode == resourcev1.DeviceAllocationModeAll {
		text = "all devices of class " + r.DeviceClassName
	}
	for _, s := range r.Selectors {
		if s.CEL != nil {
			text += fmt.Sprintf(" where %.120s", strings.Join(strings.Fields(s.CEL.Expression), " "))
		}
	}
	return text
}
