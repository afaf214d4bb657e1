package drain

import (
	"errors"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

func TestOnlyANodeWhoseSupersededPodStillServesIsRefused(t *testing.T) {
	s := state.Of(&events.Changes{Shapes: []events.Shape{{ID: "web"}}, Pods: []events.Pod{
		{Name: "default/a", Shape: "web", Node: "plain"},
		{Name: "default/b", Shape: "web", Node: "serving", Superseded: true},
		{Name: "default/c", Shape: "web", Node: "ending", Superseded: true, GoneBy: 2},
	}}, 1)
	for node, want := range map[string]error{"plain": nil, "serving": provider.ErrRefused, "ending": nil, "empty": nil} {
		if got := leftSuperseded(s, node); !errors.Is(got, want) {
			t.Errorf("node %s: got %v, want %v", node, got, want)
		}
	}
}
