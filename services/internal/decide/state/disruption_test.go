package state_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

func TestTheRemovalsOfTheReleaseBecomeDisruptions(t *testing.T) {
	const released = `{
		"growths": [{"order": "p1/1", "nodeGroup": "big", "at": 1000}, {"order": "p2/1", "nodeGroup": "big", "at": 2000}],
		"removals": [
			{"node": "a", "nodeGroup": "g", "machine": "ma", "stage": "waiting", "at": 1000,
			"why": {"code": "Migration", "message": "spot"}},
			{"order": "p3/1", "node": "c", "nodeGroup": "g", "machine": "mc", "stage": "evicting", "cordoned": true, "inRounds": true,
			"at": 3000},
			{"node": "b", "nodeGroup": "g", "machine": "mb", "stage": "waiting", "at": 1000,
			"why": {"code": "Migration", "message": "spot"}},
			{"order": "p3/2", "nodeGroup": "g", "machine": "md", "stage": "ordered", "at": 3000}]}`
	want := []*state.Disruption{
		{ID: "1000", Cause: cause.Migration, Message: "spot", At: 1000, Deadline: 1801000, Replacements: []string{"p1/1"},
			Nodes: []*state.Removal{
				{Node: "a", NodeGroup: "g", Machine: "ma", Stage: state.Replacing, At: 1000},
				{Node: "b", NodeGroup: "g", Machine: "mb", Stage: state.Replacing, At: 1000},
			}},
		{ID: "p3/1", Cause: cause.Underused, At: 3000, Nodes: []*state.Removal{
			{Order: "p3/1", Node: "c", NodeGroup: "g", Machine: "mc", Stage: state.Evicting, Cordoned: true, InRounds: true, At: 3000},
		}},
		{ID: "p3/2", Cause: cause.Unregistered, At: 3000, Nodes: []*state.Removal{
			{Order: "p3/2", NodeGroup: "g", Machine: "md", Stage: state.Ordered, At: 3000},
		}},
	}
	s, checkpoint := state.New(), &events.Checkpoint{Service: state.Planner, Memory: []byte(released)}
	for _, as := range []string{"released", "written again"} {
		s.Apply(checkpoint, 4000)
		if diff := cmp.Diff(want, s.Memory.Disruptions); diff != "" {
			t.Errorf("as %s:\n%s", as, diff)
		}
		var err error
		if checkpoint, err = s.Memory.Checkpoint(); err != nil {
			t.Fatal(err)
		}
	}
}
