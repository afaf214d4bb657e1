package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// Each plan sees a few more pods, and no node has booted yet.
func TestASlowBurstKeepsZonesLevel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c, random := pricedCluster(t, seed, "balanced"), rand.New(rand.NewPCG(seed, 3))
			load := randomWorkloads(random, 12, 60, "", "spread=zone", "", "spread=zone", "apart=host")
			const steps = 20
			for step := range steps {
				for _, w := range load {
					w.scale(t, c, max(len(c.PodsOf(w.name)), w.peak*(step+random.IntN(2))/steps))
				}
				c.Run(time.Second)
			}
			for size := range sizes {
				var counts []int
				for _, zone := range zones {
					counts = append(counts, c.NodeGroups[size+"-"+zone].Target)
				}
				t.Log(size, counts, c.Price())
				if slices.Max(counts)-slices.Min(counts) > 2 {
					t.Errorf("%s is at %v", size, counts)
				}
			}
		})
	}
}

// Nothing is steered, so the scheduler leaves pods over on the first nodes. It must not do so again on the second.
func TestABurstTakesTwoBootsAtMost(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		c := pricedCluster(t, seed, "balanced")
		c.Do(t, "flags --steer-pods=false")
		for _, g := range c.Cloud.Groups {
			g.Boot, g.Ready, g.Jitter = time.Minute, 0, time.Second
		}
		for _, w := range randomWorkloads(rand.New(rand.NewPCG(seed, 4)), 15, 50, "", "spread=zone", "apart=host") {
			w.scale(t, c, w.peak)
		}
		c.Run(150 * time.Second)
		if c.Pending() > 0 {
			t.Errorf("seed %d: %d pods wait for a third boot", seed, c.Pending())
		}
	}
}

// steerBurst makes about 1,000 pods over four seconds, of which a third spread over zones. New nodes have the placing taint.
func steerBurst(t testing.TB, seed uint64, script string) *scenario.Cluster {
	c := pricedCluster(t, seed, "balanced")
	c.Do(t, script)
	for _, g := range c.Cloud.Groups {
		g.Boot, g.Ready, g.Jitter = time.Minute, 0, time.Second/2
		g.Node.Taints = []events.Taint{{Key: groups.PlacingTaint, Effect: "NoSchedule"}}
	}
	load := randomWorkloads(rand.New(rand.NewPCG(seed, 9)), 18, 70, "", "spread=zone", "apart=host")
	for step := range 4 {
		for _, w := range load {
			w.scale(t, c, w.peak*(step+1)/4)
		}
		c.Run(time.Second)
	}
	return c
}

// knownReserve gives the planner a node that shows what the system keeps of a machine.
const knownReserve = "group old nodes=1 max=1 full"

// Without spare nodes nearly all take two. The scheduler's order is random, so spares cannot always suffice.
func TestASteeredBurstMostlyTakesOneBoot(t *testing.T) {
	t.Parallel()
	const seeds = 8
	second := 0
	for seed := range uint64(seeds) {
		c := steerBurst(t, seed, knownReserve)
		packed := c.Price()
		c.Run(2 * time.Second)
		spared := c.Price()
		if c.Run(50 * time.Second); c.Price() != spared || spared > 1.2*packed {
			t.Errorf("seed %d: packed for %.2f, %.2f with spares, and %.2f before a node came", seed, packed, spared, c.Price())
		}
		if c.Run(18 * time.Second); c.Pending() > 0 {
			second++
		}
	}
	if second > seeds/2 {
		t.Errorf("%d of %d bursts need a second boot", second, seeds)
	}
}

func TestNoSparesAreBoughtAheadWithoutSteering(t *testing.T) {
	t.Parallel()
	c := steerBurst(t, 1, knownReserve+"\nflags --steer-pods=false")
	packed := c.Price()
	if c.Run(50 * time.Second); c.Price() != packed {
		t.Errorf("packed for %.2f, but paid %.2f", packed, c.Price())
	}
}

// No node has shown the system's reserve, so each one that registers has 80m less than its packing counted on.
func TestNodesALittleSmallerThanPlannedCostFewMore(t *testing.T) {
	t.Parallel()
	for _, seed := range []uint64{2, 7} {
		c := steerBurst(t, seed, "")
		c.Run(50 * time.Second)
		ordered := c.Price()
		if c.Run(10 * time.Second); c.Price() > 1.1*ordered {
			t.Errorf("seed %d: ordered for %.2f, and for %.2f once the nodes had registered", seed, ordered, c.Price())
		}
	}
}

// addManyPods adds pending workloads of 50 large pods. A stateful pod has a shape and a volume of its own.
func addManyPods(t testing.TB, c *scenario.Cluster, workloads int, stateful bool) {
	c.Do(t, "flags --cores-total=0:1000000")
	for i := range workloads {
		rule := scenario.Rules[i%len(scenario.Rules)]
		pods := fmt.Sprintf("pods new%d cpu=%dm memory=%dGi %s", i, 6000+i*977%20000, 4+i*7%60, rule)
		if !stateful {
			c.Do(t, pods+" count=50")
			continue
		}
		for replica := range 50 {
			zone := zones[(i+replica)%3]
			if rule == "near=zone" {
				zone = zones[i%3]
			}
			c.Do(t, fmt.Sprintf("%s owner=StatefulSet label=index:%d disk=zone:%s", pods, replica, zone))
		}
	}
}

// Volumes tie each pod to a zone, so a workload that spreads is three demands that wait for each other.
func TestStatefulSetsThatSpreadAllGetAPlace(t *testing.T) {
	t.Parallel()
	c := scenario.Generate(t, 5000, 3000)
	addManyPods(t, c, 200, true)
	if made, _ := plan.Make(c.State, c.Now, plan.Options{ScaleUpOnly: true}); len(made.Unplaced) > 0 {
		t.Errorf("unplaced: %.300s", fmt.Sprint(made.Unplaced))
	}
}
