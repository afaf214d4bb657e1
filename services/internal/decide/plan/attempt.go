package plan

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// abandoned unwinds a search from however deep it is. It never leaves Attempt.
type abandoned struct{}

// Attempt is Make, but lets no scale-up wait for the search for nodes to remove.
// If it has one to order or to steer, it leaves the search out and its plan is ScaleUpOnly.
// During the search it often asks urgent, with the scale-up's next timer or 0, and at a yes returns no plan.
// A plan that it returns is the one that Make gives for the options which that plan records.
func Attempt(s *state.State, now events.Time, o Options, urgent func(timer events.Time) bool) (made *events.Plan, memory state.Memory) {
	defer func() {
		if cause := recover(); cause != nil && cause != (abandoned{}) {
			panic(cause)
		}
	}()
	p := newPlanner(s, now, o)
	p.urgent = urgent
	p.run()
	cut(p.plan)
	return p.plan, p.memory
}

// search looks for nodes to remove or replace, unless this plan is not to.
func (p *planner) search() {
	// A withdrawal is repeated until it shows, and would put the search off in every plan.
	steers := slices.ContainsFunc(p.plan.Placements, func(to events.Placement) bool { return to.Open || len(to.Pods) > 0 })
	grows := steers || slices.ContainsFunc(p.groups, func(g *group) bool { return len(g.ordered) > 0 })
	// A dry run would buy the same nodes in every plan.
	if p.urgent != nil && grows && !p.Settings.DryRun {
		p.plan.ScaleUpOnly = true
	}
	if !p.plan.ScaleUpOnly {
		defer p.expectReserves()()
		timer := p.plan.NextAt
		p.interrupted = func() bool { return p.urgent != nil && p.urgent(timer) }
		p.scaleDown()
		p.interrupted = nil
	}
}

// giveWay ends the plan if something more urgent than the search has come up.
func (p *planner) giveWay() {
	if p.interrupted != nil && p.interrupted() {
		panic(abandoned{})
	}
}
