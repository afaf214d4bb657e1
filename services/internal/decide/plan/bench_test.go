package plan_test

import (
	"fmt"
	"runtime"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// planUp expects so many pods without a place, and orders if there are none.
func planUp(b *testing.B, c *scenario.Cluster, want int) {
	scenario.Measure(b, func() {
		made, _ := plan.Make(c.State, c.Now, plan.Options{ScaleUpOnly: true})
		unplaced := 0
		for _, owner := range made.Unplaced {
			unplaced += owner.Count
		}
		if unplaced != want || want == 0 && len(made.ScaleUp) == 0 {
			b.Fatalf("%d orders, %d pods unplaced: %.600s", len(made.ScaleUp), unplaced, fmt.Sprint(made.Unplaced))
		}
	})
}

func BenchmarkOnePod(b *testing.B) {
	scenario.AtScale(b, func(b *testing.B, c *scenario.Cluster, _ int) {
		c.Do(b, "pods new cpu=45 spread=zone")
		planUp(b, c, 0)
	})
}

// Where the cluster's pods have shapes and volumes of their own, so do the pending ones.
func BenchmarkManyPods(b *testing.B) {
	scenario.AtScale(b, func(b *testing.B, c *scenario.Cluster, scale int) {
		addManyPods(b, c, 20*scale, len(c.Volumes) > 0)
		planUp(b, c, 0)
	})
}

// Half the pods select a pool that does not exist, and half are too large.
func BenchmarkPodsThatNeverFit(b *testing.B) {
	scenario.AtScale(b, func(b *testing.B, c *scenario.Cluster, scale int) {
		for i := range 50 * scale {
			c.Do(b, fmt.Sprintf("pods lost%d select=pool:none%[1]d\npods huge%[1]d cpu=%d", i, 100+i))
		}
		planUp(b, c, 100*scale)
	})
}

func BenchmarkScaleDownSearch(b *testing.B) {
	scenario.AtScale(b, func(b *testing.B, c *scenario.Cluster, _ int) {
		c.Do(b, "flags --scale-down-unneeded-time=0s")
		unneeded := 0
		scenario.Measure(b, func() {
			made, _ := plan.Make(c.State, c.Now, plan.Options{})
			if unneeded = len(made.Unneeded) + len(made.ScaleDown); len(made.ScaleDown) == 0 {
				b.Fatal("no node goes")
			}
		})
		b.ReportMetric(float64(unneeded), "unneeded")
	})
}

// No node is idle enough to be removed, so the search is for nodes to replace.
func BenchmarkReplacementSearch(b *testing.B) {
	scenario.AtScale(b, func(b *testing.B, c *scenario.Cluster, _ int) {
		c.Do(b, "flags --autoscaling-profile=optimize-utilization --scale-down-utilization-threshold=0.01")
		scenario.Measure(b, func() {
			if _, memory := plan.Make(c.State, c.Now, plan.Options{}); len(memory.Replacements) == 0 {
				b.Fatal("no node is replaced")
			}
		})
	})
}

func BenchmarkGrouper(b *testing.B) {
	scenario.AtScale(b, func(b *testing.B, c *scenario.Cluster, _ int) {
		scenario.Measure(b, func() { groups.Compute(c.State, c.Now) })
	})
}

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

func BenchmarkFoldSnapshot(b *testing.B) {
	scenario.EachSize(b, func(b *testing.B, size scenario.Size) {
		log := size.Log(b)
		before := heap()
		var folded *state.State
		scenario.Measure(b, func() { folded = scenario.Fold(b, log) })
		b.ReportMetric(heap()-before, "MiB-held")
		runtime.KeepAlive(folded)
	})
}

// BenchmarkLargest needs 4 GiB, and a minute to make its cluster.
func BenchmarkLargest(b *testing.B) {
	log, c := scenario.Largest.Log(b), scenario.New(1)
	c.State = scenario.Fold(b, log)
	b.Run("fold", func(b *testing.B) {
		before := heap()
		var folded *state.State
		scenario.Measure(b, func() { folded = scenario.Fold(b, log) })
		b.ReportMetric(heap()-before, "MiB-held")
		runtime.KeepAlive(folded)
	})
	b.Run("grouping", func(b *testing.B) { scenario.Measure(b, func() { groups.Compute(c.State, c.Now) }) })
	b.Run("search", func(b *testing.B) {
		scenario.Measure(b, func() {
			_, memory := plan.Make(c.State, c.Now, plan.Options{})
			checkpoint, err := memory.Checkpoint()
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(len(memory.Unneeded)), "unneeded")
			b.ReportMetric(encodedKiB(b, checkpoint), "checkpoint-KiB")
		})
	})
	b.Run("one-pod", func(b *testing.B) {
		c.Do(b, "flags --cores-total=0:9000000 --memory-total=0:90000000\npods new cpu=45 spread=zone")
		planUp(b, c, 0)
	})
}

func encodedKiB(b *testing.B, body events.Body) float64 {
	e, err := events.Encode(body, "id", "benchmark", scenario.Start.Std())
	if err != nil {
		b.Fatal(err)
	}
	return float64(len(e.Data())) / 1024
}
