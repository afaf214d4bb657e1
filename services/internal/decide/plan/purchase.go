package plan

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// purchase is a node that the plan buys.
type purchase struct {
	group  *group
	bin    state.PlannedNode
	guests []fit.ClassedPod
	draws  []draw
	// why is set if the node is not simply for pending pods.
	why events.Reason
}

// try adds a node that the plan considers buying, and charges it to every quota.
func (p *planner) try(g *group) *node {
	n := p.imagine(g)
	n.draws = g.draws()
	spend(n.draws, 1)
	g.trial = append(g.trial, n)
	p.world.OnUndo(func() {
		spend(n.draws, -1)
		g.trial = g.trial[:len(g.trial)-1]
	})
	return n
}

// purchases records nodes on trial with their pods, so that they outlive a rollback.
func (p *planner) purchases(nodes []*node) []purchase {
	var all []purchase
	for _, n := range nodes {
		bought := purchase{group: n.group, guests: slices.Clone(n.Placed()), draws: n.draws}
		for _, g := range bought.guests {
			at := slices.IndexFunc(bought.bin.Assignments, func(s state.Assignment) bool { return s.Key == g.Class.Key })
			if at < 0 {
				at = len(bought.bin.Assignments)
				bought.bin.Assignments = append(bought.bin.Assignments, state.Assignment{Key: g.Class.Key})
			}
			bought.bin.Assignments[at].Count++
		}
		all = append(all, bought)
	}
	return all
}

// order makes purchases final.
func (p *planner) order(all []purchase, why events.Reason) {
	for _, bought := range all {
		bought.why = why
		spend(bought.draws, 1)
		bought.group.ordered = append(bought.group.ordered, bought)
	}
}

// withdrawOrder takes back the latest purchases.
func (p *planner) withdrawOrder(all []purchase) {
	for _, bought := range all {
		spend(bought.draws, -1)
		bought.group.ordered = bought.group.ordered[:len(bought.group.ordered)-1]
	}
}

// cost is what the node adds to the bill.
func (b purchase) cost() int64 {
	if prepaid := len(b.draws) > len(b.group.limits); prepaid {
		return b.group.cost / prepaidShare
	}
	return b.group.cost
}
