package plan_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// catalogueCluster has one small group in each zone, and may create more.
func catalogueCluster(t testing.TB, seed uint64, profile string) *scenario.Cluster {
	c := scenario.New(seed)
	c.Do(t, "flags --node-autoprovisioning-enabled=true --autoscaling-profile="+profile)
	c.Do(t, "catalogue\ncreation takes=20s\ndaemon agent cpu=100m")
	for _, zone := range zones {
		c.Do(t, fmt.Sprintf("group base-%s zone=%[1]s type=m.4 max=1000 copiable", zone))
	}
	return c
}

func createdGroups(c *scenario.Cluster) (count int) {
	for _, g := range c.NodeGroups {
		if g.Origin != nil {
			count++
		}
	}
	return count
}

var wholeWeek = flag.Bool("whole-week", false, "play a whole week under optimize-utilization too, which takes two minutes")

// The load rises and falls each day, and every day some workloads give way to new ones of other sizes.
func TestAWeekOfChangingLoadKeepsFewGroups(t *testing.T) {
	t.Parallel()
	for _, profile := range profiles {
		t.Run(profile, func(t *testing.T) {
			t.Parallel()
			c, random := catalogueCluster(t, 1, profile), rand.New(rand.NewPCG(1, 2))
			all := randomWorkloads(random, 20, 24, "", "spread=zone", "", "", "apart=host")
			most, days := 0, 7
			if profile != "balanced" && !*wholeWeek {
				days = 2
			}
			for hour := 0; hour < days*24; hour += 4 {
				first := hour / 24 * 2
				for i, w := range all {
					want := int(float64(w.peak) * (0.6 - 0.4*math.Cos(float64(hour)*math.Pi/12)))
					if i < first || i >= first+8 {
						want = 0
					}
					w.scale(t, c, want)
				}
				c.Run(4 * time.Hour)
				if most = max(most, createdGroups(c)); c.Pending() > 0 {
					t.Fatalf("hour %d: %d pods are pending", hour, c.Pending())
				}
			}
			c.Run(4 * time.Hour)
			if rest := c.Do(t, "run 24h"); rest != "nothing\n" {
				t.Errorf("under a steady load:\n%s", rest)
			}
			if t.Logf("%d created groups at the end, and at most %d", createdGroups(c), most); most == 0 || most > 30 {
				t.Errorf("there were %d created groups", most)
			}
			for _, w := range all {
				w.scale(t, c, 0)
			}
			if c.Run(3 * time.Hour); createdGroups(c) > 0 {
				t.Errorf("%d created groups outlast their pods", createdGroups(c))
			}
		})
	}
}

func TestTheCatalogueNeverMakesABurstDearer(t *testing.T) {
	t.Parallel()
	for seed := range uint64(24) {
		var plans []*events.Plan
		for _, flags := range []string{"flags --max-autoprovisioned-node-group-count=0", ""} {
			c := catalogueCluster(t, seed, "balanced")
			c.Do(t, flags)
			for _, w := range randomWorkloads(rand.New(rand.NewPCG(seed, 3)), 6, 4<<(seed%4), "", "spread=zone", "apart=host") {
				w.scale(t, c, w.peak)
			}
			plans = append(plans, plan.Preview(c.State, c.Now))
		}
		without, with := plans[0], plans[1]
		if len(with.Unplaced) > 0 || len(without.Unplaced) == 0 && with.AddedPrice > without.AddedPrice {
			t.Errorf("seed %d: %g an hour with the catalogue, and %g without; unplaced: %v",
				seed, with.AddedPrice, without.AddedPrice, with.Unplaced)
		}
	}
}

// BenchmarkCatalogue plans 500 pods of 40 sizes on 1,000 machine types.
func BenchmarkCatalogue(b *testing.B) {
	c, random := catalogueCluster(b, 1, "balanced"), rand.New(rand.NewPCG(1, 4))
	for i := range 1000 {
		cores := 2 << random.IntN(6)
		gib := cores << random.IntN(4)
		price := (0.034*float64(cores) + 0.0036*float64(gib)) * (1 + random.Float64())
		c.Do(b, fmt.Sprintf("type f%d.%d cpu=%[2]d memory=%dGi price=%.4f", i, cores, gib, price))
	}
	for i := range 40 {
		cpu := 100 + 50*random.IntN(80)
		c.Do(b, fmt.Sprintf("pods w%d count=%d cpu=%dm memory=%dMi", i, 12+i%2, cpu, cpu<<random.IntN(4)))
	}
	for b.Loop() {
		if made := plan.Preview(c.State, c.Now); len(made.CreateGroups) == 0 || len(made.Unplaced) > 0 {
			b.Fatalf("%d groups are created, and %d workloads unplaced", len(made.CreateGroups), len(made.Unplaced))
		}
	}
}
