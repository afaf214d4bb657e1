package plan

import (
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// orderSilence is how long an order stays open without the watcher seeing it.
	orderSilence = state.OrderLifetime + 10*time.Second
	// refusalPause keeps a refused order from being repeated before the watcher can show why.
	refusalPause = time.Second
	// clockSlack covers the API server's clock, and its whole seconds.
	clockSlack = 5 * time.Second
)

// followGrowths closes the scale-ups that have been seen or refused, and counts the rest as coming.
func (p *planner) followGrowths() {
	var kept []state.ScaleUp
	for _, growth := range p.memory.ScaleUps {
		if g := p.byID[growth.NodeGroup]; g != nil && (!growth.Open || p.followOpen(g, &growth)) {
			kept = append(kept, growth)
		}
	}
	p.memory.ScaleUps = kept
}

// followOpen returns false if nothing will come of the order.
func (p *planner) followOpen(g *group, growth *state.ScaleUp) bool {
	outcome := p.Outcomes[growth.Order]
	if outcome.Result == events.Applied || g.Target >= growth.To {
		p.noteResize(g, true, growth.From, growth.At)
	}
	switch {
	case outcome.Result == events.Failed || outcome.Result == events.OutOfStock:
		p.backOff(g, growth.At, outcome.Result == events.OutOfStock, "the resize failed: "+outcome.Message)
		return false
	case outcome.Result == events.NotApplied, g.Failure != nil && g.Failure.At >= growth.At.Add(-clockSlack):
		return false
	case outcome.Result == events.Refused && (g.from != growth.From || !p.running(growth.At.Add(refusalPause))):
		return false
	case g.Target >= growth.To || outcome.Result == events.Applied && g.Target > growth.From:
		growth.Open = false
		return true
	case p.Heard > growth.At.Add(orderSilence) && (p.stale() == "" || p.now > growth.At.Add(p.provisionTime(g))):
		// Only a watcher that is alive, and can see, can vouch for having seen nothing.
		return false
	}
	p.wakeAt(max(growth.At.Add(orderSilence), p.now.Add(orderSilence/3)))
	g.from = max(g.from, growth.To)
	return true
}

// assignBins gives each node that has arrived one of the bins ordered for its
// group, and drops the bins for which no node is coming.
func (p *planner) assignBins() {
	named := map[string]bool{}
	for _, growth := range p.memory.ScaleUps {
		for _, bin := range growth.Nodes {
			named[bin.Node] = true
		}
	}
	unclaimed := map[*group]int{}
	for i := range p.memory.ScaleUps {
		growth := &p.memory.ScaleUps[i]
		g := p.byID[growth.NodeGroup]
		arrived := keep(g.nodes, func(n *node) bool { return !named[n.Name] && n.member.Created >= growth.At.Add(-clockSlack) })
		var bins []state.PlannedNode
		for _, bin := range growth.Nodes {
			// While the order is open, a new node is an earlier order's.
			if bin.Node == "" && len(arrived) > 0 && !growth.Open {
				bin.Node, named[arrived[0].Name], arrived = arrived[0].Name, true, arrived[1:]
			}
			if bin.Node == "" {
				// A rollout's surplus machines hide the gap that a young order leaves.
				if unclaimed[g]++; unclaimed[g] > g.upcoming && g.surging && g.backoff == nil && p.running(growth.At.Add(orderSilence)) {
					g.upcoming++
				}
			}
			if p.byName[bin.Node] != nil || bin.Node == "" && unclaimed[g] <= g.upcoming {
				bins = append(bins, bin)
			}
		}
		growth.Nodes = bins
	}
}

// dropServedBins forgets the bins whose node is ready, once the scheduler has had
// its turn. A bin outlasts that for pods that have yet to be evicted, and as the
// evidence against a node that refuses its pods.
func (p *planner) dropServedBins() {
	waiting := map[string]bool{}
	for _, d := range p.demands {
		if d.displaced || d.held != nil || d.shuns != nil || p.memory.Arrivals.First != 0 {
			waiting[d.key()] = true
		}
	}
	for i := range p.memory.ScaleUps {
		growth := &p.memory.ScaleUps[i]
		growth.Nodes = slices.DeleteFunc(growth.Nodes, func(bin state.PlannedNode) bool {
			n := p.byName[bin.Node]
			return n != nil && n.ready() && !slices.ContainsFunc(bin.Assignments, func(s state.Assignment) bool { return waiting[s.Key] })
		})
	}
	p.memory.ScaleUps = slices.DeleteFunc(p.memory.ScaleUps, func(g state.ScaleUp) bool { return !g.Open && len(g.Nodes) == 0 })
}

// issueGrowths turns what the plan has bought into one order for each group.
func (p *planner) issueGrowths() {
	for _, g := range p.groups {
		if len(g.ordered) == 0 {
			continue
		}
		order := events.ScaleUp{
			Order: p.newOrder(), NodeGroup: g.ID, From: g.from, To: g.from + len(g.ordered), Zone: g.zone,
			Price: hourly(option(g.PriceMicros, 0) * int64(len(g.ordered))),
		}
		order.For, order.Reasons = p.justify(g)
		p.plan.ScaleUp = append(p.plan.ScaleUp, order)
		if p.Settings.DryRun {
			continue
		}
		growth := state.ScaleUp{Order: order.Order, NodeGroup: g.ID, From: order.From, To: order.To, At: p.now, Open: true}
		for _, bought := range g.ordered {
			growth.Nodes = append(growth.Nodes, bought.bin)
		}
		p.memory.ScaleUps = append(p.memory.ScaleUps, growth)
		p.wakeAt(p.now.Add(orderSilence))
	}
	var added int64
	for _, g := range p.groups {
		added += option(g.PriceMicros, 0) * int64(len(g.ordered))
	}
	p.plan.AddedPrice = hourly(added)
}
