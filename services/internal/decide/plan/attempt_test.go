package plan_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

func TestAnAttemptIsAPlanOrLeavesNoTrace(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		c := randomCluster(t)
		c.Do(t, "flags --scale-down-unneeded-time=0s --autoscaling-profile=optimize-utilization")
		if rapid.Bool().Draw(t, "grown") {
			c.Run(3 * time.Minute)
		}
		whole, _ := plan.Make(c.State, c.Now, plan.Options{})
		left := rapid.IntRange(0, 20).Draw(t, "steps")
		made, memory := plan.Attempt(c.State, c.Now, plan.Options{}, func(events.Time) bool { left--; return left < 0 })
		if (made == nil) != (left < 0) || left < -1 {
			t.Fatalf("with %d steps left, the plan is %v", left, made)
		}
		if again, _ := plan.Make(c.State, c.Now, plan.Options{}); !cmp.Equal(whole, again) {
			t.Fatalf("the attempt has changed the next plan:\n%s", cmp.Diff(whole, again))
		}
		if made == nil {
			return
		}
		replayed, remembered := plan.Make(c.State, c.Now, plan.Options{ScaleUpOnly: made.ScaleUpOnly})
		if diff := cmp.Diff(replayed, made) + cmp.Diff(remembered, memory); diff != "" {
			t.Fatalf("a replay differs:\n%s", diff)
		}
		if up, _ := plan.Make(c.State, c.Now, plan.Options{ScaleUpOnly: true}); len(up.ScaleUp) > 0 && !made.ScaleUpOnly {
			t.Fatalf("%d orders have waited for the search", len(up.ScaleUp))
		}
	})
}

// The planner would otherwise try the search again at once, for as long as the actuator is down.
func TestAWithdrawalDoesNotPutTheSearchOff(t *testing.T) {
	t.Parallel()
	c := scenario.New(1)
	c.Do(t, "group web nodes=1\npods api nominated=gone steered never-preempts")
	c.Plan()
	made, _ := plan.Attempt(c.State, c.Now, plan.Options{}, func(events.Time) bool { return false })
	if len(made.Placements) != 1 || made.ScaleUpOnly {
		t.Errorf("placements %v, scale-up only: %t", made.Placements, made.ScaleUpOnly)
	}
}
