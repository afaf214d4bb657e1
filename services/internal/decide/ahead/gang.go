package ahead

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/decide/fit"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// gang is the pending pods of a PodGroup.
type gang struct {
	asker
	pods []*state.Pod
	// needed is how many of them must have a place for any to be bound.
	needed int
	// key is the topology key that all must agree in, and settled its value on the nodes of those that are bound.
	key, settled string
}

// gatherGangs puts the most important first, and then the oldest.
func gatherGangs(g *gathering) (all []*gang) {
	members := map[string][]*state.Pod{}
	for _, pod := range g.Apart {
		if !g.State.Consumes(pod) {
			members[pod.Group] = append(members[pod.Group], pod)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		all = append(all, newGang(g, name, members[name]))
	}
	oldest := func(one *gang) events.Time {
		return slices.MinFunc(one.pods, func(a, b *state.Pod) int { return cmp.Compare(a.Created, b.Created) }).Created
	}
	slices.SortStableFunc(all, func(a, b *gang) int {
		return cmp.Or(cmp.Compare(b.demands[0].Priority(), a.demands[0].Priority()), cmp.Compare(oldest(a), oldest(b)))
	})
	return all
}

func newGang(g *gathering, name string, pods []*state.Pod) *gang {
	one := &gang{asker: asker{object: "PodGroup/" + name, demands: demand.Of(g.world, pods, demand.Pending)}, pods: pods}
	one.status = events.RoomStatus{Name: name, Pods: len(pods)}
	group := g.State.PodGroups[name]
	if group == nil {
		one.status.State = events.RoomInvalid
		one.status.Message = "the PodGroup does not exist or is invalid, so its pods are not scheduled"
		return one
	}
	bound := g.pods.boundMembers(name)
	one.needed, one.key = max(group.MinCount-len(bound), 1), group.TopologyKey
	for _, pod := range bound {
		if n := g.Inventory.Node(pod.Node); n != nil && one.key != "" {
			domain, _ := n.Domain(one.key)
			one.settled = max(one.settled, domain)
		}
	}
	if len(pods) < one.needed {
		one.status.State = events.RoomMissing
		one.status.Message = fmt.Sprintf("it has %d of the %d pods of its minCount", len(pods)+len(bound), group.MinCount)
	}
	return one
}

// domain is where a gang might go: all nodes, or those of one topology domain.
type domain struct {
	name      string
	nodes     []*inventory.Node
	offerings []*supply.Offering
}

// outcome is what a gang would get in one domain.
type outcome struct {
	domain        *domain
	placed, ready int
	cost          int64
	reasons       []events.Reason
}

func (o outcome) beats(other outcome) bool {
	return cmp.Or(o.placed-other.placed, cmp.Compare(other.cost, o.cost), o.ready-other.ready) > 0
}

// serve gives room to as many of a gang's pods as can have it in one domain, unless those are too few.
func (g *gang) serve(r *room) {
	if g.status.State == "" {
		g.provision(r)
	}
	r.note(&g.asker)
	s := &g.status
	switch {
	case s.State != "":
	case s.Ready+s.Coming < s.Pods:
		s.State, s.Message = events.RoomMissing, partlyMissing(s, "pending pod")
	case s.Coming > 0:
		s.State, s.Message = events.RoomComing, partlyReady(s, "pod")
	default:
		s.State, s.Message = events.RoomReady, "ready nodes have room for its "+reason.Count(s.Pods, "pod")
	}
	g.report(r)
}

func (g *gang) provision(r *room) {
	// Only pods that fit nowhere as things are should have a group created.
	best := g.bestDomain(r, false)
	var stop *events.Reason
	if best.placed < len(g.pods) {
		if stop = r.offerGroups(g.demands); stop == nil {
			best = g.bestDomain(r, true)
		} else {
			best.reasons = []events.Reason{*stop}
		}
	}
	g.status.Reasons = best.reasons
	if best.placed < g.needed {
		g.status.State = events.RoomMissing
		g.status.Message = fmt.Sprintf("%d of its pods must start together%s, but room can be made for %d; %s",
			g.needed, g.within(), best.placed, nearest(best.reasons))
		return
	}
	bought := g.try(r, best.domain, stop == nil)
	r.order(bought, reason.Because(reason.Gang, "room for %s of %s%s", reason.Count(best.placed, "pod"), inWords(g.object), g.within()))
}

func (g *gang) within() string {
	if g.key == "" {
		return ""
	}
	return " in one " + g.key
}

// bestDomain tries each, and leaves the cluster as it was.
func (g *gang) bestDomain(r *room, buys bool) (best outcome) {
	trial := r.Try()
	for _, d := range g.domains(r) {
		bought := g.try(r, d, buys)
		o := outcome{domain: d, placed: len(g.pods) - demand.Waiting(g.demands), cost: placement.CostOf(r.Purchases(bought))}
		for _, n := range list.Keep(d.nodes, (*inventory.Node).Ready) {
			o.ready += list.Count(n.Placed(), func(pod fit.ClassedPod) bool { return pod.Pod.Group == g.status.Name })
		}
		if best.domain == nil || o.beats(best) {
			if best = o; buys && o.placed < len(g.pods) {
				best.reasons = g.whyNoMore(r, d)
			}
		}
		trial.Undo()
	}
	if best.domain == nil {
		best.reasons = []events.Reason{reason.Because(reason.NodeSelector, "no node or node group has the label %s", g.key)}
	}
	return best
}

// try places a gang in a domain, and returns the nodes that it would buy there.
func (g *gang) try(r *room, d *domain, buys bool) []*inventory.Node {
	r.place(g.demands, d.nodes, r.earlier.GangPlaces[g.status.Name])
	switch {
	case !buys || len(d.offerings) == 0 || demand.Waiting(g.demands) == 0:
		return nil
	case g.key == corev1.LabelHostname:
		return g.tryOneNode(r, d.offerings[0])
	}
	return r.tryBuying(g.demands, d.nodes, func(o *supply.Offering) bool { return slices.Contains(d.offerings, o) })
}

func (g *gang) tryOneNode(r *room, o *supply.Offering) []*inventory.Node {
	forbidden := func(d *demand.Demand) bool { return r.Supply.WhyForbidden(d.Class.Shape, o) != nil }
	if !o.Open() || slices.ContainsFunc(g.demands, forbidden) {
		return nil
	}
	bought := []*inventory.Node{r.TryBuying(o)}
	placement.FirstFit(r.Cluster, g.demands, bought)
	return bought
}

// domains returns those that the gang may use. Each new node is a hostname of its own.
func (g *gang) domains(r *room) []*domain {
	offerings := list.Keep(r.Supply.Offerings, func(o *supply.Offering) bool { return o.Template != nil })
	if g.key == "" {
		return []*domain{{nodes: r.nodes, offerings: offerings}}
	}
	byName := map[string]*domain{}
	named := func(name string) *domain {
		byName[name] = cmp.Or(byName[name], &domain{name: name})
		return byName[name]
	}
	for _, n := range r.nodes {
		if name, labelled := n.Domain(g.key); labelled {
			named(name).nodes = append(named(name).nodes, n)
		}
	}
	for i, o := range offerings {
		name, labelled := o.Template.Labels[g.key]
		if g.key == corev1.LabelHostname {
			name, labelled = fmt.Sprint("offering ", i), true
		}
		if labelled {
			named(name).offerings = append(named(name).offerings, o)
		}
	}
	if g.settled != "" {
		return []*domain{named(g.settled)}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *domain) int { return strings.Compare(a.name, b.name) })
}

func (g *gang) whyNoMore(r *room, d *domain) []events.Reason {
	if g.key == corev1.LabelHostname {
		return []events.Reason{reason.Because(reason.Resources, "no existing or new node has room for more")}
	}
	return list.Keep(r.whyNoMore(g.demands), func(why events.Reason) bool {
		return why.NodeGroup == "" || slices.ContainsFunc(d.offerings, func(o *supply.Offering) bool { return o.ID == why.NodeGroup })
	})
}

// report says what has become of each pod, and remembers the places.
func (g *gang) report(r *room) {
	why := reason.Because(reason.Gang, "%s: %s", inWords(g.object), g.status.Message)
	for _, d := range g.demands {
		for _, classed := range d.Pods[d.Placed:] {
			r.result.Unplaced = append(r.result.Unplaced, demand.Skipped{Pod: classed.Pod, Why: why})
		}
		// None is bound until enough have their nodes.
		if g.status.Coming > 0 {
			r.result.Awaiting = append(r.result.Awaiting, d.Pods[:d.Placed]...)
		}
	}
	if places := r.toRemember(&g.asker); len(places) > 0 {
		if r.result.Memory.GangPlaces == nil {
			r.result.Memory.GangPlaces = map[string][]state.PlannedNode{}
		}
		r.result.Memory.GangPlaces[g.status.Name] = places
	}
}
