package plan_test

import (
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

var (
	webShapes     = []events.Shape{{ID: "web", Rules: "web", Namespace: "shop", Requests: events.Resources{"cpu": 3000}}}
	oneRefusedPod = []events.Pod{{Name: "shop/web", Shape: "web", Owner: "ReplicaSet/shop/web", Refused: true}}
)

func TestAnOrderStaysOpenThoughTheWatchersClockIsAhead(t *testing.T) {
	began := events.At(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	s := state.Of(&events.Changes{
		NodeGroups: []events.NodeGroup{{ID: "a", Name: "a", Max: 5,
			Capacity: events.Resources{"cpu": 4000, "memory": 16 << 30, "pods": 110}}},
		Shapes: webShapes,
		Pods:   oneRefusedPod,
	}, began.Add(time.Hour))
	s.Grouping = groups.Compute(s, began)
	for _, step := range []struct {
		after  time.Duration
		orders int
	}{{0, 1}, {time.Second, 0}, {31 * time.Second, 1}} {
		made, memory := plan.Make(s, began.Add(step.after), plan.Options{ID: step.after.String()})
		if s.Remember(memory); len(made.ScaleUp) != step.orders {
			t.Errorf("after %s, the plan orders %+v", step.after, made.ScaleUp)
		}
	}
}

func TestANodeIsStillComingWhileTheWatcherCannotSeeIt(t *testing.T) {
	began := events.At(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	outage := &events.Changes{Problems: []events.Problem{{Object: state.APIServer, Message: "no answer", StopsScaleDown: true}}}
	for name, c := range map[string]struct {
		heard  events.Body
		orders int
	}{"silent": {nil, 0}, "cut off": {outage, 0}, "sees no node": {&events.Heartbeat{}, 1}} {
		s := state.Of(&events.Changes{
			NodeGroups: []events.NodeGroup{{ID: "a", Max: 5, Target: 1,
				Capacity: events.Resources{"cpu": 4000, "memory": 16 << 30, "pods": 110}}},
			Machines: []events.Machine{{ID: "m", NodeGroup: "a", Node: "unseen", Created: began}},
			Shapes:   webShapes,
			Pods:     oneRefusedPod,
		}, began)
		s.Grouping = groups.Compute(s, began)
		_, memory := plan.Make(s, began, plan.Options{ID: "first"})
		s.Remember(memory)
		later := began.Add(time.Minute)
		s.Apply(c.heard, later)
		if made, _ := plan.Make(s, later, plan.Options{ID: "later"}); len(made.ScaleUp) != c.orders {
			t.Errorf("%s: the plan orders %+v", name, made.ScaleUp)
		}
	}
}

func TestAnUnansweredScaleUpIsBoughtElsewhereOnlyOnceTheWatcherHasSeenNothing(t *testing.T) {
	began := events.At(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	size := events.Resources{"cpu": 4000, "memory": 16 << 30, "pods": 110}
	for name, c := range map[string]struct {
		unanswered bool
		heard      events.Body
		fallsBack  bool
	}{
		"answered": {false, nil, true}, "silent": {true, nil, false}, "sees no growth": {true, &events.Heartbeat{}, true},
		"sees a failure, but not the API server": {true, &events.Changes{
			NodeGroups: []events.NodeGroup{{ID: "a", Max: 5, Capacity: size, Failure: &events.GrowthFailure{At: began}}},
			Problems:   []events.Problem{{Object: state.APIServer, Message: "no answer", StopsScaleDown: true}},
		}, true},
	} {
		s := state.Of(&events.Changes{
			NodeGroups: []events.NodeGroup{{ID: "a", Max: 5, Capacity: size}, {ID: "b", Max: 5, Capacity: size}},
			Shapes:     webShapes,
			Pods:       oneRefusedPod,
		}, began)
		s.Grouping = groups.Compute(s, began)
		first, memory := plan.Make(s, began, plan.Options{ID: "first"})
		s.Remember(memory)
		later, up := began.Add(31*time.Second), first.ScaleUp[0]
		s.Apply(&events.Outcome{Order: up.Order, Result: events.Failed, Unanswered: c.unanswered}, later)
		s.Apply(c.heard, later)
		made, _ := plan.Make(s, later, plan.Options{ID: "later"})
		if ordered := len(made.ScaleUp) > 0; ordered != c.fallsBack || ordered && made.ScaleUp[0].NodeGroup == up.NodeGroup {
			t.Errorf("%s: after %s has failed, the plan orders %+v", name, up.NodeGroup, made.ScaleUp)
		}
	}
}

func TestAnUndoneDrainKeepsItsPodsWhileTheWatcherIsSilent(t *testing.T) {
	began := events.At(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	size := events.Resources{"cpu": 4000, "memory": 16 << 30, "pods": 110}
	for name, c := range map[string]struct {
		heard  events.Body
		orders int
	}{"silent": {nil, 0}, "still sees the taint": {&events.Heartbeat{}, 1}} {
		s := state.Of(&events.Changes{
			NodeGroups: []events.NodeGroup{{ID: "a", Max: 5, Target: 1, Capacity: size}},
			Machines:   []events.Machine{{ID: "m", NodeGroup: "a", Node: "n"}},
			Nodes: []events.Node{{Name: "n", Ready: true, Capacity: size, Allocatable: size,
				Taints: []events.Taint{{Key: fit.DrainTaint, Effect: "NoSchedule"}}}},
			Shapes: webShapes,
			Pods:   oneRefusedPod,
		}, began)
		s.Grouping = groups.Compute(s, began)
		removal := &state.Removal{Order: "1", Node: "n", NodeGroup: "a", Machine: "m", Stage: state.Undoing, At: began}
		s.Memory.Disruptions = []*state.Disruption{{ID: "d", Cause: cause.Empty, Nodes: []*state.Removal{removal}}}
		later := began.Add(61 * time.Second)
		s.Apply(&events.Outcome{Order: "1", Result: events.Released}, later)
		s.Apply(c.heard, later)
		made, _ := plan.Make(s, later, plan.Options{})
		if len(made.ScaleUp) != c.orders {
			t.Errorf("%s: the plan orders %+v", name, made.ScaleUp)
		}
		if c.orders == 0 && made.NextAt != later.Add(10*time.Second) {
			t.Errorf("%s: the next plan is due after %s", name, made.NextAt.Sub(later))
		}
	}
}

func TestAGroupThatIsDeletedJustAfterItsCreationIsNotOrderedAgain(t *testing.T) {
	now := events.At(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	for seen, orders := range map[events.Time]int{0: 1, now.Add(-50 * time.Second): 0} {
		s := state.Of(&events.Changes{}, now)
		s.Grouping = groups.Compute(s, now)
		s.Memory.Creations = []state.Creation{{CreateGroup: events.CreateGroup{Order: "1", NodeGroup: "new"},
			At: now.Add(-time.Minute), Seen: seen}}
		if made, _ := plan.Make(s, now, plan.Options{}); len(made.CreateGroups) != orders {
			t.Errorf("seen at %d, the plan creates %+v", seen, made.CreateGroups)
		}
	}
}
