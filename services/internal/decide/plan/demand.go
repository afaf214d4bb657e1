package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// demand is pods that need a place, and that no rule tells apart.
type demand struct {
	class *fit.PodClass
	pods  []fit.ClassedPod
	// placed counts the pods, from the first, that are on a node of the world.
	placed int
	weight int64
	// displaced pods run now, on a node that is to go.
	displaced bool
	// deferred pods that have no place get their nodes in a later plan.
	deferred bool
	// held is why nothing is bought for the pods, if that is so.
	held *events.Reason
	// shuns is a group whose nodes have turned out not to take them, and doubt says how.
	shuns *group
	doubt events.Reason
}

func (d *demand) key() string  { return d.class.Key }
func (d *demand) waiting() int { return len(d.pods) - d.placed }

func (d *demand) priority() int32 { return option(d.class.Shape.Priority, 0) }

// urgency puts the more important pods first, and then those with fewer places to go.
func urgency(a, b *demand) int {
	return cmp.Or(cmp.Compare(b.priority(), a.priority()), before(a.class.Picky(), b.class.Picky()))
}

func waitingIn(demands []*demand) (total int) {
	for _, d := range demands {
		total += d.waiting()
	}
	return total
}

// gatherDemands picks the pending pods that count, and says why the others do not.
func (p *planner) gatherDemands() {
	var pending []*state.Pod
	for _, shape := range slices.Sorted(maps.Keys(p.Unbound)) {
		pods := keep(slices.SortedFunc(maps.Values(p.Unbound[shape]), podOrder), func(pod *state.Pod) bool { return !pod.Gated && !pod.Daemon && pod.GoneBy == 0 })
		if Pending(p.Cluster, shape) {
			pending = append(pending, keep(pods, p.counts)...)
			continue
		}
		for _, pod := range pods {
			p.chargeNominee(pod)
		}
	}
	p.demands = p.demandsOf(pending, false)
	p.doubt()
	p.awaitBindings()
	for _, d := range p.demands {
		if shape := d.class.Shape; shape.Scheduler != "" && !bypassed(p.Cluster, shape) {
			p.warn(reason.Because(reason.Unmodelled, "%s uses scheduler %s, whose rules are unknown: it is planned by kube-scheduler's", ownerOf(d.pods[0].Pod), shape.Scheduler))
		}
	}
}

// Pending says whether a shape's unbound pods count. Once the scheduler has refused one, it will refuse the rest.
func Pending(c *state.Cluster, shape string) bool {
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

func (p *planner) counts(pod *state.Pod) bool {
	due := max(pod.Created.Add(p.Settings.Up.PodDelay), pod.NotBefore)
	delayed := p.Settings.Up.PodDelay > 0 || pod.NotBefore != 0
	switch {
	case p.Expendable(pod.Spec):
		p.leaveUnplaced(pod, reason.Because(reason.Expendable, "its priority %d is below --expendable-pods-priority-cutoff=%d", *pod.Spec.Priority, p.Settings.Up.PriorityCutoff))
	case p.chargeNominee(pod):
	case len(pod.Spec.DeviceClaims) > 0:
		p.leaveUnplaced(pod, reason.Because(reason.Unmodelled, "it has device claim %s, and evenkeel cannot tell which nodes would serve it", pod.Spec.DeviceClaims[0]))
	case delayed && !p.preview && p.running(due):
		p.leaveUnplaced(pod, events.Reason{Code: reason.TooYoung, Message: "its scale-up delay has not passed", Until: due})
	default:
		return true
	}
	return false
}

// chargeNominee puts a pod on the node that preemption is clearing for it, or on which its volume is being made.
// Our own nomination proves nothing: that pod stays a demand.
func (p *planner) chargeNominee(pod *state.Pod) bool {
	n := p.byName[pod.NominatedNode]
	if pod.Steered {
		n = nil
	}
	for _, name := range pod.Claims {
		if claim := p.VolumeClaims[name]; claim != nil && claim.Volume == "" && !pod.Refused {
			n = cmp.Or(p.byName[claim.SelectedNode], n)
		}
	}
	if n == nil || !usable(n) || p.Expendable(pod.Spec) {
		return false
	}
	p.world.Place(fit.ClassedPod{Pod: pod, Class: p.world.Class(pod)}, n.Node)
	return true
}

// demandsOf sorts pods into demands, the most urgent and then the largest first.
func (p *planner) demandsOf(pods []*state.Pod, displaced bool) []*demand {
	guests := make([]fit.ClassedPod, len(pods))
	for i, pod := range pods {
		guests[i] = fit.ClassedPod{Pod: pod, Class: p.world.Class(pod)}
	}
	var demands []*demand
	bySignature := make(map[string]*demand, len(pods))
	for i, g := range guests {
		signature := p.world.Signature(g.Class)
		if d := bySignature[signature]; d != nil {
			d.pods = append(d.pods, g)
			continue
		}
		d := &demand{class: g.Class, pods: guests[i : i+1 : i+1], displaced: displaced, weight: weightOf(g.Pod)}
		demands, bySignature[signature] = append(demands, d), d
	}
	slices.SortStableFunc(demands, func(a, b *demand) int {
		return cmp.Or(urgency(a, b), cmp.Compare(b.weight, a.weight))
	})
	return demands
}

// evacuate closes nodes, and returns the pods that then need a place.
func (p *planner) evacuate(nodes ...*node) []*demand {
	var pods []*state.Pod
	for _, n := range nodes {
		pods = append(pods, p.movers(n)...)
		for _, g := range n.Placed() {
			pods = append(pods, g.Pod)
		}
		p.world.Close(n.Node)
		if p.podsAwaitDeletion(n) {
			p.world.Delete(n.Node)
		}
	}
	return p.demandsOf(pods, true)
}

// movers returns the pods that need a new home if the node goes.
func (p *planner) movers(n *node) []*state.Pod {
	p.giveWay() // every step of the search comes by here
	pods := make([]*state.Pod, 0, len(p.PodsOn(n.Name)))
	for _, pod := range p.PodsOn(n.Name) {
		if successor := p.judge.Successor(pod); successor != nil {
			pods = append(pods, successor)
		}
	}
	slices.SortFunc(pods, podOrder)
	return pods
}

func weightOf(pod *state.Pod) int64 { return bulk(pod.Spec.Requests, pricedGPU) }

func podOrder(a, b *state.Pod) int { return strings.Compare(a.Name, b.Name) }

func ownerOf(pod *state.Pod) string { return cmp.Or(pod.Owner, "Pod/"+pod.Name) }

// usable says whether a plan may count on a node for pods.
func usable(n *node) bool {
	return !n.Closed() && (n.member.Phase == groups.Ready || n.member.Phase == groups.Starting && n.group != nil)
}
