package plan

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// mostRethinks bounds how often a plan adds to its own purchases.
const mostRethinks = 6

// scaleUp leaves the world with every pending and displaced pod that can have a place in it.
func (p *planner) scaleUp() {
	asDeclared := p.expectReserves()
	// Whoever removes the other nodes sees to their replacement; their pods only keep room from being removed too.
	bystanders := p.evacuate(keep(p.nodes, (*node).departing)...)
	for _, d := range bystanders {
		d.deferred = true
	}
	p.releaseNeeded()
	p.raiseToMinimum()
	pending := keep(p.demands, func(d *demand) bool { return d.held == nil })
	pending, p.demands = append(pending, bystanders...), append(p.demands, bystanders...)
	p.untouched = p.world.Try()
	p.demands = append(p.evacuate(p.doomed()...), p.demands...)
	p.dropServedBins()
	wanted := append(keep(p.demands, func(d *demand) bool { return d.displaced && !d.deferred }), pending...)

	start := p.world.Try()
	p.seating = p.seatBest(wanted)
	if p.upStop == nil {
		p.deferLeftovers(wanted, p.seating)
		p.reconsiderPurchase(wanted, p.buyMissing(wanted, start), start)
	}
	for _, g := range p.groups {
		if len(g.ordered) > 0 && !p.Settings.DryRun {
			p.memory.Added[g.ID] = p.now
		}
	}
	p.steer(wanted, p.seating)
	asDeclared() // a refusal is explained by what is known
	p.reportAwaiting(p.seating)
	p.reportUnplaced()
}

// buyMissing orders nodes for the pods that p.seating leaves over. A new node can be a new topology domain, which changes
// where other pods may go. So it seats all pods again from the mark, as the next plan will, until nothing is missing,
// and then takes back the last purchases if they have cost as many pods their place as they gave one.
func (p *planner) buyMissing(wanted []*demand, mark fit.Trial) (all []purchase) {
	demands := mostUrgentFirst(wanted)
	useful, most := 0, countPlaced(demands)
	for range mostRethinks {
		bought := p.purchases(p.buyFairly(wanted, p.seating))
		if len(bought) == 0 {
			break
		}
		mark.Undo()
		p.order(bought, events.Reason{})
		p.seating, all = p.seatBest(wanted), append(all, bought...)
		if placed := countPlaced(demands); placed.compare(most) > 0 {
			useful, most = len(all), placed
		}
	}
	if useful < len(all) {
		mark.Undo()
		p.withdrawOrder(all[useful:])
		p.seating = p.seatBest(wanted)
	}
	return all[:useful]
}

// whyNoGrowth returns why no group may grow now, if that is so.
func (p *planner) whyNoGrowth() *events.Reason {
	switch {
	case p.Pause.ScaleUp:
		return new(reason.Because(reason.Paused, "scale-up is paused in ConfigMap %s/evenkeel", p.Settings.Namespace))
	case !p.Settings.Up.FromZero && !slices.ContainsFunc(p.nodes, (*node).ready):
		return new(reason.Because(reason.Unhealthy, "the cluster has no ready node, and --scale-up-from-zero is off"))
	case len(p.groups) == 0:
		return new(reason.Because(reason.NoGroups, "no node group was found; a group needs a maximum size above 0"))
	}
	return nil
}

// doomed returns the nodes that are on their way out.
func (p *planner) doomed() []*node {
	return keep(p.nodes, (*node).doomed)
}

// releaseNeeded calls off the removals without which fewer pods would need a new node.
func (p *planner) releaseNeeded() {
	doomed := p.doomed()
	releasable := keep(doomed, func(n *node) bool { return n.ready() && n.removal.Stage != state.Deleting })
	homeless := func(kept []*node) int {
		defer p.world.Try().Undo()
		demands := p.evacuate(keep(doomed, func(n *node) bool { return !slices.Contains(kept, n) })...)
		demands = append(demands, keep(p.demands, func(d *demand) bool { return d.held == nil })...)
		p.seatAll(demands)
		return waitingIn(demands)
	}
	if len(releasable) == 0 {
		return
	}
	without := homeless(nil)
	if without == 0 {
		return
	}
	least := homeless(releasable)
	if least >= without {
		return
	}
	for _, n := range slices.Clone(releasable) {
		if fewer := keep(releasable, func(o *node) bool { return o != n }); homeless(fewer) <= least {
			releasable = fewer
		}
	}
	for _, n := range releasable {
		p.callOff(n, reason.Because(reason.NeededAgain, "pods need its room, and keeping it is quicker than buying a node"))
	}
}

func (p *planner) raiseToMinimum() {
	if !p.Settings.Up.EnforceMinSize || p.upStop != nil {
		return
	}
	for _, g := range p.groups {
		for g.from+len(g.ordered) < g.Min && p.cannotGrow(g) == nil {
			p.order([]purchase{{group: g, draws: g.draws()}}, reason.Because(reason.BelowMinimum, "the group is below its minimum of %d", g.Min))
		}
	}
}

// buyFairly buys for all pods at once, unless a limit then lets a pod in ahead of a more urgent one.
func (p *planner) buyFairly(demands []*demand, present []*node) []*node {
	demands = keep(demands, func(d *demand) bool { return d.waiting() > 0 && !d.deferred })
	slices.SortStableFunc(demands, urgency)
	mark := p.world.Try()
	bought := p.buy(demands, present, anyGroup)
	slighted := slices.ContainsFunc(demands, func(d *demand) bool { return d.waiting() > 0 && urgency(d, demands[len(demands)-1]) < 0 })
	if !slighted || len(bought) == 0 || !p.atSomeLimit() {
		return bought
	}
	mark.Undo()
	bought = nil
	for len(demands) > 0 {
		band := keep(demands, func(d *demand) bool { return urgency(d, demands[0]) == 0 })
		p.seat(band, bought)
		bought, demands = append(bought, p.buy(band, slices.Concat(present, bought), anyGroup)...), demands[len(band):]
	}
	return bought
}
