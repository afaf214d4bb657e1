package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// steeredBurst draws pods of a few sizes, and groups whose nodes come in up to three waves.
func steeredBurst(t *rapid.T, rules ...string) *scenario.Cluster {
	var script strings.Builder
	for _, zone := range []string{"a", "b", "c"} {
		for _, cpu := range []int{4, 16} {
			fmt.Fprintf(&script, "group g%d-%s zone=%s cpu=%[1]d memory=%[4]dGi price=%[1]d max=200 boot=%[5]ds nodes=0 real-taint=%[6]s\n",
				cpu, zone, zone, 4*cpu, 30*rapid.IntRange(1, 3).Draw(t, "boot"), groups.PlacingTaint)
		}
	}
	script.WriteString("flags --scale-down-enabled=false\ngroup old nodes=1 max=1 full\n")
	for i := range rapid.IntRange(1, 6).Draw(t, "workloads") {
		cpu := rapid.SampledFrom([]int{100, 500, 1000, 2000, 3000}).Draw(t, "cpu")
		fmt.Fprintf(&script, "pods app%d count=%d cpu=%dm memory=%dMi %s\n",
			i, rapid.IntRange(1, 25).Draw(t, "pods"), cpu, cpu*rapid.IntRange(1, 4).Draw(t, "ratio"),
			rapid.SampledFrom(rules).Draw(t, "rule"))
	}
	c := scenario.New(rapid.Uint64().Draw(t, "queue"))
	c.Do(t, script.String())
	return c
}

func TestSteeredPodsNeedNoSecondPurchase(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		c := steeredBurst(t, "", "never-preempts")
		c.Run(time.Second)
		packed := c.Price()
		if c.Run(2 * time.Minute); c.Price() != packed || c.Pending() > 0 {
			t.Fatalf("packed for %v, but paid %v with %d pods pending", packed, c.Price(), c.Pending())
		}
	})
}

func TestSteeringOpensEveryNodeAndHoldsNoPodBack(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		c := steeredBurst(t, "", "never-preempts", "apart=host", "spread=zone", "spread=zone never-preempts")
		if c.Run(10 * time.Minute); c.Pending() > 0 {
			t.Fatalf("%d pods are pending", c.Pending())
		}
		for _, n := range c.Nodes {
			if len(n.Taints) > 0 {
				t.Fatalf("node %s has the taints %v", n.Name, n.Taints)
			}
		}
		if len(c.Memory.Steering) > 0 {
			t.Fatalf("the planner still remembers %v", c.Memory.Steering)
		}
		for _, step := range c.History {
			named := map[string]bool{}
			for _, placement := range step.Plan.Placements {
				for _, name := range append([]string{placement.Node}, placement.Pods...) {
					if named[name] {
						t.Fatalf("plan %s names %s twice", step.Plan.ID, name)
					}
					named[name] = true
				}
			}
		}
	})
}
