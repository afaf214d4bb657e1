package provision

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// evenWork bounds the pairs of pod and node that one plan's even purchases look at.
const evenWork = 50_000_000

// evenPurchase is alike nodes for pods that spread over nodes. No node may hold much more than the emptiest, and no zone
// more than the emptiest zone, so such pods do best on nodes of one size, as many in each zone.
type evenPurchase struct {
	*alternatives
	lead *demand.Demand
	// offerings has one of about the same size for each zone.
	offerings []*supply.Offering
	// kept are the best purchase's nodes whose pods these cannot take.
	kept []placement.Purchase
	work *int
}

func (a *alternatives) tryEvenPurchases() {
	leads := list.Keep(a.demands, func(d *demand.Demand) bool { return a.World.FillsHostsEvenly(d.Class) })
	slices.SortStableFunc(leads, func(x, y *demand.Demand) int { return len(y.Pods) - len(x.Pods) })
	defer a.Try().Undo()
	a.countEveryZone()
	work := new(evenWork)
	for _, lead := range leads {
		var tried [][]*supply.Offering
		for _, model := range a.usable[lead] {
			offerings := a.sizedLike(model, lead)
			if *work > 0 && !slices.ContainsFunc(tried, func(earlier []*supply.Offering) bool { return slices.Equal(earlier, offerings) }) {
				tried = append(tried, offerings)
				evenPurchase{a, lead, offerings, a.notFor(offerings), work}.search()
			}
		}
	}
}

// sizedLike returns the offerings that a model is levelled with, and for pods that spread over zones the nearest of each other zone.
func (a *alternatives) sizedLike(model choice, lead *demand.Demand) (chosen []*supply.Offering) {
	peers := a.Supply.Peers(model.Offering)
	isPeer := func(c choice) bool { return slices.Contains(peers, c.Offering) }
	distance := func(c choice) int { return max(c.perNode-model.perNode, model.perNode-c.perNode) }
	nearest := slices.SortedStableFunc(slices.Values(a.usable[lead]), func(x, y choice) int {
		return cmp.Or(list.TrueFirst(isPeer(x), isPeer(y)), distance(x)-distance(y), cmp.Compare(x.Price, y.Price))
	})
	for _, c := range nearest {
		newZone := !slices.ContainsFunc(chosen, func(o *supply.Offering) bool { return o.Zone == c.Zone })
		if isPeer(c) || newZone && lead.Class.SpreadsWidely() {
			chosen = append(chosen, c.Offering)
		}
	}
	slices.SortStableFunc(chosen, func(x, y *supply.Offering) int { return strings.Compare(x.ID, y.ID) })
	return chosen
}

// notFor returns the nodes of the best purchase that have a pod which none of these offerings may take.
func (a *alternatives) notFor(offerings []*supply.Offering) []placement.Purchase {
	elsewhere := map[string]bool{}
	for _, d := range a.demands {
		if !slices.ContainsFunc(offerings, func(o *supply.Offering) bool { return a.mayUse(d, o) }) {
			elsewhere[d.Key()] = true
		}
	}
	return list.Keep(a.best.bought, func(p placement.Purchase) bool {
		return slices.ContainsFunc(p.Assignments, func(assigned state.Assignment) bool { return elsewhere[assigned.Key] })
	})
}

// search finds about the fewest nodes that place as many pods as the best purchase. More nodes can place fewer pods
// while the zones are uneven, so it bisects over whole rows of nodes, and then takes single nodes off.
func (e evenPurchase) search() {
	order := e.order()
	row, enough := len(e.offerings), e.best.placed
	inRows := func(rows int) int { return len(order)%row + rows*row }
	try := func(count int) placement.Counts { return e.try(list.First(order, count)) }
	rows := sort.Search(len(order)/row+1, func(rows int) bool { return try(inRows(rows)).Compare(enough) >= 0 })
	for count := inRows(rows) - 1; count >= 0 && count > inRows(rows-1); count-- {
		try(count)
	}
}

// order lists the nodes to buy, each in the zone with the fewest that can take the lead's pods.
// It ends with the zones level, once the nodes cost more than the best purchase, or at a limit.
func (e evenPurchase) order() (order []*supply.Offering) {
	defer e.Try().Undo()
	hosts := map[string]int{}
	for _, n := range e.present {
		if e.lead.Class.SpreadsWidely() && e.lead.Class.Accepts(n.Node) {
			hosts[groups.Zone(n.Labels)]++
		}
	}
	for cost := placement.CostOf(e.kept); ; {
		open := list.Keep(e.offerings, (*supply.Offering).Open)
		if len(open) == 0 {
			return order
		}
		smaller := supply.SmallerFirst(e.offerings)
		next := slices.MinFunc(open, func(a, b *supply.Offering) int { return cmp.Or(hosts[a.Zone]-hosts[b.Zone], smaller(a, b)) })
		level := !slices.ContainsFunc(open, func(o *supply.Offering) bool { return hosts[o.Zone] != hosts[next.Zone] })
		if cost >= e.best.cost && (level || len(order) > len(e.lead.Pods)) {
			return order
		}
		if e.lead.Class.SpreadsWidely() {
			hosts[next.Zone]++
		}
		cost, order = cost+max(next.Cost, 1), append(order, next)
		e.TryBuying(next)
	}
}

// try proposes the kept nodes with one more of each of these offerings, and returns what that places.
func (e evenPurchase) try(more []*supply.Offering) placement.Counts {
	defer e.Try().Undo()
	assigner := placement.NewAssigner(list.Keep(e.demands, func(d *demand.Demand) bool { return !d.Class.SpreadsOverHosts() }))
	var bought []*inventory.Node
	for _, kept := range e.kept {
		n := e.TryBuying(kept.Offering)
		assigner.Assign(n, kept.Assignments)
		bought = append(bought, n)
	}
	bought = append(bought, e.tryBuyingAll(more)...)
	placement.Fill(e.Cluster, slices.Concat(e.assigned, assigner.All))
	nodes := slices.Concat(e.present, bought)
	*e.work -= demand.Waiting(e.demands) * len(nodes)
	placement.FirstFit(e.Cluster, list.Keep(e.demands, func(d *demand.Demand) bool { return d.Class.SpreadsOverHosts() }), nodes)
	placement.FirstFit(e.Cluster, e.demands, nodes)
	if !slices.ContainsFunc(bought, func(n *inventory.Node) bool { return len(n.Placed()) == 0 }) {
		e.propose(bought)
	}
	return placement.CountPlaced(e.demands)
}
