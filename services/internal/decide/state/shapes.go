package state

import (
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
)

// shapes indexes the shapes, so that no decision has to visit them all.
type shapes struct {
	Shapes table[events.Shape]
	// labelled is by label, and Repellers by the anchors of their anti-affinity terms.
	labelled, Repellers lists[Label, events.Shape]
	// Prioritised has the shapes with a priority, by that.
	Prioritised lists[int32, events.Shape]
}

func newShapes(expected int) shapes {
	return shapes{
		Shapes: make(table[events.Shape], expected), labelled: lists[Label, events.Shape]{},
		Repellers: lists[Label, events.Shape]{}, Prioritised: lists[int32, events.Shape]{},
	}
}

// Labelled returns the shapes that have one of RarestLabels.
func (x *shapes) Labelled(label Label) []*events.Shape {
	if label == (Label{}) {
		return slices.Collect(maps.Values(x.Shapes))
	}
	return x.labelled[label]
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
	for label := range LabelsOf(s) {
		if label != (Label{}) {
			change(x.labelled, label, s)
		}
	}
	for _, term := range s.AntiAffinity {
		for _, anchor := range anchors(term.Selector) {
			change(x.Repellers, anchor, s)
		}
	}
}

// Variant names a changed copy of a shape after the change, since a plan tells shapes apart by their hashes.
func Variant(changed events.Shape, change string) *events.Shape {
	changed.ID, changed.Rules = changed.ID+change, changed.Rules+change
	return &changed
}
