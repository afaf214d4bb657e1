package optimum_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "of the clusters that are compared with the optimum")
	seedCount = flag.Uint64("seeds", 200, "how many of them")
)

func TestAPlanPlacesAllThatItCanWithinOneNodeOfTheOptimum(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		tiny := drawTinyCluster(rand.New(rand.NewPCG(seed, 0)))
		if fault := compareWithOptimum(t, tiny); fault != "" {
			t.Errorf("-first-seed=%d: %s\n%s", seed, fault, tiny.script())
		}
	}
}

func compareWithOptimum(t *testing.T, tiny tinyCluster) (fault string) {
	c := scenario.New(1)
	c.Do(t, tiny.script())
	made := plan.Preview(c.State, c.Now)
	planned, dearest := optimum{purchase: make([]int, len(tiny.groups)), bound: tiny.pending()}, 0
	for _, order := range made.ScaleUp {
		i := int(order.NodeGroup[1] - '0')
		planned.purchase[i], dearest = order.To-order.From, max(dearest, tiny.groups[i].price)
	}
	for _, u := range made.Unplaced {
		planned.bound -= u.Count
	}
	planned.price = tiny.priceOf(planned.purchase)
	if bound := tiny.mostBound(planned.purchase); bound < planned.bound {
		return fmt.Sprintf("the plan says that %s, but no order binds more than %d", planned, bound)
	}
	best := tiny.optimum()
	if planned.bound < best.bound || planned.bound == best.bound && planned.price > best.price+dearest {
		return fmt.Sprintf("the plan's %s, but %s", planned, best)
	}
	return ""
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func oneIn(r *rand.Rand, n int) bool { return r.IntN(n) == 0 }

// drawTinyCluster draws each rule apart from the others, so that all their combinations come up.
func drawTinyCluster(r *rand.Rand) (c tinyCluster) {
	const mostPending = 7
	zones := []string{"a", "b", "c"}[:1+r.IntN(3)]
	for range 1 + r.IntN(2) {
		kind := pick(r, machine{millicpu: 1920, price: 110}, machine{millicpu: 3920, price: 200}, machine{millicpu: 7920, price: 390})
		kind.tainted, kind.ssd, kind.attaches = oneIn(r, 5), oneIn(r, 2), pick(r, 1, 2)
		for _, kind.zone = range zones {
			if g := kind; len(c.groups) == 0 || !oneIn(r, 4) {
				g.available = pick(r, 0, 1, 2, 7, 7)
				c.groups = append(c.groups, &g)
			}
		}
	}
	count := 1 + r.IntN(mostWorkloads)
	for i := range count {
		w := drawWorkload(r, i, count, zones)
		w.pending = min(1+r.IntN(mostPending/count+2), mostPending-c.pending())
		c.workloads = append(c.workloads, w)
	}
	for range r.IntN(4) {
		h := host{machine: pick(r, c.groups...)}
		for range r.IntN(4) {
			if i := r.IntN(count); c.hasRoom(c.workloads[i], h) {
				h.pods[i]++
			}
		}
		c.hosts = append(c.hosts, h)
	}
	return c
}

func drawWorkload(r *rand.Rand, index, count int, zones []string) workload {
	w := workload{
		app: fmt.Sprint("app", pick(r, index, index, index, 0)), millicpu: pick(r, 100, 100, 900, 1700, 3000),
		tolerates: oneIn(r, 2), onSSD: oneIn(r, 8), port: oneIn(r, 8), volume: pick(r, "", "", "", "x", "y"), honorTaints: oneIn(r, 3),
	}
	if oneIn(r, 8) {
		w.zone = pick(r, zones...)
	}
	for _, key := range []string{"zone", "host"} {
		if oneIn(r, 2) {
			w.spreads = append(w.spreads, spreadConstraint{key, pick(r, 1, 1, 2), pick(r, 1, 1, 2, 3)})
		}
		if oneIn(r, 7) {
			w.affinity = append(w.affinity, podTerm{key, fmt.Sprint("app", r.IntN(count))})
		}
		if oneIn(r, 7) {
			w.repelled = append(w.repelled, podTerm{key, fmt.Sprint("app", r.IntN(count))})
		}
	}
	return w
}

// script writes the cluster as a scenario.
func (c *tinyCluster) script() string {
	var script strings.Builder
	running := make([][]string, len(c.workloads))
	for i, g := range c.groups {
		nodes := 0
		for _, h := range c.hosts {
			if h.machine != g {
				continue
			}
			nodes++
			for w := range c.workloads {
				for range h.pods[w] {
					running[w] = append(running[w], fmt.Sprintf("g%d-%d", i, nodes))
				}
			}
		}
		fmt.Fprintf(&script, "group g%d zone=%s cpu=%dm reserves=cpu:80m price=%dm attach=%d declares-attach nodes=%d max=%d%s%s\n",
			i, g.zone,
			g.millicpu+80, g.price, g.attaches, nodes, nodes+g.available, when(g.tainted, "taint=own"), when(g.ssd, "label=disk:ssd"))
	}
	for i, w := range c.workloads {
		if len(running[i]) > 0 {
			fmt.Fprintf(&script, "pods w%d on=%s %s\n", i, strings.Join(running[i], ","), w.options())
		}
		if w.pending > 0 {
			fmt.Fprintf(&script, "pods w%d count=%d %s\n", i, w.pending, w.options())
		}
	}
	return script.String()
}

func (w workload) options() string {
	options := fmt.Sprintf("app=%s cpu=%dm", w.app, w.millicpu) + when(w.tolerates, "tolerate=own") + when(w.onSSD, "select=disk:ssd") +
		when(w.zone != "", "select=zone:"+w.zone) + when(w.port, "port=80") + when(w.volume != "", "shares="+w.volume) +
		when(w.honorTaints && len(w.spreads) > 0, "honor-taints")
	for _, s := range w.spreads {
		options += fmt.Sprintf(" spread=%s:%d:%d", s.key, s.maxSkew, s.minDomains)
	}
	for _, t := range w.affinity {
		options += " near=" + t.key + ":" + t.app
	}
	for _, t := range w.repelled {
		options += " apart=" + t.key + ":" + t.app
	}
	return options
}

func when(condition bool, option string) string {
	if condition {
		return " " + option
	}
	return ""
}

// A node holds seven of these pods. The zones start with no node, with an empty one, or with one that is nearly full.
func TestPodsThatSpreadOverZonesAndNodesGetNoMoreNodesThanTheyNeed(t *testing.T) {
	counts := []int{1500}
	for count := 10; count <= 69; count++ {
		counts = append(counts, count)
	}
	for _, count := range counts {
		for _, start := range []struct{ nodes, running int }{{0, 0}, {1, 0}, {1, 6}} {
			c := scenario.New(uint64(count))
			for _, zone := range []string{"a", "b", "c"} {
				c.Do(t, fmt.Sprintf("group %s zone=%[1]s nodes=%d max=999", zone, start.nodes))
				if start.running > 0 {
					c.Do(t, fmt.Sprintf("pods api on=%s-1 count=%d cpu=500m spread=zone spread=host", zone, start.running))
				}
			}
			c.Do(t, fmt.Sprintf("pods api count=%d cpu=500m spread=zone spread=host\nrun 2m10s", count))
			perZone := ((count+2)/3 + start.running + 6) / 7
			for id, g := range c.NodeGroups {
				if g.Target > perZone || c.Pending() > 0 {
					t.Errorf("%d pods from %+v: zone %s has %d nodes where %d do, and %d pods are pending",
						count, start, id, g.Target, perZone, c.Pending())
				}
			}
		}
	}
}

// The default threshold lets a node go that has three of these pods, and no node that has four.
func TestAClusterThatWasOverboughtForASpreadShrinks(t *testing.T) {
	for _, perZone := range []int{4, 5, 11, 30} {
		c := scenario.New(1)
		var nodes []string
		for _, zone := range []string{"a", "b", "c"} {
			c.Do(t, fmt.Sprintf("group %s zone=%[1]s nodes=%d max=99", zone, perZone))
			for i := range perZone {
				nodes = append(nodes, fmt.Sprint(zone, "-", i+1))
			}
		}
		c.Do(t, fmt.Sprintf("pods api count=2 replicas=%d cpu=500m spread=zone spread=host on=%s", 2*len(nodes), strings.Join(nodes, ",")))
		if history := c.Do(t, "run 3h"); strings.Contains(history, "grow") || c.Pending() > 0 {
			t.Errorf("from %d nodes a zone, %d pods are pending after:\n%s", perZone, c.Pending(), history)
		}
		for id, g := range c.NodeGroups {
			if most := (2*perZone + 3) / 4; g.Target > most {
				t.Errorf("zone %s ends with %d of %d nodes, and %d would be half full", id, g.Target, perZone, most)
			}
		}
	}
}

func TestPodsThatSpreadAndArriveOverTimeGetNoMoreNodesThanTheyNeed(t *testing.T) {
	for seed := range uint64(40) {
		c, r := scenario.New(seed), rand.New(rand.NewPCG(seed, 0))
		apps := 1 + r.IntN(6)
		counts := make([]int, apps)
		for app := range apps {
			for _, zone := range []string{"a", "b", "c"} {
				c.Do(t, fmt.Sprintf("group %d%s zone=%[2]s label=pool:%[1]d max=99 boot=2m", app, zone))
			}
		}
		for range 8 {
			for app := range apps {
				more := 3 + r.IntN(12)
				counts[app] += more
				c.Do(t, fmt.Sprintf("pods app%d count=%d cpu=500m spread=zone spread=host select=pool:%[1]d", app, more))
			}
			c.Do(t, "run 5s")
		}
		c.Do(t, "run 6m")
		for id, g := range c.NodeGroups {
			if count := counts[id[0]-'0']; g.Target > ((count+2)/3+6)/7+1 || c.Pending() > 0 {
				t.Errorf("seed %d: group %s has %d nodes for %d pods, and %d pods are pending", seed, id, g.Target, count, c.Pending())
			}
		}
	}
}
