package plan

import (
	"cmp"
	"slices"
)

const (
	// mostExactPods is the most pods for which every purchase and every order of binding is tried.
	mostExactPods = 8
	// mostExactGroups and mostExactHosts bound the groups, and the nodes that are there, which that looks at.
	mostExactGroups = 6
	mostExactHosts  = 10
	// exactWork bounds the pairs of pod and node that one such search looks at.
	exactWork = 2_000_000
)

// fewPods returns the demands that some node could serve, if their pods are few enough for an exact search.
func (p *planner) fewPods(demands []*demand) []*demand {
	var few []*demand
	count := 0
	for _, d := range demands {
		roomy := func(g *group) bool { return g.template != nil && roomFor(g.template, d.class.Shape.Requests) }
		if d.placed == 0 && (d.class.Unusable() != "" || !slices.ContainsFunc(p.groups, roomy)) {
			continue
		}
		if count += len(d.pods); count > mostExactPods {
			return nil
		}
		few = append(few, d)
	}
	return few
}

// seatBest is seatAll, but tries every order of binding if that leaves over some of a few pods whose rules look at each other.
func (p *planner) seatBest(wanted []*demand) []*node {
	mark := p.world.Try()
	nodes := p.seatAll(wanted)
	few := p.fewPods(mostUrgentFirst(wanted))
	started := slices.ContainsFunc(few, func(d *demand) bool { return d.placed > 0 })
	if waitingIn(few) == 0 || !started || !slices.ContainsFunc(few, interacts) {
		return nodes
	}
	search := &bindingSearch{planner: p, demands: few, best: countPlaced(few), work: new(exactWork)}
	mark.Undo()
	nodes, _ = p.seatNominees(wanted)
	if search.run(p.hostsFor(few, nodes), nil); search.found == nil {
		mark.Undo()
		return p.seatAll(wanted)
	}
	search.replay()
	p.seat(wanted, nodes)
	return nodes
}

// hostsFor returns the nodes that have room for one of the pods, the newest first.
func (p *planner) hostsFor(demands []*demand, nodes []*node) (hosts []*node) {
	for _, n := range slices.Backward(nodes) {
		takes := func(d *demand) bool { return p.world.HasRoom(d.class, n.Node) && d.class.Accepts(n.Node) }
		if len(hosts) < mostExactHosts && slices.ContainsFunc(demands, takes) {
			hosts = append(hosts, n)
		}
	}
	return hosts
}

// tryAllPurchases goes through the purchases for a few pods, from the cheapest.
func (a *alternatives) tryAllPurchases() {
	few := a.fewPods(a.demands)
	if few == nil {
		return
	}
	defer a.world.Try().Undo()
	a.countEveryZone()
	hosts, work := a.hostsFor(few, a.present), new(exactWork)
	for _, groups := range a.everyPurchase(few) {
		mark := a.world.Try()
		var bought []*node
		for _, g := range groups {
			if a.cannotGrow(g) == nil {
				bought = append(bought, a.try(g))
			}
		}
		if len(bought) == len(groups) && *work > 0 {
			// The counts are of all demands, so that they compare with the best purchase's.
			search := &bindingSearch{planner: a.planner, demands: a.demands, best: a.best.placed, work: work, mayUse: a.mayUse}
			search.tieWins = costOf(a.purchases(bought))+a.leastSaving <= a.best.cost
			if search.run(hosts, bought); search.found != nil {
				search.replay()
				a.propose(bought)
			}
		}
		mark.Undo()
	}
}

// everyPurchase lists the ways to buy no more nodes than there are pods: the cheapest first, then the most level.
func (a *alternatives) everyPurchase(few []*demand) [][]*group {
	candidates := keep(a.groups, func(g *group) bool { return slices.ContainsFunc(few, func(d *demand) bool { return a.mayUse(d, g) }) })
	packed := func(g *group) bool {
		return slices.ContainsFunc(a.best.bought, func(b purchase) bool { return b.group == g })
	}
	slices.SortStableFunc(candidates, func(x, y *group) int {
		return cmp.Or(before(packed(x), packed(y)), cmp.Compare(x.effectiveCost(), y.effectiveCost()))
	})
	type option struct {
		groups       []*group
		cost, uneven int64
	}
	options := []option{{}}
	for _, g := range first(candidates, mostExactGroups) {
		for _, o := range options {
			for count := 1; count <= g.headroom() && len(o.groups) < waitingIn(few); count++ {
				o = option{append(slices.Clip(o.groups), g), o.cost + g.effectiveCost(), o.uneven + int64(g.size()+count)}
				options = append(options, o)
			}
		}
	}
	slices.SortStableFunc(options, func(x, y option) int {
		return cmp.Or(cmp.Compare(x.cost, y.cost), len(x.groups)-len(y.groups), cmp.Compare(x.uneven, y.uneven))
	})
	purchases := make([][]*group, len(options))
	for i, o := range options {
		purchases[i] = o.groups
	}
	return purchases
}
