package scenario

import (
	"fmt"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Step is a plan that was published, or the eviction of a pod.
type Step struct {
	At      events.Time
	Plan    *events.Plan
	Evicted *state.Pod
}

func (c *Cluster) keepHistory() {
	c.Workloads.OnEviction = func(pod *state.Pod) { c.History = append(c.History, Step{At: c.Now, Evicted: pod}) }
	c.Autoscaler.OnPlan = func(made *events.Plan) {
		if c.standing.Unplaced = made.Unplaced; !made.ScaleUpOnly {
			c.standing.Staying = made.Staying
		}
	}
	c.Follow(func(body events.Body) {
		if made, ok := body.(*events.Plan); ok {
			c.History = append(c.History, Step{At: c.Now, Plan: made})
		}
	})
}

// Plan groups and plans now, whatever the agenda says. The plan is remembered, and not carried out.
func (c *Cluster) Plan() *events.Plan {
	c.Publish(&events.Heartbeat{})
	c.Publish(groups.Compute(c.State, c.Now))
	made, memory := plan.Make(c.State, c.Now, plan.Options{ID: fmt.Sprint("test-", len(c.History))})
	checkpoint, _ := memory.Checkpoint() // plain data always encodes
	c.Publish(checkpoint)
	c.Publish(made)
	return made
}
