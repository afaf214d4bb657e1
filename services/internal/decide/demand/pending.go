package demand

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/timer"
)

// Gathered is the pending pods of a cluster.
type Gathered struct {
	Demands []*Demand
	// Skipped are the pods that do not count.
	Skipped []Skipped
	// Apart are those that get their room only with others: the consumers of a request, and the members of a gang.
	Apart    []*state.Pod
	Warnings []events.Reason
	Memory   state.DemandMemory
	Timers   timer.Set
}

// Skipped is a pending pod that gets no node, whatever is on offer.
type Skipped struct {
	Pod *state.Pod
	Why events.Reason
}

// Input is what Gather reads.
type Input struct {
	Cluster   *state.Cluster
	Inventory *inventory.Inventory
	Memory    state.DemandMemory
	Now       events.Time
	// SkipWaits counts scale-up delays as over.
	SkipWaits bool
}

type gathering struct {
	Input
	result Gathered
}

// Gather picks the pending pods that count. Those whose node is settled already, it puts there.
func Gather(in Input) Gathered {
	g := &gathering{Input: in, result: Gathered{Timers: timer.Set{Now: in.Now}}}
	var pending []*state.Pod
	for _, shape := range slices.Sorted(maps.Keys(in.Cluster.Unbound)) {
		pending = append(pending, g.sortOut(shape)...)
	}
	g.result.Demands = Of(in.Inventory.World, pending, Pending)
	g.result.Memory = state.DemandMemory{Mismatches: g.findMismatches(), Binding: g.awaitBindings()}
	g.awaitTerminations()
	for _, d := range g.result.Demands {
		if shape := d.Class.Shape; shape.Scheduler != "" && !bypassed(in.Cluster, shape) {
			g.result.Warnings = append(g.result.Warnings, reason.Because(reason.Unmodelled,
				"%s uses scheduler %s, whose rules are unknown: it is planned by kube-scheduler's",
				OwnerOf(d.Pods[0].Pod), shape.Scheduler))
		}
	}
	return g.result
}

// Refused says whether a shape's unbound pods count. Once the scheduler has refused one, it will refuse the rest.
func Refused(c *state.Cluster, shape string) bool {
	for _, pod := range c.Unbound[shape] {
		if !pod.Daemon && (pod.Refused || pod.Steered || bypassed(c, pod.Spec)) {
			return true
		}
	}
	return false
}

func bypassed(c *state.Cluster, shape *events.Shape) bool {
	return slices.Contains(c.Settings.Up.BypassedSchedulers, cmp.Or(shape.Scheduler, "default-scheduler"))
}

// sortOut returns the unbound pods of a shape that need a place.
func (g *gathering) sortOut(shape string) (pending []*state.Pod) {
	refused, world := Refused(g.Cluster, shape), g.Inventory.World
	for _, pod := range slices.SortedFunc(maps.Values(g.Cluster.Unbound[shape]), ByName) {
		if pod.Gated || pod.Daemon || pod.GoneBy != 0 {
			continue
		}
		if n := g.settledNode(pod); n != nil {
			world.Place(fit.ClassedPod{Pod: pod, Class: world.Class(pod)}, n.Node)
			continue
		}
		if !refused {
			continue
		}
		if why := g.whySkipped(pod); why.Code != "" {
			g.result.Skipped = append(g.result.Skipped, Skipped{pod, why})
			g.result.Timers.Add(why.Until)
			continue
		}
		if g.Cluster.Consumes(pod) || g.Cluster.Together(pod) {
			g.result.Apart = append(g.result.Apart, pod)
			continue
		}
		pending = append(pending, pod)
	}
	return pending
}

// settledNode returns the node that preemption is clearing for a pod, or on which its volume is being made.
// Our own nomination proves nothing: that pod stays a demand.
func (g *gathering) settledNode(pod *state.Pod) (n *inventory.Node) {
	if !pod.Steered {
		n = g.Inventory.Node(pod.NominatedNode)
	}
	for _, name := range pod.Claims {
		if claim := g.Cluster.VolumeClaims[name]; claim != nil && claim.Volume == "" && !pod.Refused {
			n = cmp.Or(g.Inventory.Node(claim.SelectedNode), n)
		}
	}
	if n == nil || !n.Usable() || g.Cluster.Expendable(pod.Spec) {
		return nil
	}
	return n
}

func (g *gathering) whySkipped(pod *state.Pod) events.Reason {
	rules := g.Cluster.Settings.Up
	due := max(pod.Created.Add(rules.PodDelay), pod.NotBefore)
	delayed := rules.PodDelay > 0 || pod.NotBefore != 0
	switch {
	case g.Cluster.Expendable(pod.Spec):
		return reason.Because(reason.Expendable,
			"its priority %d is below --expendable-pods-priority-cutoff=%d", *pod.Spec.Priority, rules.PriorityCutoff)
	case delayed && !g.SkipWaits && g.Now < due:
		return events.Reason{Code: reason.TooYoung, Message: "its scale-up delay has not passed", Until: due}
	}
	return events.Reason{}
}

// bindingLull is the pause after which the scheduler is taken to have bound all that it can of a workload.
const bindingLull = 5 * time.Second

// awaitBindings defers the pods that spread over nodes while the scheduler is binding their like, if nodes have room for them.
// Bindings land out of order, and a node that only looks emptier than the rest would call for a new node for each pod.
func (g *gathering) awaitBindings() map[string]state.Progress {
	all := map[string]state.Progress{}
	for _, d := range g.result.Demands {
		if !d.Class.SpreadsOverHosts() {
			continue
		}
		progress, known := g.Memory.Binding[d.Key()]
		if known && d.Class.OnHosts() > progress.Bound {
			progress.Rose = g.Now
		}
		progress.Bound = d.Class.OnHosts()
		all[d.Key()] = progress
		if until := progress.Rose.Add(bindingLull); g.Now < until && g.roomFor(d.Class) >= len(d.Pods) {
			d.Deferred = true
			g.result.Timers.Add(until)
		}
	}
	return all
}

func (g *gathering) roomFor(class *fit.PodClass) (pods int) {
	for _, n := range g.Inventory.Nodes {
		if n.Usable() && class.Accepts(n.Node) {
			pods += g.Inventory.World.Holds(class, n.Node)
		}
	}
	return pods
}
