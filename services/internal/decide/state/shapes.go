package state

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Label is one label of a pod.
type Label struct{ Key, Value string }

// Anchors returns labels of which every pod that a selector matches has exactly one.
// If there are no such labels, it returns the zero Label alone.
func Anchors(s *events.Selector) []Label {
	if s != nil {
		for _, r := range s.Requirements {
			if r.Operator == "In" && len(r.Values) > 0 {
				var anchors []Label
				for _, value := range slices.Compact(slices.Sorted(slices.Values(r.Values))) {
					anchors = append(anchors, Label{r.Key, value})
				}
				return anchors
			}
		}
	}
	return []Label{{}}
}

// shapes indexes the shapes, so that no decision has to visit them all.
type shapes struct {
	Shapes table[events.Shape]
	// Labelled is by label, and Repellers by the Anchors of their anti-affinity terms.
	Labelled, Repellers lists[Label, events.Shape]
	// Prioritised has the shapes with a priority, by that.
	Prioritised lists[int32, events.Shape]
}

func newShapes(expected int) shapes {
	return shapes{
		Shapes: make(table[events.Shape], expected), Labelled: make(lists[Label, events.Shape], expected),
		Repellers: lists[Label, events.Shape]{}, Prioritised: lists[int32, events.Shape]{},
	}
}

func (x *shapes) putShape(s *events.Shape) {
	if x.Shapes[s.ID] != nil {
		return // an ID is a hash, so this is the same shape
	}
	x.Shapes[s.ID] = s
	x.indexShape(s, lists[Label, events.Shape].put)
	if s.Priority != nil {
		x.Prioritised.put(*s.Priority, s)
	}
}

func (x *shapes) removeShape(id string) {
	s := x.Shapes[id]
	if s == nil {
		return
	}
	delete(x.Shapes, id)
	x.indexShape(s, lists[Label, events.Shape].remove)
	if s.Priority != nil {
		x.Prioritised.remove(*s.Priority, s)
	}
}

func (x *shapes) indexShape(s *events.Shape, change func(lists[Label, events.Shape], Label, *events.Shape)) {
	for key, value := range s.Labels {
		change(x.Labelled, Label{key, value}, s)
	}
	for _, term := range s.AntiAffinity {
		for _, anchor := range Anchors(term.Selector) {
			change(x.Repellers, anchor, s)
		}
	}
}

// Variant names a changed copy of a shape after the change, since a plan tells shapes apart by their hashes.
func Variant(changed events.Shape, change string) *events.Shape {
	changed.ID, changed.Rules = changed.ID+change, changed.Rules+change
	return &changed
}
