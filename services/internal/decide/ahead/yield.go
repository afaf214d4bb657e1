package ahead

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// yield is what buffers leave to the pods that only a quota, or a limit on the cluster, keeps from their nodes.
type yield struct {
	// groups draw on such a limit, so buffers do not grow them.
	groups map[*inventory.Group]events.Reason
	// nodes are empty, and go so that the pods can have their share of it.
	nodes map[*inventory.Node]bool
}

// lackingSet is a gang or a request that got no room.
type lackingSet struct {
	// demands are its pods that the nodes which are there or coming do not take, and uses has the nodes that take the others.
	demands []*demand.Demand
	uses    map[*inventory.Node]bool
	confinement
}

// noteLacking takes pods of which none is placed, and the domain that comes nearest to holding them, or nil. It leaves out a set
// for which it is not plain how many nodes would do, or a buffer could give up a node in vain, buy it back, and give it up again.
func (r *room) noteLacking(demands []*demand.Demand, c confinement, best *domain) {
	interdependent := func(d *demand.Demand) bool {
		return !d.Class.Independent() || d.Class.SharesDevices() || len(d.Class.WideKeys()) > 0
	}
	if len(r.State.CapacityBuffers) == 0 || c.key == corev1.LabelHostname || slices.ContainsFunc(demands, interdependent) {
		return
	}
	nodes := r.nodes
	if c.key != "" && best != nil {
		nodes, c.settled = best.nodes, best.name
	}
	defer r.Try().Undo()
	set := lackingSet{uses: map[*inventory.Node]bool{}, confinement: c}
	empty := list.Keep(nodes, func(n *inventory.Node) bool {
		return len(n.Placed()) == 0
	})
	placement.FirstFit(r.Cluster, demands, nodes)
	for _, n := range empty {
		set.uses[n] = len(n.Placed()) > 0
	}
	for _, d := range list.Keep(demands, (*demand.Demand).Unplaced) {
		set.demands = append(set.demands, &demand.Demand{Class: d.Class, Pods: d.Pods[d.Placed:]})
	}
	r.lacking = append(r.lacking, set)
}

func yieldToPods(r *room) yield {
	y := yield{groups: map[*inventory.Group]events.Reason{}, nodes: map[*inventory.Node]bool{}}
	stuck := list.Keep(r.others, func(d *demand.Demand) bool { return d.Unplaced() && d.MayBuy() })
	if len(stuck)+len(r.lacking) == 0 || r.Supply.Stop != nil {
		return y
	}
	defer r.Try().Undo()
	probes := r.Probe(nil)
	for _, o := range r.Supply.Listed {
		need := need{least: 1, reached: o.SharedLimitsReached(1)}
		if len(need.reached) == 0 {
			continue
		}
		helped, wanted := r.helpedBy(o, probes[o], stuck)
		if len(helped) == 0 {
			continue
		}
		need.most = min(wanted, o.Limits[0].Left)
		y.closeGroups(r, need, helped[0])
		if freed := y.freeNodes(r, need); freed {
			stuck = list.Keep(stuck, func(d *demand.Demand) bool { return !slices.Contains(helped, d) })
		}
	}
	for _, set := range r.lacking {
		y.yieldToSet(r, set, probes)
	}
	return y
}

// need is the nodes that some pods lack. Fewer than least are of no use to them.
type need struct {
	least, most int64
	// reached are the limits that do not allow so many, and keeps has the empty nodes that the pods need as well.
	reached supply.Draws
	keeps   map[*inventory.Node]bool
}

// helpedBy returns the demands that an offering's nodes would take, and how many nodes that makes. Probe may be nil.
func (r *room) helpedBy(o *supply.Offering, probe *inventory.Node, demands []*demand.Demand) (helped []*demand.Demand, nodes int64) {
	for _, d := range demands {
		_, allowed := r.Supply.Rank(d.Class.Shape, o)
		if allowed && probe != nil && o.Group != d.Avoids && r.World.Fits(d.Class, probe.Node) {
			perNode := max(r.World.Holds(d.Class, probe.Node), 1)
			perNode = min(perNode, cmp.Or(d.Class.PerNode(), perNode))
			helped, nodes = append(helped, d), nodes+int64((d.Waiting()+perNode-1)/perNode)
		}
	}
	return helped, nodes
}

// yieldToSet gives up nodes only if that lets one group take all the pods that a gang or a request has no room for.
func (y yield) yieldToSet(r *room, set lackingSet, probes placement.Probes) {
	unused := r.unusedNodes(list.Keep(r.nodes, func(n *inventory.Node) bool { return !set.uses[n] }))
	for _, o := range r.Supply.Listed {
		helped, wanted := r.helpedBy(o, probes[o], set.demands)
		need := need{least: wanted, most: wanted, reached: o.SharedLimitsReached(wanted), keeps: set.uses}
		if len(helped) == 0 || len(helped) < len(set.demands) || len(need.reached) == 0 {
			continue
		}
		if o.Limits[0].Left < wanted || len(unused[o.Group]) > 0 || !set.allows(o.Template.Labels) {
			continue
		}
		if freed := y.freeNodes(r, need); freed {
			y.closeGroups(r, need, helped[0])
			return
		}
	}
}

func (y yield) closeGroups(r *room, need need, waiting *demand.Demand) {
	for _, reached := range need.reached {
		why := reason.Because(reason.PodsFirst, "pods of %s wait because %s", demand.OwnerOf(waiting.Pods[0].Pod), reached.Why.Message)
		for _, other := range list.Keep(r.Supply.Listed, func(other *supply.Offering) bool { return other.DrawOn(reached.Limit) > 0 }) {
			y.groups[other.Group] = cmp.Or(y.groups[other.Group], why)
		}
	}
}

// freeNodes picks empty nodes until the limits would allow all that is needed. It picks none unless that is of use.
func (y yield) freeNodes(r *room, need need) (freed bool) {
	reached := need.reached
	left := map[*supply.Limit]int64{}
	lacks := func(nodes int64) func(supply.Draw) bool {
		return func(d supply.Draw) bool { return d.Left+left[d.Limit] < nodes*d.Amount }
	}
	free := func(n *inventory.Node) {
		for _, d := range reached {
			left[d.Limit] += r.Supply.Of(n.Group).DrawOn(d.Limit)
		}
	}
	for _, n := range list.Keep(r.Inventory.Nodes, func(n *inventory.Node) bool { return n.Group != nil && (n.Closed() || y.nodes[n]) }) {
		free(n)
	}
	var picked []*inventory.Node
	taken := map[*inventory.Group]int{}
	for _, n := range slices.Backward(r.nodes) {
		g := n.Group
		removable := n.Ready() && g != nil && n.Member.Pinned == "" && g.Size()-taken[g] > g.Min
		if !removable || y.nodes[n] || need.keeps[n] || len(n.Placed()) > 0 || !r.vacant(n) {
			continue
		}
		if slices.ContainsFunc(reached, func(d supply.Draw) bool { return lacks(need.most)(d) && r.Supply.Of(g).DrawOn(d.Limit) > 0 }) {
			free(n)
			picked, taken[g] = append(picked, n), taken[g]+1
		}
	}
	if slices.ContainsFunc(reached, lacks(need.least)) {
		return false
	}
	for _, n := range picked {
		y.nodes[n] = true
	}
	return true
}
