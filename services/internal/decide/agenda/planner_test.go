package agenda

import (
	"fmt"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// desk is an agenda that has just seen a whole plan, on virtual time.
type desk struct {
	*Planner
	state *state.State
	start time.Time
}

func newDesk() desk {
	start := time.Unix(1e9, 0)
	d := desk{NewPlanner(start.Add(-time.Hour)), state.Of(&events.Changes{Shapes: []events.Shape{{ID: "s"}}}, events.At(start)), start}
	d.planned(d.state, &events.Plan{Time: events.At(start)}, start, start)
	return d
}

func (d desk) see(after time.Duration, body events.Body) {
	d.state.Apply(body, events.At(d.start.Add(after)))
	d.Note(d.state, body, d.start.Add(after))
}

func (d desk) refuse(after time.Duration, pod string) {
	d.see(after, &events.Changes{Pods: []events.Pod{{Name: pod, Shape: "s", Refused: true}}})
}

func (d desk) expect(t *testing.T, after time.Duration, wantWhole bool) {
	t.Helper()
	if due, whole := d.Next(); due.Sub(d.start) != after || whole != wantWhole {
		t.Errorf("due after %s, whole %v; want %s, %v", due.Sub(d.start), whole, after, wantWhole)
	}
}

func TestAQuietClusterIsNotPlannedFor(t *testing.T) {
	d := newDesk()
	d.see(time.Second, &events.Heartbeat{})
	d.see(time.Second, &events.Outcome{Result: events.NotApplied})
	if due, _ := d.Next(); !due.IsZero() {
		t.Errorf("a plan is due at %s", due)
	}
}

func TestALonePodWaitsOnlyIfMoreMayFollow(t *testing.T) {
	for name, hint := range map[string]*events.Changes{
		"a workload has changed":         {Controllers: []events.Controller{{ID: "ReplicaSet/default/web"}}},
		"another pod has not been tried": {Shapes: []events.Shape{{ID: "t"}}, Pods: []events.Pod{{Name: "untried", Shape: "t"}}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk()
			d.see(0, hint)
			d.refuse(0, "first")
			d.expect(t, shortestLull, false)
		})
	}
}

func TestALonePodDoesNotWaitAndABurstOneSecond(t *testing.T) {
	d := newDesk()
	d.refuse(0, "first")
	d.expect(t, 0, false)
	for i := range 100 {
		d.refuse(time.Duration(i)*10*time.Millisecond, fmt.Sprint(i))
	}
	d.expect(t, time.Second, false)
}

func TestAPodThatIsRefusedAgainIsNoNews(t *testing.T) {
	d := newDesk()
	d.refuse(0, "p")
	d.planned(d.state, &events.Plan{ScaleUpOnly: true}, d.start, d.start)
	d.refuse(0, "p")
	d.expect(t, upDelay, false)
}

func TestANewGroupWaitsForItsSiblings(t *testing.T) {
	d := newDesk()
	d.refuse(0, "p")
	d.see(0, &events.Changes{NodeGroups: []events.NodeGroup{{ID: "a"}}})
	d.see(time.Millisecond, &events.Grouping{Templates: []events.Template{{NodeGroup: "a"}}})
	d.expect(t, grouperDelay, false)
}

func TestOtherChangesAndTimersGetAWholePlan(t *testing.T) {
	d := newDesk()
	d.see(0, &events.Changes{Nodes: []events.Node{{Name: "n"}}})
	d.expect(t, downDelay, true)
	d.planned(d.state, &events.Plan{NextAt: events.At(d.start.Add(time.Minute))}, d.start, d.start)
	d.expect(t, time.Minute, true)
}

func TestAnOverdueSearchGoesBeforeTheNextPod(t *testing.T) {
	d := newDesk()
	d.see(0, &events.Changes{Nodes: []events.Node{{Name: "n"}}})
	late := downDelay + searchPatience
	d.refuse(late, "first")
	d.expect(t, late, false)
	d.planned(d.state, &events.Plan{ScaleUpOnly: true}, d.start.Add(late), d.start.Add(late))
	d.refuse(late, "second")
	d.expect(t, downDelay, true)
}

func TestOnlyAPlanWithNewsIsPublished(t *testing.T) {
	staying := func(code, message string) *events.Plan {
		return &events.Plan{Staying: []events.Staying{{Node: "n", Blockers: []events.Reason{{Code: code, Message: message}}}}}
	}
	var told gist
	for i, step := range []struct {
		plan *events.Plan
		news bool
	}{
		{staying(reason.TooRecent, "9m left"), true},
		{staying(reason.TooRecent, "8m left"), false},
		{&events.Plan{ScaleUpOnly: true}, false},
		{staying(reason.Budget, ""), true},
		{&events.Plan{ScaleUpOnly: true, Unplaced: []events.Unplaced{{Owner: "a", Count: 1}}}, true},
	} {
		if got := told.update(step.plan); got != step.news {
			t.Errorf("plan %d: news %v, want %v", i, got, step.news)
		}
	}
}
