package plan

import (
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
)

// expectReserves packs a group that has shown no node on the room that one is
// likely to have. That is a guess, so it yields to a pod that needs the declared room.
func (p *planner) expectReserves() (undo func()) {
	declared := map[*group]*events.Template{}
	for _, g := range p.groups {
		if g.template == nil || len(g.template.Reserve) == 0 {
			continue
		}
		t := *g.template
		t.Allocatable = maps.Clone(t.Allocatable)
		for name, amount := range t.Reserve {
			room := t.Allocatable[name] - t.Overhead[name]
			needsAll := func(d *demand) bool {
				return d.class.Shape.Requests[name] > room-amount && roomFor(g.template, d.class.Shape.Requests)
			}
			if !slices.ContainsFunc(p.demands, needsAll) {
				t.Allocatable[name] -= amount
			}
		}
		declared[g], g.template = g.template, &t
	}
	return func() {
		for g, t := range declared {
			g.template = t
		}
	}
}

func roomFor(t *events.Template, requests events.Resources) bool {
	for name, amount := range requests {
		if amount > t.Allocatable[name]-t.Overhead[name] {
			return false
		}
	}
	return true
}
