package savings

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

func snapshotOf(t testing.TB, script string) *events.Changes {
	c := scenario.New(1)
	c.Do(t, script)
	c.Scheduler.Schedule()
	return c.Objects()
}

func estimate(t testing.TB, script string) *Report {
	return Estimate(snapshotOf(t, script), scenario.Start, func(string) {})
}

func outline(r *Report) string {
	text := fmt.Sprint(r.Before.Hourly)
	for _, step := range r.Steps {
		text += fmt.Sprintf(" > %g/%d", step.Hourly, step.Evictions)
	}
	if r.Spot != nil {
		text += fmt.Sprint(" spot ", r.Spot.Hourly)
	}
	for _, o := range r.Obstacles {
		text += fmt.Sprintf(" %s:%d:%g", o.Code, len(o.Pods), o.Hourly)
	}
	if len(r.Unpriced) > 0 {
		text += fmt.Sprint(" unpriced ", r.Unpriced)
	}
	return text
}

// An outline has today's price, each step's price and evictions, and each obstacle's pods and price.
func TestTheHeadlineOwnsUpToNodesWithoutAPrice(t *testing.T) {
	r := estimate(t, "group priced nodes=1 price=1\ngroup other nodes=1 min=1 cpu=8\npods web on=priced-1")
	if got := r.headline(); !strings.HasPrefix(got, "Save 730") || !strings.HasSuffix(got, "it leaves out 1 node without a price") {
		t.Error(got)
	}
}

func TestEachStepSavesWhatTheRulesAllow(t *testing.T) {
	const (
		four  = "group g nodes=4 price=1\npods web on=g-1,g-2,g-3,g-4 cpu=500m"
		large = "group g cpu=16 nodes=1 price=4\npods web on=g-1 cpu=3\n"

		together = "group g cpu=16 nodes=1 price=4\ngroup small price=1\npods pair on=g-1 count=2 near=host\n"
	)
	for name, test := range map[string]struct{ script, want string }{
		"a budget only sets the pace": {four + "\nbudget web allows=1", "4 > 1/3 > 1/3"},
		"a budget of none":            {four + "\nbudget web allows=0", "4 > 4/0 > 4/0 DisruptionBudget:4:4"},
		"pods that keep apart":        {four + " apart=host", "4 > 4/0 > 4/0"},
		"the dearest obstacle first": {
			four + "\npods db on=g-1,g-2 local=data cpu=100m\npods solo on=g-3 owner=none cpu=100m",
			"4 > 3/1 > 3/1 LocalStorage:2:2 NoController:1:1",
		},
		"a node budget of one":  {four + "\nnode-budgets [{nodes: '1'}]", "4 > 1/3 > 1/3"},
		"a node budget of none": {four + "\nnode-budgets [{nodes: '0'}]", "4 > 4/0 > 4/0 NodeBudget:0:4"},
		"a budget of none for empty nodes": {
			"group g nodes=2 price=1\nnode-budgets [{nodes: '0', reasons: [Empty]}]", "2 > 2/0 > 2/0 NodeBudget:0:2",
		},
		"quiet hours": {
			four + "\nnode-budgets [{nodes: '0', schedule: '0 11 * * *', duration: 2h}]", "4 > 1/3 > 1/3",
		},
		"a Job's retries": {
			"group g nodes=3 price=1\npods j on=g-1,g-2,g-3 cpu=1 owner=Job retries=1", "3 > 2/1 > 2/1 JobWouldFail:3:2",
		},
		"a minimum":        {"group g nodes=4 min=3 price=1", "4 > 3/0 > 3/0 AtMinimum:0:3"},
		"a floor of cores": {"flags --cores-total=8:100\ngroup g nodes=4 price=1", "4 > 2/0 > 2/0 AtMinimum:0:2"},
		"a smaller group":  {large + "group small price=1", "4 > 4/0 > 1/1"},
		"a full group":     {large + "group small price=1 max=0", "4 > 4/0 > 4/0"},
		"spot is apart":    {large + "group small price=1 label=spot:true", "4 > 4/0 > 4/0 spot 1"},
		"the architecture": {large + "group small price=1 label=arch:arm64", "4 > 4/0 > 4/0"},
		"no price":         {large + "group s\ngroup o nodes=1 cpu=1\npods x on=o-1 cpu=900m", "4 > 4/0 > 4/0 unpriced [o-1]"},
		"a pending pod":    {large + "group small price=1\npods huge cpu=99", "4 > 4/0 > 1/1"},
		"a volume's zone":  {"group g cpu=16 nodes=1 price=4\npods db on=g-1 disk=zone:a\ngroup s price=1 zone=b", "4 > 4/0 > 4/0"},
		"a catalogue":      {large + "type m.4 price=0.5 spot=0.2", "4 > 4/0 > 4/0 > 0.5/1 spot 0.2"},
		"a denied type":    {large + "type m.4 price=0.5\nflags --deny-machine-types=m", "4 > 4/0 > 4/0 > 4/0"},

		"pods that must be together":   {together, "4 > 4/0 > 1/2"},
		"and that a budget would part": {together + "budget pair allows=1", "4 > 4/0 > 4/0 DisruptionBudget:1:4"},
		"a stall that waits behind another drain": {
			"group g nodes=3 price=1\npods big on=g-3 cpu=2500m safe=false\npods web on=g-1,g-2\nbudget web allows=1\n" +
				"pods pair on=g-2 count=2 near=host\nbudget pair allows=1",
			"3 > 2/1 > 2/1 DisruptionBudget:1:1 NotSafeToEvict:1:1",
		},
		"a successor that starts first": {large + "group small price=1\ndeployment web unavailable=0", "4 > 4/0 > 1/1"},
		"and that its own pod keeps out": {
			"group g cpu=16 nodes=1 price=4\ngroup small price=1\npods web on=g-1 apart=zone\ndeployment web unavailable=0",
			"4 > 4/0 > 4/0 NoRoomElsewhere:1:4",
		},
		"bare pods use a budget up on their node": {
			"group g cpu=16 nodes=1 price=4\ngroup small price=1\npods p on=g-1 count=2 owner=none safe=true\nbudget p allows=1",
			"4 > 4/0 > 4/0 DisruptionBudget:0:4",
		},
		"and over several nodes": {
			"group g nodes=3 price=1\npods p on=g-1,g-2,g-3 owner=none safe=true\nbudget p allows=1", "3 > 2/1 > 2/1 DisruptionBudget:3:2",
		},
		"a pod tied to its node": {
			"group g cpu=16 nodes=2 price=4\ngroup small price=1\npods tied on=g-1 select=host:g-1 cpu=14\npods web on=g-2 cpu=3",
			"8 > 8/0 > 5/1 NoRoomElsewhere:1:4",
		},
	} {
		if got := outline(estimate(t, test.script)); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

// loose has about half of mostCores requested on each node of 16.
func loose(random *rand.Rand, nodesPerZone, podsPerNode, mostCores int, rules ...string) string {
	script := "catalogue\ndaemon agent cpu=100m\n"
	for _, zone := range []string{"a", "b", "c"} {
		script += fmt.Sprintf("group %s zone=%[1]s type=m.16 cpu=16 memory=64Gi nodes=%d max=2000\n", zone, nodesPerZone)
	}
	for i, left := 0, 3*nodesPerZone*podsPerNode; left > 0; i++ {
		count, cpu := min(left, 1+random.IntN(nodesPerZone)), (1+random.IntN(mostCores))*1000/podsPerNode
		script += fmt.Sprintf("pods w%d count=%d cpu=%dm memory=%dMi %s\nbudget w%[1]d allows=1\n",
			i, count, cpu, cpu<<random.IntN(4), rules[random.IntN(len(rules))])
		left -= count
	}
	return script
}

func bind(c *scenario.Cluster, pod events.Pod, node string) (bound bool) {
	world, nodes := fit.NewWorld(c.Cluster), fit.Hosts(c.Cluster)
	for i := range nodes {
		world.Add(&nodes[i])
	}
	pod.Node = ""
	class := world.Class(&state.Pod{Pod: pod, Spec: c.Shapes[pod.Shape]})
	if !world.Fits(class, &nodes[slices.IndexFunc(nodes, func(n fit.Node) bool { return n.Name == node })]) {
		return false
	}
	pod.Node = node
	c.Publish(&events.Changes{Pods: []events.Pod{pod}})
	return true
}

// The end state is built here from the report alone, as a reader would.
func TestTheEndStateHoldsEveryPodAndHasNothingToRemove(t *testing.T) {
	for seed := range uint64(3) {
		snapshot := snapshotOf(t, loose(rand.New(rand.NewPCG(seed, 1)), 6, 4, 12, "", "", "spread=zone", "apart=host", "select=zone:b"))
		r := Estimate(snapshot, scenario.Start, func(string) {})
		if r.After.Hourly > 0.8*r.Before.Hourly || r.After.Hourly < r.LowerBound || r.LowerBound < r.After.Hourly/2 {
			t.Errorf("seed %d: from %g to %g, with a bound of %g", seed, r.Before.Hourly, r.After.Hourly, r.LowerBound)
		}

		end, names := scenario.New(seed), map[string]string{}
		end.Do(t, "catalogue\ndaemon agent cpu=100m")
		add := func(node, machineType, zone string) {
			size := end.MachineTypes[machineType].Capacity
			const group = "group %s nodes=1 type=%s zone=%s cpu=%dm memory=%d"
			end.Do(t, fmt.Sprintf(group, node, machineType, zone, size["cpu"], size["memory"]))
			names[node] = node + "-1"
		}
		for _, node := range r.After.Keep {
			add(node, "m.16", node[:1])
		}
		for _, a := range r.After.Add {
			for _, node := range a.Nodes {
				add(node, a.MachineType, a.Zone)
			}
		}
		end.Publish(&events.Changes{Shapes: snapshot.Shapes, Controllers: snapshot.Controllers, Budgets: snapshot.Budgets})
		left := list.Keep(snapshot.Pods, func(pod events.Pod) bool { return !pod.Daemon && pod.Node != "" })
		// A spread lets a pod in only once the other zones have theirs.
		for before := 0; before != len(left); {
			before = len(left)
			left = slices.DeleteFunc(left, func(pod events.Pod) bool {
				return bind(end, pod, names[cmp.Or(r.After.Moves[pod.Name], pod.Node)])
			})
		}
		if made := plan.Preview(end.State, end.Now); len(left) > 0 || len(made.ScaleDown) > 0 {
			t.Errorf("seed %d: %d pods do not fit their nodes, and the plan removes %v", seed, len(left), made.ScaleDown)
		}
		if price, _ := census.Price(plan.Inquire(end.State, end.Now, true, plan.Options{}).State); price != r.After.Hourly {
			t.Errorf("seed %d: the nodes cost %g, and the report says %g", seed, price, r.After.Hourly)
		}
	}
}

// BenchmarkEstimate takes 1,000 nodes and 30,000 pods.
func BenchmarkEstimate(b *testing.B) {
	snapshot := snapshotOf(b, loose(rand.New(rand.NewPCG(1, 1)), 334, 30, 8, "", "", "", "spread=zone", "apart=host"))
	for b.Loop() {
		r := Estimate(snapshot, scenario.Start, func(string) {})
		b.ReportMetric(r.After.Hourly/r.LowerBound, "after/bound")
		b.Log(outline(r))
	}
}
