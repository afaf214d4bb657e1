package plan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

func oneOf(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }

// randomCluster has some nodes, with pods that were scheduled on them, and pods that are pending.
func randomCluster(t *rapid.T) *scenario.Cluster {
	c := scenario.New(rapid.Uint64().Draw(t, "seed"))
	do := func(format string, args ...any) {
		t.Logf(format, args...)
		c.Do(t, fmt.Sprintf(format, args...))
	}
	do("flags %s %s", oneOf(t, "", "", "--max-nodes-total=9", "--cores-total=0:70"),
		oneOf(t, "", "", "--expander=most-pods", "--expander=random", "--expander=least-nodes", "--expander=priority",
			"--location-policy=ANY"))
	do("priority 5 match=g0\ndaemon agent cpu=100m tolerate=*")
	for kind := range rapid.IntRange(1, 3).Draw(t, "kinds") {
		options := oneOf(t, "cpu=4 price=0.2", "cpu=8 memory=16Gi price=0.35", "cpu=16 memory=64Gi price=0.8") +
			oneOf(t, "", "", " taint=own", " label=disk:ssd")
		for _, zone := range []string{"a", "b", "c"}[:rapid.IntRange(1, 3).Draw(t, "zones")] {
			do("group g%d-%s zone=%s type=m%[1]d %[4]s nodes=%d max=%s", kind, zone, zone, options,
				rapid.IntRange(0, 2).Draw(t, "nodes"), oneOf(t, "2", "4", "30"))
			do("cloud g%d-%s %s", kind, zone, oneOf(t, "", "", "", "", "stock=0", "stock=1", "refuses"))
		}
	}
	do("%s", oneOf(t, "", "", "reservation held type=m0 zone=a count=2"))
	do("%s", oneOf(t, "", "", "rule default family=m1 migrate\nrule default family=m0 anyway",
		"rule default family=m0 affinity=AnyThenFail\nrule default family=m0\nrule default cores=8"))
	workloads := rapid.IntRange(1, 5).Draw(t, "workloads")
	for i := range workloads {
		other := fmt.Sprint("w", rapid.IntRange(0, workloads-1).Draw(t, "other"))
		do("pods w%d count=%d cpu=%s memory=%s priority=%s %s %s", i, rapid.IntRange(1, 14).Draw(t, "count"),
			oneOf(t, "300m", "1", "1700m", "3", "6"), oneOf(t, "1Gi", "5Gi"), oneOf(t, "0", "0", "9"),
			oneOf(t, "", "", "tolerate=own", "select=disk:ssd", "select=zone:a", "disk=zone:b", "port=80"),
			oneOf(t, "", "", "spread=zone", "spread=zone skew=2", "spread=host skew=2", "apart=host", "apart=zone", "near=zone",
				"apart=host:"+other, "apart=zone:"+other, "near=zone:"+other, "near=host:"+other,
				"spread=zone spread=host", "spread=host:1:3"))
		do("%s", oneOf(t, "", "", fmt.Sprintf("budget w%d allows=0", i), fmt.Sprintf("budget w%d allows=1", i)))
	}
	c.Scheduler.Schedule()
	c.Apply(groups.Compute(c.State, c.Now), c.Now)
	return c
}

// placedPod is a pod on a node, as the naive checks see it.
type placedPod struct {
	shape *events.Shape
	node  *fit.Node
	isNew bool
}

func together(a, b placedPod, key string) bool {
	x, _ := a.node.Domain(key)
	y, _ := b.node.Domain(key)
	return x == y
}

// brokenRule checks one newly placed pod against all others, with none of the planner's indexes.
func brokenRule(at int, all []placedPod, nodes []*fit.Node) string {
	pod := all[at]
	others := slices.Delete(slices.Clone(all), at, at+1)
	selects := selector.Nodes(pod.shape.NodeSelector, pod.shape.NodeAffinity)
	if _, tainted := selector.Untolerated(pod.node.Taints, pod.shape.Tolerations); tainted || !selects(pod.node.Name, pod.node.Labels) {
		return "selector or taint"
	}
	repels := func(a, b placedPod) bool {
		return slices.ContainsFunc(a.shape.AntiAffinity, func(t events.PodTerm) bool {
			return selector.Matches(t.Selector, b.shape.Labels) && together(a, b, t.TopologyKey)
		})
	}
	for _, other := range others {
		if repels(pod, other) || repels(other, pod) || other.node == pod.node && len(pod.shape.HostPorts)*len(other.shape.HostPorts) > 0 {
			return "anti-affinity or port"
		}
	}
	for _, term := range pod.shape.Affinity {
		matching := slices.DeleteFunc(slices.Clone(others), func(o placedPod) bool {
			return !selector.Matches(term.Selector, o.shape.Labels)
		})
		first := len(matching) == 0 && selector.Matches(term.Selector, pod.shape.Labels)
		if !first && !slices.ContainsFunc(matching, func(o placedPod) bool { return together(pod, o, term.TopologyKey) }) {
			return "affinity"
		}
	}
	for _, spread := range pod.shape.Spread {
		counts := map[string]int{}
		for _, n := range nodes {
			if domain, _ := n.Domain(spread.TopologyKey); selects(n.Name, n.Labels) {
				counts[domain] += 0
			}
		}
		for _, o := range all {
			if domain, _ := o.node.Domain(spread.TopologyKey); selector.Matches(spread.Selector, o.shape.Labels) {
				counts[domain]++
			}
		}
		least := slices.Min(slices.Collect(maps.Values(counts)))
		if len(counts) < spread.MinDomains {
			least = 0
		}
		if domain, _ := pod.node.Domain(spread.TopologyKey); counts[domain]-least > spread.MaxSkew {
			return "spread"
		}
	}
	return ""
}

func TestNoPlanBreaksARuleOrALimit(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		c := randomCluster(t)
		made, nodes := plan.Placing(c.State, c.Now)
		var all []placedPod
		placed := 0
		for _, n := range nodes {
			used := events.Resources{}
			state.Add(used, n.Overhead, 1)
			for _, pod := range c.PodsOn(n.Name) {
				all = append(all, placedPod{pod.Spec, n, false})
				if pod.GoneBy == 0 { // else it has been preempted, and its room is promised
					state.Add(used, pod.Spec.Requests, 1)
				}
			}
			for _, g := range n.Placed() {
				// The scheduler has chosen the node of a pod that preempts, and binds it before a new zone counts.
				all, placed = append(all, placedPod{g.Pod.Spec, n, g.Pod.NominatedNode != n.Name}), placed+1
				state.Add(used, g.Pod.Spec.Requests, 1)
				if len(g.Pod.Claims) > 0 && groups.Zone(n.Labels) != "b" {
					t.Fatalf("%s is not in its volume's zone", g.Pod.Name)
				}
			}
			if used["cpu"] > n.Allocatable["cpu"] || used["memory"] > n.Allocatable["memory"] {
				t.Fatalf("%s is overfull: %v", n.Name, used)
			}
		}
		for i, pod := range all {
			if rule := brokenRule(i, all, nodes); pod.isNew && rule != "" {
				t.Fatalf("a pod of %s on %s breaks %s", pod.shape.Labels["app"], pod.node.Name, rule)
			}
		}
		placed += unplacedPods(made)
		// The scheduler has yet to try the successor of a pod that it has just preempted.
		untried := 0
		for shape, pods := range c.Unbound {
			if !demand.Refused(c.Cluster, shape) {
				untried += len(pods)
			}
		}
		if placed != c.Pending()-untried {
			t.Fatalf("%d pods are placed or reported, of %d", placed, c.Pending()-untried)
		}
		checkLimits(t, c, made, nodes)
	})
}

func checkLimits(t *rapid.T, c *scenario.Cluster, made *events.Plan, nodes []*fit.Node) {
	count, cores := len(c.Nodes), int64(0)
	for _, n := range c.Nodes {
		cores += n.Capacity["cpu"] / 1000
	}
	for _, order := range made.ScaleUp {
		g := c.NodeGroups[order.NodeGroup]
		if order.From != g.Target || order.To <= order.From || order.To > g.Max {
			t.Fatalf("order %+v for group %+v", order, g)
		}
		count, cores = count+order.To-order.From, cores+g.Capacity["cpu"]/1000*int64(order.To-order.From)
	}
	limits := c.Settings.Limits
	if len(made.ScaleUp) > 0 && (limits.Nodes > 0 && count > limits.Nodes || cores > limits.Cores.Max) {
		t.Fatalf("%d nodes and %d cores pass the limits %+v", count, cores, limits)
	}
	if c.Pending() > 0 && len(nodes) != count {
		t.Fatalf("the plan counts on %d nodes, and there will be %d", len(nodes), count)
	}
}

func shuffled[K comparable, T, U any](r *rand.Rand, table map[K]*T, as func(*T) U) []U {
	var all []U
	for _, o := range table {
		all = append(all, as(o))
	}
	r.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

func same[T any](o *T) T { return *o }

func TestTheOrderOfTheInputDoesNotMatter(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		c, r := randomCluster(t), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "order"), 0))
		twin := state.Of(&events.Changes{
			Priorities: &c.Priorities, Shapes: shuffled(r, c.Shapes, same),
			Pods:  shuffled(r, c.Pods, func(p *state.Pod) events.Pod { return p.Pod }),
			Nodes: shuffled(r, c.Nodes, same), NodeGroups: shuffled(r, c.NodeGroups, same), Machines: shuffled(r, c.Machines, same),
			DaemonSets: shuffled(r, c.DaemonSets, same), Controllers: shuffled(r, c.Controllers, same),
			Budgets: shuffled(r, c.Budgets, same), ComputeClasses: shuffled(r, c.ComputeClasses, same),
			Reservations: shuffled(r, c.Reservations, same),
			VolumeClaims: shuffled(r, c.VolumeClaims, same), Volumes: shuffled(r, c.Volumes, same),
		}, c.Now)
		c.Settings.Replace.Enabled = true
		twin.Settings = c.Settings
		if diff := cmp.Diff(plan.Preview(c.State, c.Now), plan.Preview(twin, c.Now)); diff != "" {
			t.Fatalf("the plans differ:\n%s", diff)
		}
	})
}

func unplacedPods(p *events.Plan) (count int) {
	for _, owner := range p.Unplaced {
		count += owner.Count
	}
	return count
}

func TestPlanningAgainOrdersNothing(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		c := randomCluster(t)
		first := c.Plan()
		fewest := unplacedPods(first)
		// A later plan may begin to replace other nodes, or find one node each for pods that got none.
		// It buys nothing more for the other pods, or for an earlier disruption.
		repeats := func(p *events.Plan) bool {
			served, added := max(fewest-unplacedPods(p), 0), 0
			fewest -= served
			for _, up := range p.ScaleUp {
				if !slices.ContainsFunc(p.Disruptions, func(d events.Disruption) bool {
					return strings.HasPrefix(d.ID, p.ID+"/") && slices.Contains(d.Replacements, up.Order)
				}) {
					added += up.To - up.From
				}
			}
			return added > served
		}
		unseen := c.Plan()
		if repeats(unseen) {
			t.Fatalf("with the orders open, the plan adds %+v", unseen.ScaleUp)
		}
		c.Actuator.Act(first)
		c.Actuator.Act(unseen)
		if seen := c.Plan(); repeats(seen) && len(seen.Backoffs) == 0 {
			t.Fatalf("with the orders applied, the plan adds %+v", seen.ScaleUp)
		}
	})
}

func TestEveryClusterComesToRest(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		c := randomCluster(t)
		c.Do(t, "flags --autoscaling-profile="+oneOf(t, "balanced", "optimize-utilization"))
		c.Run(8 * time.Hour) // one swap may follow another, and each can wait 192 minutes
		nodes := slices.Sorted(maps.Keys(c.Nodes))
		// A group that is out of stock is tried again after each back-off, and delivers nothing.
		if later := c.Do(t, "run 2h why"); !slices.Equal(nodes, slices.Sorted(maps.Keys(c.Nodes))) || strings.Contains(later, "s remove ") {
			t.Fatalf("after eight hours:\n%.2000s", later)
		}
	})
}

func TestAZoneThatGetsNoNodeIsNotLeftInThePlan(t *testing.T) {
	c := scenario.New(0)
	c.Do(t, `flags --max-nodes-total=9
		group small-a zone=a type=small price=0.2 max=2
		group small-b zone=b type=small price=0.2 max=4
		group large-a zone=a type=large cpu=8 memory=16Gi price=0.35 max=2
		group large-b zone=b type=large cpu=8 memory=16Gi price=0.35 max=2
		group own-b zone=b taint=own price=0.2 nodes=1 max=2
		pods web count=10 cpu=300m memory=1Gi spread=zone spread=host`)
	c.Scheduler.Schedule()
	c.Apply(groups.Compute(c.State, c.Now), c.Now)
	made, nodes := plan.Placing(c.State, c.Now)
	count := len(c.Nodes)
	for _, order := range made.ScaleUp {
		count += order.To - order.From
	}
	if len(nodes) != count {
		t.Errorf("the plan counts on %d nodes, and there will be %d", len(nodes), count)
	}
}
