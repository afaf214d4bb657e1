package plan

import (
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Placing returns every node that a plan counts on, with the pods that it puts there.
func Placing(s *state.State, now events.Time) (*events.Plan, []*fit.Node) {
	p, _ := decide(request{Options: Options{ScaleUpOnly: true}, state: s, now: now})
	made, _ := p.conclude()
	return made, p.cluster.World.Nodes()
}
