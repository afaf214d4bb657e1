package united

import (
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

const (
	adaptive  = "  topology:\n    scheduleStrategy: {type: Adaptive}"
	reserving = "  topology:\n    scheduleStrategy: {type: Adaptive, adaptive: {reserveUnschedulablePods: true}}"
)

// crowded has six replicas in subset a, of which four have no node.
func crowded(t *testing.T, strategy string) *cluster {
	c := newCluster(t, "  topology:", strategy)
	c.expect("a:6 b:0")
	c.place("a", 2, 4)
	return c
}

func (c *cluster) plans(awaiting, unplaced int, code string) {
	plan := &events.Plan{Time: events.At(c.Now), Awaiting: []events.Demand{{Owner: "a", Count: awaiting}}}
	if unplaced > 0 {
		plan.Unplaced = []events.Unplaced{{Owner: "a", Count: unplaced, Reasons: []events.Reason{{Code: code}}}}
	}
	c.Forecast = ForecastOf(plan, 15*time.Minute)
}

func (c *cluster) waits(d *Decision, want time.Duration) {
	c.Helper()
	if got := d.Next.Sub(c.Now); got != want {
		c.Fatalf("the next timer is in %s, want %s", got, want)
	}
	c.Now = d.Next
}

func TestWithoutAPlannerTimersDecide(t *testing.T) {
	c := crowded(t, adaptive)
	c.waits(c.expect("a:6 b:0"), 30*time.Second)
	c.expect("a:2 b:4")
	c.place("a", 2, 0)
	c.place("b", 4, 0)
	c.edit("  topology:", adaptive, "replicas: 6", "replicas: 7")
	c.waits(c.expect("a:2 b:5"), 5*time.Minute)
	c.place("b", 5, 0)
	c.expect("a:2 b:5")
	c.edit("  topology:", adaptive, "replicas: 6", "replicas: 8")
	c.expect("a:3 b:5")
}

func TestOnlyPodsWithoutANodeOnItsWayOverflow(t *testing.T) {
	c := crowded(t, adaptive)
	c.plans(1, 3, reason.AtMaximum)
	c.expect("a:3 b:3")

	// Neither the pods nor the plan follow at once, and either may be first.
	old := c.Forecast
	c.Forecast = Forecast{}
	c.expect("a:3 b:3")
	c.Forecast = old
	c.place("a", 2, 1)
	c.expect("a:3 b:3")
}

func TestNodesOnTheirWayHoldBackTheTimer(t *testing.T) {
	c := crowded(t, adaptive)
	c.plans(2, 2, reason.TooYoung)
	c.waits(c.expect("a:6 b:0"), 15*time.Minute)
	c.expect("a:2 b:4")
}

func TestAPlanOlderThanThePodsIsNoVerdict(t *testing.T) {
	c := crowded(t, adaptive)
	c.plans(0, 4, reason.BackedOff)
	c.Now = c.Now.Add(time.Hour)
	c.place("a", 2, 4)
	c.expect("a:6 b:0")
}

func TestStandInsStayUntilReservedPodsHaveProvenThemselves(t *testing.T) {
	c := crowded(t, reserving)
	c.plans(0, 4, reason.BackedOff)
	if d := c.expect("a:6 b:4"); d.Status.ReservedPods != 4 || d.Status.LabelSelector != "app=web,"+ReservedLabel+"=false" {
		t.Errorf("got %+v", d.Status)
	}
	for _, pod := range c.pods["a"] {
		pod.Refused, pod.Ready = false, true
	}
	c.waits(c.expect("a:6 b:4"), 5*time.Minute)
	c.expect("a:6 b:0")
}

func TestANewFirstSubsetTakesNoPodsUntilItRunsItsOwn(t *testing.T) {
	c := newCluster(t, "  topology:", reserving, "{name: a}, ", "")
	c.expect("b:6")
	c.place("b", 6, 0)
	c.edit("  topology:", reserving)
	c.expect("a:6 b:6")
	c.expect("a:6 b:6")
	c.place("a", 6, 0)
	c.waits(c.expect("a:6 b:6"), 5*time.Minute)
	c.expect("a:6 b:0")
}

func TestARolloutDoesNotDrainAFullSubset(t *testing.T) {
	c := crowded(t, adaptive)
	c.place("a", 6, 2)
	old := c.pods["a"][0]
	old.Labels[RevisionLabel], old.Active, old.GoneBy = "old", false, c.Now.Add(time.Minute)
	c.plans(0, 2, reason.AtMaximum)
	c.waits(c.expect("a:6 b:0"), time.Minute)
	c.expect("a:5 b:1")

	c.place("a", 4, 0) // a pod is gone, and not yet replaced
	c.expect("a:5 b:1")
}
