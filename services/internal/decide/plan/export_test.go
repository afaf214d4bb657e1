package plan

import (
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Seating returns every node that a plan counts on, with the pods that it puts there.
func Seating(s *state.State, now events.Time) (*events.Plan, []*fit.Node) {
	p := newPlanner(s, now, Options{ScaleUpOnly: true})
	p.run()
	return p.plan, p.world.Nodes()
}
