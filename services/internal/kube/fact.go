package kube

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// Fact is one object of an events.Changes. It never changes once it is made.
type Fact interface {
	Ref() events.Ref
	AddTo(*events.Changes)
}

// Converted is all that one Kubernetes object says.
type Converted struct {
	// Shape is a pod's. It stands apart because pods share it.
	Shape *events.Shape
	Facts []Fact
	// Urgent is set for what waits on a plan: a pod that the scheduler has refused, or a failed machine.
	Urgent bool
}

// Texts are those that the pods of a shape mostly have in common.
type Texts struct{ shape, owner string }

// Share gives a pod that nobody else has seen yet the last one's copy of each text that is the same.
func (last *Texts) Share(c Converted) {
	for _, f := range c.Facts {
		if pod, is := f.(*fact[events.Pod]); is {
			shareText(&last.shape, &pod.Value.Shape)
			shareText(&last.owner, &pod.Value.Owner)
		}
	}
}

func shareText(last, text *string) {
	if *last != *text {
		*last = *text
	}
	*text = *last
}

// Shapes lets the pods of one list share their shapes. It is by ID.
type Shapes map[string]*events.Shape

// Share gives a pod the first shape that was like its own.
func (known Shapes) Share(c *Converted) {
	if c.Shape != nil {
		c.Shape = cmp.Or(known[c.Shape.ID], c.Shape)
		known[c.Shape.ID] = c.Shape
	}
}

type fact[T any] struct {
	field *state.Field[T]
	Value T
}

func (f *fact[T]) Ref() events.Ref {
	return events.Ref{Field: f.field.Name, Key: f.field.Key(&f.Value)}
}

func (f *fact[T]) AddTo(c *events.Changes) { f.field.Add(c, &f.Value) }

func factsOf[T any](field *state.Field[T], values ...T) []Fact {
	facts := make([]Fact, len(values))
	for i, value := range values {
		facts[i] = &fact[T]{field, value}
	}
	return facts
}

// SettingsFact carries the cluster's settings.
func SettingsFact(s events.Settings) Fact { return factsOf(state.Settings, s)[0] }

// ShapeFact carries a shape.
func ShapeFact(s *events.Shape) Fact { return factsOf(state.Shapes, *s)[0] }

// ProblemFact carries a problem.
func ProblemFact(p events.Problem) Fact { return factsOf(state.Problems, p)[0] }

// InventoryFacts carries all that a provider has, with the problems of one object joined.
func InventoryFacts(inventory provider.Inventory) []Fact {
	var problems []events.Problem
	at := map[string]int{}
	for _, p := range inventory.Problems {
		if i, seen := at[p.Object]; seen {
			problems[i].Message += "; " + p.Message
			problems[i].StopsScaleDown = problems[i].StopsScaleDown || p.StopsScaleDown
			continue
		}
		at[p.Object] = len(problems)
		problems = append(problems, p)
	}
	var catalogue []Fact
	if inventory.Catalogue != nil {
		catalogue = factsOf(state.Catalogue, *inventory.Catalogue)
	}
	return slices.Concat(
		catalogue,
		factsOf(state.MachineTypes, inventory.MachineTypes...),
		factsOf(state.NodeGroups, inventory.NodeGroups...),
		factsOf(state.Machines, inventory.Machines...),
		factsOf(state.Reservations, inventory.Reservations...),
		factsOf(state.Commitments, inventory.Commitments...),
		factsOf(state.Problems, problems...),
	)
}
