package workloads_test

import (
	"fmt"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestOverflowOnThePlannersWord(t *testing.T) {
	c := harness.New(t, "--virtual-node=virtual")
	c.ApplyFiles(ourCRD)
	c.AddGroups(
		harness.Group{Name: "prepaid", Replicas: 1, Min: 1, Max: 1},
		harness.Group{Name: "spot", Max: 5, Cloud: map[string]string{"stock": "1", "boot-time": "3s"}},
	)
	c.Run()
	c.WaitNodes("prepaid", 1)
	// Two pods fill a node. With an hour's patience, no timer can be what moves them.
	u := united{
		c: c, name: "web", replicas: 2, cpu: "1500m", subsets: []string{pool("prepaid", ""), pool("spot", ""), virtual("")},
		strategy: "type: Adaptive, adaptive: {rescheduleCriticalSeconds: 3600}",
	}
	u.apply()
	u.waitRuns("prepaid:2")
	u.scale(4)
	u.waitRuns("prepaid:2 spot:2")
	for _, ch := range changes(c, "UnitedDeployment/default/web") {
		if ch.Subsets[2].To > 0 {
			t.Errorf("spot overflowed while its node was on its way: %+v", ch)
		}
	}
	u.scale(7)
	u.waitRuns("prepaid:2 spot:2 virtual:3")
	if said := fmt.Sprint(changes(c, "UnitedDeployment/default/web")); !strings.Contains(said, "spot overflows: ") ||
		!strings.Contains(said, "the planner finds no node") {
		t.Errorf("the log says %s", said)
	}
	u.scale(5)
	u.waitRuns("prepaid:2 spot:2 virtual:1")
	u.scale(3)
	u.waitRuns("prepaid:2 spot:1")
	u.scale(1)
	u.waitRuns("prepaid:1")
}

func TestOverflowOnTimersAndReservedPods(t *testing.T) {
	c := harness.New(t, "--virtual-node=virtual")
	c.ApplyFiles(ourCRD)
	c.AddGroups(harness.Group{Name: "a", Replicas: 1}, harness.Group{Name: "b", Replicas: 1})
	c.WaitNodes("", 3)
	startSubsets(c)
	const timers = "type: Adaptive, adaptive: {rescheduleCriticalSeconds: 2, unschedulableDuration: 2, reserveUnschedulablePods: %t}"
	moving := united{
		c: c, name: "moving", replicas: 3, cpu: "1500m", subsets: []string{pool("a", ""), virtual("")}, strategy: fmt.Sprintf(timers, false),
	}
	waiting := united{
		c: c, name: "waiting", replicas: 3, cpu: "1500m", subsets: []string{pool("b", ""), virtual("")}, strategy: fmt.Sprintf(timers, true),
	}
	moving.apply()
	waiting.apply()
	moving.waitRuns("a:2 virtual:1")
	waiting.waitRuns("b:2 pending:1 virtual:1")
	c.Eventually("the reserved pod is not counted", func() error {
		s := waiting.status()
		return harness.Equal([]int{s.Replicas, s.ReservedPods}, []int{3, 1})
	})

	c.Resize("a", 2)
	c.Resize("b", 2)
	waiting.waitRuns("b:3")
	c.Must(moving.runs("a:2 virtual:1")())
	c.WaitNodes("a", 2)
	moving.scale(4)
	moving.waitRuns("a:3 virtual:1")
}
