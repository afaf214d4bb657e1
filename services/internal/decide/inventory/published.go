package inventory

import (
	"maps"
	"slices"
	"sync"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/devices"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/storage"
)

// Published compares what drivers have published of a node with what its template has. It indexes nothing until it must.
type Published struct {
	devices func() *devices.Published
	// claimed are the storage classes that matter now.
	claimed func() []*storage.Class
}

func publishedIn(c *state.Cluster) Published {
	return Published{
		devices: sync.OnceValue(func() *devices.Published { return devices.PublishedIn(c) }),
		claimed: sync.OnceValue(func() []*storage.Class { return storage.Claimed(c) }),
	}
}

// Less returns a node's template without the storage and devices that the node lacks.
func (p Published) Less(n *Node) events.Template {
	t := *n.Group.Template
	if len(t.Storage) > 0 {
		t.Storage = maps.Clone(t.Storage)
		for _, class := range p.claimed() {
			if !class.On(n.Labels).Reported {
				delete(t.Storage, class.Name)
			}
		}
	}
	if len(t.Devices) > 0 {
		awaited := p.devices().Awaited(n.Name, &t)
		t.Devices = slices.DeleteFunc(slices.Clone(t.Devices), func(s events.ResourceSlice) bool {
			return slices.ContainsFunc(awaited, func(other *events.ResourceSlice) bool { return other.Driver == s.Driver })
		})
	}
	return t
}

// awaitDrivers counts a young node as starting until its drivers have published what its template has. Else it would be bought again.
func (p Published) awaitDrivers(nodes []*Node, now events.Time) {
	for _, n := range nodes {
		if now >= n.Member.StartedBy || !n.Ready() || n.Group == nil || n.Group.Template == nil || n.Member.Machine.Outdated {
			continue
		}
		if has, expected := p.Less(n), n.Group.Template; len(has.Storage)+len(has.Devices) < len(expected.Storage)+len(expected.Devices) {
			n.Member.Phase = groups.Starting
		}
	}
}
