package plan_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

var (
	days     = flag.Int("days", 2, "seeds of the simulated day")
	profiles = []string{"balanced", "optimize-utilization"}
	zones    = []string{"a", "b", "c"}
	sizes    = map[string]string{
		"general": "cpu=4 memory=16Gi price=0.2", "compute": "cpu=16 memory=32Gi price=0.68", "memory": "cpu=16 memory=128Gi price=1",
	}
)

func pricedCluster(t testing.TB, seed uint64, profile string) *scenario.Cluster {
	c := scenario.New(seed)
	c.Do(t, "flags --autoscaling-profile="+profile+"\ndaemon agent cpu=100m")
	for size, options := range sizes {
		for _, zone := range zones {
			c.Do(t, fmt.Sprintf("group %s-%s type=%s zone=%s max=1000 %s", size, zone, size, zone, options))
		}
	}
	return c
}

// workload is a name and its pods' options.
type workload struct {
	name, options string
	peak          int
}

func randomWorkloads(r *rand.Rand, count, peak int, rules ...string) []workload {
	var all []workload
	for i := range count {
		cpu := []int{100, 250, 250, 500, 500, 1000, 2000}[r.IntN(7)]
		options := fmt.Sprintf("cpu=%dm memory=%dMi %s", cpu, cpu<<r.IntN(4), rules[i%len(rules)])
		w := workload{fmt.Sprint("w", i), options, peak/2 + r.IntN(peak)}
		if strings.Contains(options, "apart") || strings.Contains(options, "safe") || strings.Contains(options, "disrupt") {
			w.peak = max(w.peak/6, 1)
		}
		all = append(all, w)
	}
	return all
}

func (w workload) scale(t testing.TB, c *scenario.Cluster, want int) {
	if have := len(c.PodsOf(w.name)); want > have {
		c.Do(t, fmt.Sprintf("pods %s count=%d %s", w.name, want-have, w.options))
	} else {
		c.Do(t, fmt.Sprintf("delete %s count=%d", w.name, have-want))
	}
}

// The load changes once an hour, and is steady in between.
func TestADayOfRisingAndFallingLoad(t *testing.T) {
	t.Parallel()
	for _, profile := range profiles {
		for seed := range uint64(*days) {
			t.Run(fmt.Sprint(profile, "/", seed), func(t *testing.T) {
				t.Parallel()
				c := pricedCluster(t, seed, profile)
				load := randomWorkloads(rand.New(rand.NewPCG(seed, 1)), 10, 30,
					"", "spread=zone", "", "apart=host", "safe=false", "", "spread=zone", "", "do-not-disrupt", "")
				for hour := range 24 {
					for _, w := range load {
						w.scale(t, c, int(float64(w.peak)*(0.6-0.4*math.Cos(float64(hour)*math.Pi/6))))
					}
					from := len(c.History)
					c.Run(time.Hour)
					checkSteadyLoad(t, c, c.History[from:])
					checkLevel(t, c)
				}
				c.Run(2 * time.Hour)
				if rest := c.Do(t, "run 6h"); rest != "nothing\n" {
					t.Errorf("at rest:\n%s", rest)
				}
			})
		}
	}
}

func checkSteadyLoad(t testing.TB, c *scenario.Cluster, steps []scenario.Step) {
	t.Helper()
	var lastRemoval events.Time
	for _, step := range steps {
		if pod := step.Evicted; pod != nil {
			if pod.SafeToEvict == "false" || pod.DoNotDisrupt {
				t.Errorf("%s: protected pod %s was evicted", step.At.Sub(scenario.Start), pod.Name)
			}
			continue
		}
		for _, order := range step.Plan.ScaleUp {
			if order.Reasons[0].Code == reason.PendingPods && step.At < lastRemoval.Add(10*time.Minute) {
				t.Errorf("%s: %s is bought %s after a removal: %s",
					step.At.Sub(scenario.Start), order.NodeGroup, step.At.Sub(lastRemoval), order.Reasons[0].Message)
			}
		}
		if len(step.Plan.ScaleDown) > 0 {
			lastRemoval = step.At
		}
	}
	if c.Pending() > 0 {
		t.Errorf("%s: %d pods are pending", c.Now.Sub(scenario.Start), c.Pending())
	}
}

// checkLevel allows a group to be two ahead of its similar ones only if its pods hold every one of its nodes.
func checkLevel(t *testing.T, c *scenario.Cluster) {
	t.Helper()
	holds := func(r events.Reason) bool {
		return r.Code == reason.Busy || r.Code == reason.NotSafe || r.Code == reason.NoRoom
	}
	// A preview does not say what holds the nodes of a swap that is still waiting.
	staying := slices.Concat(plan.Preview(c.State, c.Now).Staying, c.State.Plan.Staying)
	for size := range sizes {
		var counts []int
		for _, zone := range zones {
			counts = append(counts, c.NodeGroups[size+"-"+zone].Target)
		}
		for i, zone := range zones {
			held := map[string]bool{}
			for _, s := range staying {
				if s.NodeGroup == size+"-"+zone && slices.ContainsFunc(s.Blockers, holds) {
					held[s.Node] = true
				}
			}
			if counts[i] > slices.Min(counts)+1 && len(held) < counts[i] {
				t.Errorf("%s: %s is at %v, and only %d nodes in zone %s are held by pods",
					c.Now.Sub(scenario.Start), size, counts, len(held), zone)
			}
		}
	}
}

// shrink fills a cluster, deletes 60% of its pods at random, and waits. It
// returns the price then, that of packing the survivors afresh, and the evictions.
func shrink(t testing.TB, seed uint64, profile string) (price, afresh float64, evictions int) {
	c, fresh := pricedCluster(t, seed, profile), pricedCluster(t, seed, profile)
	load := randomWorkloads(rand.New(rand.NewPCG(seed, 2)), 20, 60, "", "spread=zone", "", "apart=host", "")
	for _, w := range load {
		w.scale(t, c, w.peak)
	}
	c.Run(time.Hour)
	from := len(c.History)
	for _, w := range load {
		w.scale(t, c, w.peak*4/10)
		w.scale(t, fresh, w.peak*4/10)
	}
	c.Run(12 * time.Hour)
	for _, step := range c.History[from:] {
		if step.Evicted != nil {
			evictions++
		}
	}
	checkSteadyLoad(t, c, c.History[from:])
	fresh.Grouping = c.Grouping // so that both know what the nodes really hold
	return c.Price(), plan.Preview(fresh.State, fresh.Now).AddedPrice, evictions
}

func TestOptimizeUtilizationEndsNearAFreshPacking(t *testing.T) {
	t.Parallel()
	// These two are left with large pods on full nodes, which only a tight replacement can move.
	for _, seed := range []uint64{2, 5} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			if price, afresh, _ := shrink(t, seed, "optimize-utilization"); price > afresh*1.1 {
				t.Errorf("%.2f an hour, more than 10%% above the %.2f of a fresh packing", price, afresh)
			}
		})
	}
}

func BenchmarkShrink(b *testing.B) {
	for _, profile := range profiles {
		for seed := range uint64(5) {
			b.Run(fmt.Sprint(profile, "/", seed), func(b *testing.B) {
				for b.Loop() {
					price, afresh, evictions := shrink(b, seed, profile)
					b.ReportMetric(price, "price/h")
					b.ReportMetric(price/afresh, "x-afresh")
					b.ReportMetric(float64(evictions), "evictions")
				}
			})
		}
	}
}
