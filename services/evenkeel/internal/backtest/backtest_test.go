package backtest_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/backtest"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/history"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// record runs load on a cluster, and returns its log.
func record(t testing.TB, cluster string, load func(*scenario.Cluster)) history.Log {
	c := scenario.New(1)
	c.Do(t, cluster)
	log := c.Record(t, 1)
	load(c)
	log.Add(&events.Heartbeat{})
	return history.Log{Start: 1, Messages: log.All}
}

func simulate(t testing.TB, log history.Log, runs ...backtest.Flags) *backtest.Result {
	result, err := backtest.Simulate(log, runs, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func script(t testing.TB, lines string) func(*scenario.Cluster) {
	return func(c *scenario.Cluster) { c.Do(t, lines) }
}

func near(got, want, share float64) bool { return math.Abs(got-want) <= share*want }

func zonalGroups(options string) (groups string) {
	for _, zone := range []string{"a", "b", "c"} {
		groups += fmt.Sprintf("group %s zone=%[1]s max=500 boot=40s %s\n", zone, options)
	}
	return groups
}

// tide has twelve workloads at 100%, 40%, 70% and 40% of their peaks.
func tide(t testing.TB) func(*scenario.Cluster) {
	return func(c *scenario.Cluster) {
		had := 0
		for _, pods := range []int{20, 8, 14, 8} {
			random := rand.New(rand.NewPCG(0, 1))
			for i := range 12 {
				if cpu := 200 + 100*random.IntN(15); pods > had {
					c.Do(t, fmt.Sprintf("pods w%d count=%d cpu=%dm", i, pods-had, cpu))
				} else {
					c.Do(t, fmt.Sprintf("delete w%d count=%d", i, had-pods))
				}
			}
			c.Run(30 * time.Minute)
			had = pods
		}
	}
}

// Both sides are the simulator's, so this tests what is read from a recording, and not how true to life the simulator is.
func TestOneProfilesRecordingPredictsTheOthers(t *testing.T) {
	profiles := []string{"balanced", "optimize-utilization"}
	var results []*backtest.Result
	for i, profile := range profiles {
		// Without the waits after a scale-up, the two profiles' costs are far enough apart to tell a wrong prediction.
		flags := "flags --scale-down-eviction-cost=0 --autoscaling-profile=" + profile
		cluster := flags + "\n" + zonalGroups("cpu=8 memory=32Gi price=0.4")
		other := backtest.Flags{"autoscaling-profile": {profiles[1-i]}}
		results = append(results, simulate(t, record(t, cluster, tide(t)), other))
	}
	for i, result := range results {
		got, want := result.Runs[0].Totals, results[1-i].Recorded
		if !near(got.Cost, want.Cost, 0.05) || near(got.Cost, result.Recorded.Cost, 0.05) || got.Evictions == 0 {
			t.Errorf("from %+v, predicted %+v, and got %+v", result.Recorded, got, want)
		}
	}
}

func TestASuccessorIsNoNewLoad(t *testing.T) {
	const cluster = "kubelets stop=20s\ngroup g nodes=3 price=1\npods web on=g-1,g-2 cpu=1\ndeployment web unavailable=0\n" +
		"pods db owner=StatefulSet on=g-3 cpu=1"
	r := simulate(t, record(t, cluster, script(t, "run 1h")), backtest.Flags{"scale-down-enabled": {"false"}}, backtest.Flags{})
	if want := (history.Totals{Cost: 3, NodeHours: 3}); r.Recorded.Evictions != 2 || r.Runs[0].Totals != want {
		t.Errorf("recorded %+v, and without scale-down %+v", r.Recorded, r.Runs[0])
	}
	if again := r.Runs[1]; again.Evictions != 2 || !near(again.Cost, r.Recorded.Cost, 0.01) {
		t.Errorf("recorded %+v, and with the same flags %+v", r.Recorded, again)
	}
}

func TestNodesWithoutAPriceAreNoSaving(t *testing.T) {
	recorded, moved := history.Totals{Cost: 2, NodeHours: 2}, history.Totals{Cost: 1, NodeHours: 2, UnpricedNodeHours: 1}
	page := backtest.Document(&backtest.Result{Recorded: recorded, Runs: []backtest.Run{{Totals: moved}}})
	if change := page.Sections[0].Rows[1].Cells[1]; change != "" || !strings.Contains(page.Headline, "plus 1.00 node-hours without a price") {
		t.Errorf("the change is %q, and the headline %q", change, page.Headline)
	}
}

func TestBootsAndStockOutsRecur(t *testing.T) {
	const cluster = "group cheap price=1 boot=3m\ncloud cheap stock=1\ngroup dear price=5 zone=b boot=2m"
	r := simulate(t, record(t, cluster, script(t, "run 1m\npods web count=3 cpu=3\nrun 1h")), backtest.Flags{})
	if got := r.Runs[0]; !near(got.Cost, 11, 0.01) || !near(got.PendingPodSeconds, 420, 0.02) || got.NodesStarted != 3 {
		t.Errorf("recorded %+v, and simulated %+v", r.Recorded, got)
	}
}

func TestADryRunBesideKarpenterIsCarriedOut(t *testing.T) {
	node := func(name string) events.Node {
		room := events.Resources{"cpu": 4000, "memory": 16 << 30, "pods": 110}
		return events.Node{Name: name, Ready: true, Capacity: room, Allocatable: room, Labels: map[string]string{
			"karpenter.sh/nodepool": "any", corev1.LabelInstanceTypeStable: "m.4", corev1.LabelTopologyZone: "a",
		}}
	}
	c := scenario.New(1)
	c.Publish(&events.Changes{Nodes: []events.Node{node("k1"), node("k2")}})
	c.Do(t, "flags --dry-run=true\ntype m.4 price=1\npods web on=k1 cpu=3")
	log := c.Record(t, 1)
	c.Do(t, "run 1h\npods more count=2 cpu=3")
	c.Publish(&events.Changes{Nodes: []events.Node{node("k3")}})
	c.Run(time.Hour)
	log.Add(&events.Heartbeat{})

	// The idle node goes after ten minutes, and two are bought later.
	r := simulate(t, history.Log{Start: 1, Messages: log.All}, backtest.Flags{})
	if got := r.Runs[0]; r.Recorded.Cost != 5 || !near(got.Cost, 4+1.0/6, 0.01) || got.NodesStarted != 2 || len(r.Notes) != 1 {
		t.Errorf("got %+v", r)
	}
}

// BenchmarkADay has 200 nodes and 4,000 pods on average. One of 40 workloads is scaled every 20 s.
func BenchmarkADay(b *testing.B) {
	log := record(b, zonalGroups("cpu=16 memory=64Gi price=0.8"), func(c *scenario.Cluster) {
		c.Autoscaler.PlanTime, c.Autoscaler.SearchPause = 40*time.Millisecond, time.Minute
		random, pods := rand.New(rand.NewPCG(1, 1)), make([]int, 40)
		for step := range 24 * 180 {
			i, want := step%40, int(100-30*math.Cos(float64(step)*math.Pi/(12*180)))+random.IntN(7)
			if want > pods[i] {
				c.Do(b, fmt.Sprintf("pods w%d count=%d cpu=%dm", i, want-pods[i], 200+25*i))
			} else {
				c.Do(b, fmt.Sprintf("delete w%d count=%d", i, pods[i]-want))
			}
			pods[i] = want
			c.Run(20 * time.Second)
		}
	})
	for _, profile := range []string{"balanced", "optimize-utilization"} {
		b.Run(profile, func(b *testing.B) {
			for b.Loop() {
				r := simulate(b, log, backtest.Flags{"autoscaling-profile": {profile}})
				b.ReportMetric(r.Runs[0].NodeHours/24, "nodes")
			}
		})
	}
}

func TestNoPodWaitsForADriver(t *testing.T) {
	const load = "devices g-1 count=2\nclaim one\nstorage nvme\ncapacity nvme on=host:g-1 free=1Ti\n" +
		"pods train on=g-1 cpu=3 device=one\nrun 1m\ngroup more nodes=1 price=1 declares-devices=2\n" +
		"devices more-1 count=2\ncapacity nvme on=host:more-1 free=1Ti\npods late cpu=3 device=one claim=nvme size=1Gi\nrun 30m"
	r := simulate(t, record(t, "group g nodes=1 price=1", script(t, load)), backtest.Flags{})
	if run := r.Runs[0]; run.PendingPodSeconds > 300 || run.NodesStarted > 1 {
		t.Errorf("recorded %+v, and simulated %+v", r.Recorded, run)
	}
}
