package ahead

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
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

func yieldToPods(r *room) yield {
	y := yield{groups: map[*inventory.Group]events.Reason{}, nodes: map[*inventory.Node]bool{}}
	stuck := list.Keep(r.others, func(d *demand.Demand) bool { return d.Unplaced() && d.MayBuy() })
	if len(stuck) == 0 || r.Supply.Stop != nil {
		return y
	}
	defer r.Try().Undo()
	probes := r.Probe(func(o *supply.Offering) bool { return len(o.SharedLimitsReached()) > 0 })
	for _, o := range r.Supply.Listed {
		helped := list.Keep(stuck, func(d *demand.Demand) bool {
			_, allowed := r.Supply.Rank(d.Class.Shape, o)
			return allowed && probes[o] != nil && o.Group != d.Avoids && r.World.Fits(d.Class, probes[o].Node)
		})
		if len(helped) == 0 {
			continue
		}
		var wanted int64
		for _, d := range helped {
			perNode := max(r.World.Holds(d.Class, probes[o].Node), 1)
			wanted += int64((d.Waiting() + perNode - 1) / perNode)
		}
		y.closeGroups(r, o, demand.OwnerOf(helped[0].Pods[0].Pod))
		if freed := y.freeNodes(r, o, min(wanted, o.Limits[0].Left)); freed {
			stuck = list.Keep(stuck, func(d *demand.Demand) bool { return !slices.Contains(helped, d) })
		}
	}
	return y
}

func (y yield) closeGroups(r *room, o *supply.Offering, owner string) {
	for _, reached := range o.SharedLimitsReached() {
		why := reason.Because(reason.PodsFirst, "pods of %s wait because %s", owner, reached.Why.Message)
		for _, other := range list.Keep(r.Supply.Listed, func(other *supply.Offering) bool { return other.DrawOn(reached.Limit) > 0 }) {
			y.groups[other.Group] = cmp.Or(y.groups[other.Group], why)
		}
	}
}

// freeNodes picks empty nodes until the limits would allow so many of an offering. It picks none unless that allows one.
func (y yield) freeNodes(r *room, o *supply.Offering, wanted int64) (freed bool) {
	reached := o.SharedLimitsReached()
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
		if !removable || y.nodes[n] || len(n.Placed()) > 0 || !r.vacant(n) {
			continue
		}
		if slices.ContainsFunc(reached, func(d supply.Draw) bool { return lacks(wanted)(d) && r.Supply.Of(g).DrawOn(d.Limit) > 0 }) {
			free(n)
			picked, taken[g] = append(picked, n), taken[g]+1
		}
	}
	if slices.ContainsFunc(reached, lacks(1)) {
		return false
	}
	for _, n := range picked {
		y.nodes[n] = true
	}
	return true
}
