package plan_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// tideFigures are a tide's price over time, its hourly price at the end, and its evictions.
type tideFigures struct {
	cost, lastPrice float64
	evictions       int
}

// tide runs about 1,000 pods, and then 40%, 70% and 40% of them for a minute each, and rests for four. A node may go after 10 s.
func tide(t testing.TB, seed uint64, flags string) (figures tideFigures) {
	c := scenario.New(seed)
	c.Do(t, "flags --scale-down-unneeded-time=10s --scale-down-delay-after-add=10s "+flags+"\ndaemon agent cpu=100m")
	for _, size := range []string{"general", "compute", "memory"} {
		for _, zone := range zones {
			c.Do(t, fmt.Sprintf("group %s-%s type=%[1]s zone=%[2]s max=1000 boot=20s %s", size, zone, sizes[size]))
		}
	}
	load := randomWorkloads(rand.New(rand.NewPCG(seed, 3)), 20, 60, "", "spread=zone", "apart=host", "", "spread=zone")
	for _, percent := range []int{100, 40, 70, 40, 40, 40, 40, 40} {
		for _, w := range load {
			w.scale(t, c, w.peak*percent/100)
		}
		for range time.Minute / time.Second {
			c.Run(time.Second)
			figures.cost += c.Price() * time.Second.Hours()
		}
	}
	figures.lastPrice = c.Price()
	figures.evictions = list.Count(c.History, func(step scenario.Step) bool { return step.Evicted != nil })
	return figures
}

// meanTide takes the first so many seeds, since one alone says little.
func meanTide(t testing.TB, seeds int, flags string) (mean tideFigures) {
	for seed := range uint64(seeds) {
		one := tide(t, seed, flags)
		mean.cost += one.cost / float64(seeds)
		mean.lastPrice += one.lastPrice / float64(seeds)
		mean.evictions += one.evictions
	}
	mean.evictions /= seeds
	return mean
}

func TestEvictionsThatTheNextRiseWouldWasteAreLeftOut(t *testing.T) {
	t.Parallel()
	const flags = "--autoscaling-profile=optimize-utilization"
	patient, eager := meanTide(t, 2, flags), meanTide(t, 2, flags+" --scale-down-eviction-cost=0")
	if patient.evictions > eager.evictions*2/3 || patient.cost > eager.cost*1.15 || patient.lastPrice > eager.lastPrice*1.15 {
		t.Errorf("got %+v, and %+v if evictions cost nothing; want a third fewer of them, for at most 15%% more", patient, eager)
	}
}

func BenchmarkTide(b *testing.B) {
	for _, profile := range profiles {
		for _, cost := range []string{"0", "8"} {
			b.Run(profile+"/eviction-cost="+cost, func(b *testing.B) {
				for b.Loop() {
					mean := meanTide(b, 8, "--autoscaling-profile="+profile+" --scale-down-eviction-cost="+cost)
					b.ReportMetric(mean.cost, "cost")
					b.ReportMetric(mean.lastPrice, "price/h")
					b.ReportMetric(float64(mean.evictions), "evictions")
				}
			})
		}
	}
}
