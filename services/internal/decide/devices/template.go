package devices

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Counts returns how many devices each driver has in some slices.
func Counts(all []events.ResourceSlice) map[string]int {
	counts := map[string]int{}
	for _, s := range all {
		counts[s.Driver] += len(s.Devices)
	}
	return counts
}

// Declared returns the devices that Cluster Autoscaler takes a declared driver to have: their only attribute is type=gpu.
func Declared(driver string, count int) events.ResourceSlice {
	const most = 1024
	slice, spec := events.ResourceSlice{Name: driver, Driver: driver}, resourcev1.ResourceSliceSpec{}
	for i := range min(count, most) {
		d := events.Device{Name: fmt.Sprint("gpu-", i),
			Attributes: map[string]events.DeviceAttribute{"type": {Type: "string", Value: "gpu"}}}
		slice.Devices, spec.Devices = append(slice.Devices, d), append(spec.Devices, resourcev1.Device{Name: d.Name})
	}
	slice.Spec = encode(spec)
	return slice
}

func encode(spec resourcev1.ResourceSliceSpec) string {
	encoded, _ := json.Marshal(spec) // it was decoded from JSON, or holds only names
	return string(encoded)
}

// Sampler finds the devices that new nodes will have.
type Sampler struct {
	*Published
	// ofDaemons are the devices that DaemonSets' pods hold, as they will on a new node.
	ofDaemons map[heldDevice]bool
	// allocating is made once a DaemonSet's claim has to be tried.
	allocating func() *Cluster
}

type heldDevice struct {
	poolID
	name string
}

// Sampler indexes the claims too.
func (p *Published) Sampler() Sampler {
	s := Sampler{p, map[heldDevice]bool{}, sync.OnceValue(func() *Cluster { return New(p.cluster) })}
	for _, claim := range p.cluster.ResourceClaims {
		if pod := p.cluster.Pods[claim.Pod]; pod != nil && pod.Daemon && claim.Allocation != nil {
			for _, d := range claim.Allocation.Devices {
				s.ofDaemons[heldDevice{poolID{d.Driver, d.Pool}, d.Device}] = !d.Shared
			}
		}
	}
	return s
}

// Sample copies each driver's pools from the node that has most of its devices, since one that has failed says nothing about the next.
// A driver counts if at least so many of the nodes have it. Earlier is the group's last sample.
func (s Sampler) Sample(nodes []*events.Node, least int, earlier []events.ResourceSlice) (sampled []events.ResourceSlice) {
	type example struct {
		pools          []*pool
		devices, nodes int
	}
	best := map[string]example{}
	for _, n := range nodes {
		own := map[string]example{}
		for _, p := range s.byNode[n.Name] {
			if e := own[p.driver]; p.complete() && p.devices() > 0 {
				own[p.driver] = example{pools: append(e.pools, p), devices: e.devices + p.devices()}
			}
		}
		for driver, e := range own {
			if e.devices <= best[driver].devices {
				e = best[driver]
			}
			e.nodes = best[driver].nodes + 1
			best[driver] = e
		}
	}
	for _, driver := range slices.Sorted(maps.Keys(best)) {
		// A taint may be one device's fault. It is the group's once two nodes have shown it, and for as long as all do.
		lasting := func(device string, taint resourcev1.DeviceTaint) bool {
			tainted := func(slice *events.ResourceSlice) bool {
				return slice.Driver == driver && s.hasTaint(slice, device, taint)
			}
			count := list.Count(nodes, func(n *events.Node) bool {
				return slices.ContainsFunc(s.byNode[n.Name], func(p *pool) bool { return slices.ContainsFunc(p.slices, tainted) })
			})
			known := slices.ContainsFunc(earlier, func(slice events.ResourceSlice) bool { return tainted(&slice) })
			return count >= best[driver].nodes && (count > 1 || known)
		}
		for i, p := range best[driver].pools {
			for j, slice := range p.slices {
				if best[driver].nodes >= least {
					sampled = append(sampled, s.asNew(slice, fmt.Sprint(i), fmt.Sprintf("%s-%d-%03d", driver, i, j), lasting))
				}
			}
		}
	}
	return sampled
}

func (s Sampler) hasTaint(slice *events.ResourceSlice, device string, taint resourcev1.DeviceTaint) bool {
	same := func(t resourcev1.DeviceTaint) bool {
		return t.Key == taint.Key && t.Value == taint.Value && t.Effect == taint.Effect
	}
	return slices.ContainsFunc(s.spec(slice).Devices, func(d resourcev1.Device) bool {
		return d.Name == device && slices.ContainsFunc(d.Taints, same)
	})
}

// asNew returns a slice as another node would publish it: with only the lasting taints, and with other serial numbers.
func (s Sampler) asNew(
	from *events.ResourceSlice, pool, name string, lasting func(string, resourcev1.DeviceTaint) bool,
) events.ResourceSlice {
	slice, spec := events.ResourceSlice{Name: name, Driver: from.Driver, Pool: pool}, *s.spec(from)
	devices := spec.Devices
	spec.Devices = nil
	for i, d := range devices {
		if s.ofDaemons[heldDevice{poolID{from.Driver, from.Pool}, d.Name}] {
			continue
		}
		d.Taints = list.Keep(d.Taints, func(taint resourcev1.DeviceTaint) bool { return lasting(d.Name, taint) })
		for i := range d.Taints {
			d.Taints[i].TimeAdded = nil
		}
		spec.Devices = append(spec.Devices, d)
		slice.Devices = append(slice.Devices, events.Device{Name: d.Name, Attributes: withOtherSerials(from.Devices[i].Attributes)})
	}
	slice.Spec = encode(spec)
	return slice
}

// LessDaemons returns slices that none of a group's nodes has shown, without the devices that its template's DaemonSets would claim.
func (s Sampler) LessDaemons(t *events.Template, unseen []events.ResourceSlice) []events.ResourceSlice {
	claiming := list.Keep(t.DaemonSets, func(name string) bool { return len(s.cluster.DaemonSets[name].Shape.DeviceSources) > 0 })
	if len(claiming) == 0 || len(unseen) == 0 {
		return unseen
	}
	c := s.allocating()
	n := c.Planned("new node", t.Labels, &events.Template{Devices: unseen})
	for _, name := range claiming {
		defer c.Allocate(c.ClaimsOf(&state.Pod{Spec: &s.cluster.DaemonSets[name].Shape}), n)()
	}
	var left []events.ResourceSlice
	for _, slice := range unseen {
		in := slices.IndexFunc(n.pools, func(p *pool) bool { return p.poolID == poolID{slice.Driver, slice.Pool} })
		spec, all := *s.spec(&slice), slice.Devices
		specs := spec.Devices
		slice.Devices, spec.Devices = nil, nil
		for i, d := range specs {
			if !n.inUse[in].holdsWhole(d.Name) {
				slice.Devices, spec.Devices = append(slice.Devices, all[i]), append(spec.Devices, d)
			}
		}
		slice.Spec = encode(spec)
		left = append(left, slice)
	}
	return left
}

// withOtherSerials keeps equal values equal, since a constraint may ask for the parts of one card.
func withOtherSerials(attributes map[string]events.DeviceAttribute) map[string]events.DeviceAttribute {
	changed := maps.Clone(attributes)
	for name, a := range attributes {
		lower := strings.ToLower(withoutDomain(name))
		if a.Type == "string" && (strings.Contains(lower, "uuid") || strings.Contains(lower, "serial")) {
			changed[name] = events.DeviceAttribute{Type: a.Type, Value: a.Value + "-new"}
		}
	}
	return changed
}
