package provision

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// companions are pods that must share nodes: followers have an affinity for a pod of their leader, or share its device claim.
type companions struct {
	leader    *demand.Demand
	followers []*demand.Demand
}

func (c companions) waiting() bool { return c.leader.Unplaced() && demand.Waiting(c.followers) > 0 }

// buyForCompanions buys nodes large enough for pods together with the pending
// pods that they must run beside, which the packer cannot express.
func (b *buyer) buyForCompanions() {
	seekers := list.Keep(b.Demands, func(d *demand.Demand) bool { return len(d.Class.Shape.Affinity) > 0 || d.Class.SharesDevices() })
	for _, leader := range b.Demands {
		together := companions{leader, list.Keep(seekers, func(d *demand.Demand) bool { return fit.Follows(d.Class, leader.Class) })}
		if leader.Class.SharesDevices() {
			together.fitWhole(b.Cluster, b.bought)
		}
		for together.waiting() {
			o := b.offeringFor(together)
			if o == nil {
				break
			}
			n := b.TryBuying(o)
			together.fill(b.Cluster, n)
			b.bought = append(b.bought, n)
		}
	}
}

// offeringFor tries a node of each offering, and returns the one that holds most followers beside a leader, most cheaply.
func (b *buyer) offeringFor(together companions) *supply.Offering {
	type option struct {
		*supply.Offering
		rank       supply.Rank
		beside     int
		costPerPod int64
	}
	var options []option
	for _, o := range list.Keep(b.Supply.Selectable(together.leader.Class.Shape.NodeSelector), b.open) {
		rank, allowed := b.Supply.Rank(together.leader.Class.Shape, o)
		trial := b.Try()
		n := b.AddNode(o.Group)
		beside := together.fill(b.Cluster, n)
		if allowed && beside > 0 && o.Group != together.leader.Avoids {
			options = append(options, option{o, rank, beside, o.Cost / int64(len(n.Placed()))})
		}
		trial.Undo()
	}
	if len(options) == 0 {
		return nil
	}
	smaller := supply.SmallerFirst(b.Supply.Listed)
	return slices.MinFunc(options, func(x, y option) int {
		return cmp.Or(y.beside-x.beside, x.rank.Compare(y.rank), b.Supply.CheaperFirst(x.costPerPod, y.costPerPod),
			smaller(x.Offering, y.Offering), cmp.Compare(x.costPerPod, y.costPerPod))
	}).Offering
}

// fitWhole puts all the pods on the first of some nodes that takes them all, if one does.
func (c companions) fitWhole(cluster *placement.Cluster, nodes []*inventory.Node) {
	for _, n := range nodes {
		trial := cluster.Try()
		for _, d := range c.followers {
			placement.Put(cluster, d, n, d.Waiting())
		}
		if demand.Waiting(c.followers) == 0 {
			return
		}
		trial.Undo()
	}
}

// fill puts leaders on a node, each with its share of the followers, and returns how many followers the first one got.
func (c companions) fill(cluster *placement.Cluster, n *inventory.Node) (first int) {
	for c.waiting() {
		trial, leaders := cluster.Try(), c.leader.Waiting()
		if placed := placement.Put(cluster, c.leader, n, 1); placed == 0 {
			break
		}
		beside, whole := 0, true
		for _, d := range c.followers {
			share := (d.Waiting() + leaders - 1) / leaders
			if d == c.leader {
				share, beside = d.Waiting(), beside+1
			}
			placed := placement.Put(cluster, d, n, share)
			beside, whole = beside+placed, whole && placed == share
		}
		if first > 0 && !whole || beside == 0 {
			trial.Undo() // this leader is of more use on another node
			break
		}
		first = cmp.Or(first, beside)
	}
	return first
}
