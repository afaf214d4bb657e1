package ahead

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/provision"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/shortlist"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

const (
	// haste divides the packer's effort, since a plan may pack for many requests.
	haste = 10
	// youngNode is how long a node is taken to be what its group would deliver now.
	youngNode = time.Hour
	// fullLoad is the load of a full node.
	fullLoad = 1000
)

// room is the nodes that are there or coming, while the stage fills them and adds to them.
type room struct {
	*placement.Cluster
	// others are the demands that provisioning has placed.
	others []*demand.Demand
	nodes  []*inventory.Node
	// packings has what the new nodes were ordered for.
	packings map[*inventory.Node][]state.Assignment
	// places has where each asker's pods have ended up.
	places map[*asker][]placement.Assignment
	// refusals has why requests found no room, by their pods, so that a queue of like ones is packed for only once.
	refusals map[string][]events.Reason
	// lacking has the gangs and requests that got no room.
	lacking []lackingSet
	earlier state.AheadMemory
	now     events.Time
	result  *Provided
}

func newRoom(c *placement.Cluster, in Input, others []*demand.Demand, placed placement.Placement, result *Provided) *room {
	r := &room{
		Cluster: c, others: others, nodes: placed.WithComing(c), earlier: in.State.Memory.AheadMemory, now: in.Now, result: result,
		places: map[*asker][]placement.Assignment{}, refusals: map[string][]events.Reason{},
	}
	r.packings = placement.Packings(c, r.nodes)
	r.sortNodes()
	return r
}

// sortNodes puts first the ready nodes that would stay anyway, so that room is held on as few others as can be.
func (r *room) sortNodes() {
	type ranked struct {
		*inventory.Node
		unneeded, stays bool
		load, price     int64
		// turn spreads what is held over a set's groups.
		turn int
	}
	all, turns := make([]ranked, len(r.nodes)), map[*inventory.Group]int{}
	for i, n := range r.nodes {
		all[i] = ranked{Node: n, stays: true}
		if !n.Ready() || n.Group == nil {
			continue
		}
		turns[n.Group]++
		all[i] = ranked{
			Node: n, unneeded: r.Unneeded[n.Name] != 0, stays: n.Member.Pinned != "" || n.Group.Size() <= n.Group.Min,
			load: r.loadOf(n), price: r.Supply.Of(n.Group).Price, turn: turns[n.Group],
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int {
		return cmp.Or(list.TrueFirst(a.Ready(), b.Ready()), list.TrueFirst(b.unneeded, a.unneeded), list.TrueFirst(a.stays, b.stays),
			cmp.Compare(b.load, a.load), cmp.Compare(a.price, b.price), a.turn-b.turn)
	})
	for i := range all {
		r.nodes[i] = all[i].Node
	}
}

// loadOf is how full a registered node is, or 0 if only its DaemonSets run there.
func (r *room) loadOf(n *inventory.Node) (load int64) {
	if r.vacant(n) {
		return 0
	}
	for _, resource := range []string{"cpu", "memory"} {
		load = max(load, min(r.State.Loads[n.Name].Requested.Of(resource), 1<<50)*fullLoad/max(n.Allocatable[resource], 1))
	}
	return load + 1
}

func (r *room) vacant(n *inventory.Node) bool {
	return !slices.ContainsFunc(r.State.PodsOn(n.Name), r.Judge.Moves)
}

// place puts pods on some nodes: as an earlier plan did, then as the nodes were packed, then wherever they fit.
func (r *room) place(demands []*demand.Demand, nodes []*inventory.Node, earlier []state.PlannedNode) {
	remembered := map[*inventory.Node][]state.Assignment{}
	for _, planned := range earlier {
		remembered[r.Inventory.Node(planned.Node)] = planned.Assignments
	}
	r.fill(demands, nodes, remembered)
	r.fill(demands, nodes, r.packings)
	placement.FirstFit(r.Cluster, demands, nodes)
}

// fill goes round until no pod moves, since a spread may refuse a node until others have had their turn.
func (r *room) fill(demands []*demand.Demand, nodes []*inventory.Node, packings map[*inventory.Node][]state.Assignment) {
	if len(packings) == 0 {
		return
	}
	byKey := demand.ByKey(demands)
	nodes = list.Keep(nodes, func(n *inventory.Node) bool { return len(packings[n]) > 0 })
	for waiting := -1; waiting != demand.Waiting(demands); {
		waiting = demand.Waiting(demands)
		for _, n := range nodes {
			for _, a := range packings[n] {
				for _, d := range byKey[a.Key] {
					taken := list.Count(n.Placed(), func(pod fit.ClassedPod) bool { return pod.Class.Key == a.Key })
					placement.Put(r.Cluster, d, n, a.Count-taken)
				}
			}
		}
	}
}

// offerGroups offers new groups to the pods that have no place. It returns why nothing may be bought for them now, if that is so.
func (r *room) offerGroups(demands []*demand.Demand) (stop *events.Reason) {
	if r.Supply.Stop != nil {
		return r.Supply.Stop
	}
	if until := shortlist.Defer(r.Cluster, demands, r.now); until != 0 {
		r.result.Timers.Add(until)
		return new(reason.Because(reason.NewGroup, "a group that suits it is being created"))
	}
	shortlist.Offer(r.Cluster, demands, shortlist.Quick)
	return nil
}

// tryBuying returns new nodes with pods on them. It passes over a group that has a new node on which
// no pod has found a place: one more like it would be in vain, and so would the next plan's.
func (r *room) tryBuying(demands []*demand.Demand, nodes []*inventory.Node, only func(*supply.Offering) bool) []*inventory.Node {
	unused := r.unusedNodes(nodes)
	useful := func(o *supply.Offering) bool {
		return only(o) && !slices.ContainsFunc(unused[o.Group], func(n *inventory.Node) bool { return len(n.Placed()) == 0 })
	}
	return provision.Buy(provision.Request{Cluster: r.Cluster, Demands: demands, Present: nodes, Only: useful, Haste: haste})
}

type nodesByGroup map[*inventory.Group][]*inventory.Node

func (r *room) unusedNodes(nodes []*inventory.Node) nodesByGroup {
	unused := nodesByGroup{}
	for _, n := range nodes {
		young := n.Member == nil || !n.Member.Cordoned && r.now < n.Member.Created.Add(youngNode)
		if young && n.Group != nil && len(n.Placed()) == 0 && r.vacant(n) {
			unused[n.Group] = append(unused[n.Group], n)
		}
	}
	// One node among others may have a fault of its own. If the next is like it, there will be two.
	maps.DeleteFunc(unused, func(g *inventory.Group, nodes []*inventory.Node) bool {
		return len(nodes) == 1 && nodes[0].Member != nil && len(g.Nodes) > 1
	})
	return unused
}

// refusingNodes returns the unused nodes that would take none of some pods.
func (r *room) refusingNodes(demands []*demand.Demand, nodes []*inventory.Node) nodesByGroup {
	return r.unusedNodes(list.Keep(nodes, func(n *inventory.Node) bool {
		return !slices.ContainsFunc(demands, func(d *demand.Demand) bool { return r.World.FitsHost(d.Class, n.Node) })
	}))
}

// order confirms nodes from tryBuying.
func (r *room) order(bought []*inventory.Node, why events.Reason) {
	if slices.ContainsFunc(bought, func(n *inventory.Node) bool { return n.Group != bought[0].Group }) {
		why.Message = "part of the " + why.Message
	}
	r.Confirm(bought, why)
	r.nodes = append(r.nodes, bought...)
}

// whyNoMore gives each group's reason for adding no node for the first pods that lack a place.
func (r *room) whyNoMore(demands []*demand.Demand) []events.Reason {
	defer r.Try().Undo()
	d := demands[slices.IndexFunc(demands, (*demand.Demand).Unplaced)]
	reasons := provision.WhyUnplaced(r.Cluster, d, r.Probe(nil), false)
	unused, probes := r.unusedNodes(r.nodes), r.Probe((*supply.Offering).Open)
	for i, why := range reasons {
		g := r.Inventory.Group(why.NodeGroup)
		if g == nil || len(unused[g]) == 0 {
			continue
		}
		probe, n := probes[r.Supply.Of(g).Next()], unused[g][0]
		if refusal, refuses := r.World.Why(d.Class, n.Node); refuses && probe != nil && r.World.Fits(d.Class, probe.Node) {
			reasons[i].Code = reason.Disagreement
			reasons[i].Message = "node " + n.Name + " differs from its group's node template: " + refusal.Message
		}
	}
	return reasons
}

// hardestFirst puts the pods with fewer places to go first, and then the largest.
func hardestFirst(a, b *demand.Demand) int {
	return cmp.Or(list.TrueFirst(a.Class.Picky(), b.Class.Picky()), cmp.Compare(b.Weight, a.Weight))
}
