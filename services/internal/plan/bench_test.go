package plan_test

import (
	"fmt"
	"runtime"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/groups"
	"evenkeel.dev/evenkeel/services/internal/plan"
	"evenkeel.dev/evenkeel/services/internal/scenario"
	"evenkeel.dev/evenkeel/services/internal/state"
)

// atScale runs a benchmark on a cluster, and on one ten times its size.
func atScale(b *testing.B, run func(b *testing.B, c *scenario.Cluster, scale int)) {
	for _, scale := range []int{1, 10} {
		b.Run(fmt.Sprint("nodes=", 500*scale), func(b *testing.B) {
			c := scenario.Generate(b, 500*scale, 300*scale)
			b.ReportAllocs()
			run(b, c, scale)
		})
	}
}

func planUp(b *testing.B, c *scenario.Cluster, wantUnplaced bool) {
	for b.Loop() {
		made, _ := plan.Make(c.State, c.Now, plan.Options{ScaleUpOnly: true})
		if unplaced := len(made.Unplaced) > 0; unplaced != wantUnplaced || !unplaced && len(made.ScaleUp) == 0 {
			b.Fatalf("%d orders, %d owners unplaced", len(made.ScaleUp), len(made.Unplaced))
		}
	}
}

func BenchmarkOnePod(b *testing.B) {
	atScale(b, func(b *testing.B, c *scenario.Cluster, _ int) {
		c.Do(b, "pods new cpu=45 spread=zone")
		planUp(b, c, false)
	})
}

func BenchmarkManyPods(b *testing.B) {
	atScale(b, func(b *testing.B, c *scenario.Cluster, scale int) {
		for i := range 20 * scale {
			c.Do(b, fmt.Sprintf("pods new%d count=50 cpu=%dm memory=%dGi %s", i, 6000+i*977%20000, 4+i*7%60, scenario.Rules[i%len(scenario.Rules)]))
		}
		planUp(b, c, false)
	})
}

func BenchmarkEveryPodItsOwnShape(b *testing.B) {
	atScale(b, func(b *testing.B, c *scenario.Cluster, scale int) {
		c.Do(b, "flags --cores-total=0:1000000")
		for i := range 1000 * scale {
			c.Do(b, fmt.Sprintf("pods db%d owner=StatefulSet label=index:%d cpu=%d disk=zone:%c", i/100, i, 8+i/100%20, 'a'+i%3))
		}
		planUp(b, c, false)
	})
}

func BenchmarkPodsThatNeverFit(b *testing.B) {
	atScale(b, func(b *testing.B, c *scenario.Cluster, scale int) {
		for i := range 100 * scale {
			c.Do(b, fmt.Sprintf("pods lost%d select=pool:none%[1]d", i))
		}
		planUp(b, c, true)
	})
}

func BenchmarkScaleDownSearch(b *testing.B) {
	atScale(b, func(b *testing.B, c *scenario.Cluster, _ int) {
		c.Do(b, "flags --scale-down-unneeded-time=0s")
		for b.Loop() {
			made, _ := plan.Make(c.State, c.Now, plan.Options{})
			if len(made.ScaleDown) == 0 {
				b.Fatal("no node goes")
			}
			b.ReportMetric(float64(len(made.Unneeded)+len(made.ScaleDown)), "unneeded")
		}
	})
}

func BenchmarkGrouper(b *testing.B) {
	atScale(b, func(b *testing.B, c *scenario.Cluster, _ int) {
		for b.Loop() {
			groups.Compute(c.State, c.Now)
		}
	})
}

func snapshotOf(c *scenario.Cluster) *events.Changes {
	all := &events.Changes{}
	for _, s := range c.Shapes {
		all.Shapes = append(all.Shapes, *s)
	}
	for _, p := range c.Pods {
		all.Pods = append(all.Pods, p.Pod)
	}
	for _, n := range c.Nodes {
		all.Nodes = append(all.Nodes, *n)
	}
	for _, m := range c.Machines {
		all.Machines = append(all.Machines, *m)
	}
	return all
}

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

func BenchmarkFoldSnapshot(b *testing.B) {
	atScale(b, func(b *testing.B, c *scenario.Cluster, _ int) {
		snapshot := snapshotOf(c)
		before := heap()
		var folded *state.State
		for b.Loop() {
			folded = state.Of(snapshot, c.Now)
		}
		b.ReportMetric(heap()-before, "MiB-held")
		runtime.KeepAlive([]*state.State{folded, c.State})
		runtime.KeepAlive(snapshot)
	})
}

// One operation is a second's worth of churn: 200 pod changes.
func BenchmarkFoldChurn(b *testing.B) {
	atScale(b, func(b *testing.B, c *scenario.Cluster, _ int) {
		pods, next := snapshotOf(c).Pods, 0
		for b.Loop() {
			for range 100 {
				pod := pods[next%len(pods)]
				c.Apply(&events.Changes{Removed: []events.Ref{{Field: state.FieldPods, Key: pod.Name}}}, c.Now)
				c.Apply(&events.Changes{Pods: []events.Pod{pod}}, c.Now)
				next++
			}
		}
	})
}
