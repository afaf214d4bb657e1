package plan

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// evenWork bounds the pairs of pod and node that one plan's even purchases look at.
const evenWork = 50_000_000

// evenPurchase is alike nodes for pods that spread over nodes. No node may hold much more than the emptiest, and no zone
// more than the emptiest zone, so such pods do best on nodes of one size, as many in each zone.
type evenPurchase struct {
	*alternatives
	lead *demand
	// groups has one group of about the same size for each zone.
	groups []*group
	// kept are the best purchase's nodes whose pods these groups cannot take.
	kept []purchase
	work *int
}

func (a *alternatives) tryEvenPurchases() {
	leads := keep(a.demands, func(d *demand) bool { return a.world.FillsHostsEvenly(d.class) })
	slices.SortStableFunc(leads, func(x, y *demand) int { return len(y.pods) - len(x.pods) })
	defer a.world.Try().Undo()
	a.countEveryZone()
	work := new(evenWork)
	for _, lead := range leads {
		var tried [][]*group
		for _, model := range a.usable[lead] {
			groups := a.sizedLike(model, lead)
			if *work > 0 && !slices.ContainsFunc(tried, func(earlier []*group) bool { return slices.Equal(earlier, groups) }) {
				tried = append(tried, groups)
				evenPurchase{a, lead, groups, a.notFor(groups), work}.search()
			}
		}
	}
}

// sizedLike returns the groups that a model is levelled with, and for pods that spread over zones the nearest of each other zone.
func (a *alternatives) sizedLike(model choice, lead *demand) []*group {
	peers := a.peersOf(model.group)
	distance := func(c choice) int { return max(c.perNode-model.perNode, model.perNode-c.perNode) }
	nearest := slices.SortedStableFunc(slices.Values(a.usable[lead]), func(x, y choice) int {
		return cmp.Or(before(slices.Contains(peers, x.group), slices.Contains(peers, y.group)), distance(x)-distance(y), cmp.Compare(x.cost, y.cost))
	})
	var chosen []*group
	for _, c := range nearest {
		newZone := !slices.ContainsFunc(chosen, func(g *group) bool { return g.zone == c.zone })
		if slices.Contains(peers, c.group) || newZone && lead.class.SpreadsWidely() {
			chosen = append(chosen, c.group)
		}
	}
	slices.SortFunc(chosen, func(x, y *group) int { return strings.Compare(x.ID, y.ID) })
	return chosen
}

// notFor returns the nodes of the best purchase that have a pod which none of these groups may take.
func (a *alternatives) notFor(groups []*group) []purchase {
	elsewhere := map[string]bool{}
	for _, d := range a.demands {
		if !slices.ContainsFunc(groups, func(g *group) bool { return a.mayUse(d, g) }) {
			elsewhere[d.key()] = true
		}
	}
	return keep(a.best.bought, func(b purchase) bool {
		return slices.ContainsFunc(b.bin.Assignments, func(s state.Assignment) bool { return elsewhere[s.Key] })
	})
}

// search finds about the fewest nodes that place as many pods as the best purchase. More nodes can place fewer pods
// while the zones are uneven, so it bisects over whole rows of nodes, and then takes single nodes off.
func (e evenPurchase) search() {
	order := e.order()
	row, enough := len(e.groups), e.best.placed
	suffices := func(count int) bool { return e.try(order[:min(count, len(order))]).compare(enough) >= 0 }
	rows := sort.Search(len(order)/row+1, func(rows int) bool { return suffices(len(order)%row + rows*row) })
	for count := len(order)%row + rows*row - 1; count >= 0 && count > len(order)%row+(rows-1)*row; count-- {
		suffices(count)
	}
}

// order lists the nodes to buy, each in the zone with the fewest that can take the lead's pods.
// It ends with the zones level, once the nodes cost more than the best purchase, or at a limit.
func (e evenPurchase) order() (order []*group) {
	defer e.world.Try().Undo()
	hosts := map[string]int{}
	for _, n := range e.present {
		if e.lead.class.SpreadsWidely() && e.lead.class.Accepts(n.Node) {
			hosts[groups.Zone(n.Labels)]++
		}
	}
	for cost := costOf(e.kept); ; {
		open := keep(e.groups, func(g *group) bool { return e.cannotGrow(g) == nil })
		if len(open) == 0 {
			return order
		}
		smaller := level(e.groups)
		next := slices.MinFunc(open, func(a, b *group) int { return cmp.Or(hosts[a.zone]-hosts[b.zone], smaller(a, b)) })
		isLevel := !slices.ContainsFunc(open, func(g *group) bool { return hosts[g.zone] != hosts[next.zone] })
		if cost >= e.best.cost && (isLevel || len(order) > len(e.lead.pods)) {
			return order
		}
		if e.lead.class.SpreadsWidely() {
			hosts[next.zone]++
		}
		cost, order = cost+max(next.effectiveCost(), 1), append(order, next)
		e.planner.try(next)
	}
}

// try proposes the kept nodes with one more of each of these groups, and returns what that places.
func (e evenPurchase) try(more []*group) placedCounts {
	defer e.world.Try().Undo()
	books := bookkeeper{demands: byKey(keep(e.demands, func(d *demand) bool { return !d.class.SpreadsOverHosts() })), booked: map[*demand]int{}}
	var bought []*node
	for _, kept := range e.kept {
		n := e.planner.try(kept.group)
		books.book(n, kept.bin.Assignments)
		bought = append(bought, n)
	}
	for _, g := range more {
		if e.cannotGrow(g) == nil {
			bought = append(bought, e.planner.try(g))
		}
	}
	e.honour(slices.Concat(e.booked, books.bookings))
	nodes := slices.Concat(e.present, bought)
	*e.work -= waitingIn(e.demands) * len(nodes)
	e.seat(keep(e.demands, func(d *demand) bool { return d.class.SpreadsOverHosts() }), nodes)
	e.seat(e.demands, nodes)
	if !slices.ContainsFunc(bought, func(n *node) bool { return len(n.Placed()) == 0 }) {
		e.propose(bought)
	}
	return countPlaced(e.demands)
}
