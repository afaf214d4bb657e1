package devices

import (
	"reflect"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
)

// selections tries selectors on the kinds of device that a layout has. The allocator
// would try each again for every request and device, though most nodes have none that matches.
type selections struct {
	kinds    map[layoutAsRead][]*cel.Device
	verdicts map[selectorOnKind]verdict
}

type layoutAsRead struct {
	layout int
	reads  *attributes
}

type selectorOnKind struct {
	expression string
	kind       *cel.Device
}

type verdict struct{ matches, failed bool }

func newSelections() selections {
	return selections{map[layoutAsRead][]*cel.Device{}, map[selectorOnKind]verdict{}}
}

// selectsNothing says that no device of a node, free or not, matches the selectors of a request's first part.
func (a *allocator) selectsNothing(r *request, n *Node, layout int) bool {
	for _, expressions := range r.leading {
		for _, kind := range a.selections.kindsOn(n, layoutAsRead{layout, r.reads}) {
			if !a.rejects(r, expressions, kind) {
				return false
			}
		}
	}
	return len(r.leading) > 0
}

// rejects leaves a selector that fails to the allocator, which says why.
func (a *allocator) rejects(r *request, expressions []string, kind *cel.Device) bool {
	for _, expression := range expressions {
		key := selectorOnKind{expression, kind}
		found, known := a.selections.verdicts[key]
		if !known {
			var work int
			found, work = trySelector(expression, *kind)
			a.selections.verdicts[key], r.work, a.work = found, r.work+work, a.work+work
		}
		if !found.matches {
			return !found.failed
		}
	}
	return false
}

func (s selections) kindsOn(n *Node, key layoutAsRead) []*cel.Device {
	kinds, known := s.kinds[key]
	if known {
		return kinds
	}
	for i := range n.pools {
		for _, slice := range n.slicesOf(i, key.reads) {
			for _, d := range slice.Spec.Devices {
				kinds = append(kinds, new(asSelected(slice, d)))
			}
		}
	}
	s.kinds[key] = slices.CompactFunc(kinds, func(a, b *cel.Device) bool { return reflect.DeepEqual(a, b) })
	return s.kinds[key]
}

func asSelected(s *resourcev1.ResourceSlice, d resourcev1.Device) cel.Device {
	return cel.Device{
		Driver: s.Spec.Driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity,
	}
}
