package plan

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
)

// The packer sees one node at a time, and is told beforehand how pods share out over zones. Where pods' rules
// look at each other, that can cost many nodes or leave pods over. So other purchases are tried against its own.

// outcome is a purchase, and what it achieves.
type outcome struct {
	bought []purchase
	cost   int64
	placed placedCounts
}

// placedCounts counts the pods that have a place, for each priority from the highest.
type placedCounts []int

func (a placedCounts) compare(b placedCounts) int { return slices.Compare(a, b) }

// countByPriority adds up a number for the demands of each priority.
func countByPriority(demands []*demand, count func(*demand) int) placedCounts {
	var counts placedCounts
	for i, d := range demands {
		if i == 0 || d.priority() != demands[i-1].priority() {
			counts = append(counts, 0)
		}
		counts[len(counts)-1] += count(d)
	}
	return counts
}

func countPlaced(demands []*demand) placedCounts {
	return countByPriority(demands, func(d *demand) int { return d.placed })
}

// mostUrgentFirst returns the demands that may buy nodes now.
func mostUrgentFirst(demands []*demand) []*demand {
	demands = keep(demands, func(d *demand) bool { return !d.deferred })
	slices.SortStableFunc(demands, urgency)
	return demands
}

// alternatives is the search for a better purchase than the packer's.
type alternatives struct {
	*planner
	demands []*demand
	// present are the nodes that are there or coming, and booked is what earlier orders have packed on them.
	present []*node
	booked  []booking
	// usable has each demand's choices in its best tier, and those that the packer fell back on.
	usable map[*demand][]choice
	// leastSaving is the price of the cheapest node. Less is no reason to give up the packer's levelling.
	leastSaving int64
	best        outcome
	improved    bool
}

// reconsiderPurchase replaces what the packer has ordered, if something else places more pods or saves a node.
// The mark is from before p.seating was made.
func (p *planner) reconsiderPurchase(wanted []*demand, packed []purchase, mark fit.Trial) {
	demands := mostUrgentFirst(wanted)
	started := len(packed) > 0 || slices.ContainsFunc(demands, func(d *demand) bool { return d.placed > 0 })
	clearlyBest := len(packed) <= 1 && waitingIn(demands) == 0
	if !started || clearlyBest || !slices.ContainsFunc(demands, interacts) {
		return
	}
	a := &alternatives{planner: p, demands: demands, best: outcome{packed, costOf(packed), countPlaced(demands)}}
	if !a.worthwhile() {
		return
	}
	first := a.best
	adopt := func(bought []purchase) {
		mark.Undo()
		p.order(bought, events.Reason{})
		p.seating = p.seatBest(wanted)
	}
	mark.Undo()
	p.withdrawOrder(packed)
	a.present, a.booked = p.seatNominees(wanted)
	a.findUsable()
	a.tryEvenPurchases()
	a.tryAllPurchases()

	adopt(a.best.bought)
	if !a.improved {
		return
	}
	all := slices.Concat(a.best.bought, p.buyMissing(wanted, mark))
	if reached := (outcome{all, costOf(all), countPlaced(demands)}); !a.beats(reached, first) {
		p.withdrawOrder(all)
		adopt(packed)
	}
}

func interacts(d *demand) bool { return d.class.Interacts() }

// worthwhile spares large purchases the cost of being seated again for nothing.
func (a *alternatives) worthwhile() bool {
	return a.fewPods(a.demands) != nil || slices.ContainsFunc(a.demands, func(d *demand) bool { return d.class.SpreadsOverHosts() })
}

func costOf(all []purchase) (cost int64) {
	for _, bought := range all {
		cost += bought.cost()
	}
	return cost
}

func (a *alternatives) beats(o, other outcome) bool {
	more := o.placed.compare(other.placed)
	return more > 0 || more == 0 && o.cost+a.leastSaving <= other.cost
}

// propose notes the purchase of these nodes, with the pods that are on them now, if it is the best so far.
func (a *alternatives) propose(nodes []*node) {
	bought := a.purchases(nodes)
	o := outcome{bought, costOf(bought), countPlaced(a.demands)}
	if a.beats(o, a.best) || a.improved && o.placed.compare(a.best.placed) == 0 && o.cost < a.best.cost {
		a.best, a.improved = o, true
	}
}

func (a *alternatives) findUsable() {
	defer a.world.Try().Undo()
	s := &shopping{planner: a.planner, accept: anyGroup}
	if !packsFreely(a.Settings.Up.Expanders) {
		s.accept = func(g *group) bool {
			return slices.ContainsFunc(a.best.bought, func(b purchase) bool { return slices.Contains(b.group.set, g) })
		}
	}
	packedOn := map[string][]*group{}
	for _, bought := range a.best.bought {
		for _, slot := range bought.bin.Assignments {
			packedOn[slot.Key] = append(packedOn[slot.Key], bought.group)
		}
	}
	probes := s.probe(s.open)
	a.usable = map[*demand][]choice{}
	for _, d := range a.demands {
		// An empty node refuses a pod that must be beside another, which may yet go there.
		all := s.choices(d, probes, func(c *fit.PodClass, n *fit.Node) bool { return c.Accepts(n) && a.world.HasRoom(c, n) })
		best := a.narrow(all)
		a.usable[d] = keep(all, func(c choice) bool { return slices.Contains(best, c) || slices.Contains(packedOn[d.key()], c.group) })
		for _, c := range a.usable[d] {
			a.leastSaving = min(cmp.Or(a.leastSaving, c.effectiveCost()), c.effectiveCost())
		}
	}
	a.leastSaving = max(a.leastSaving, 1)
}

func (a *alternatives) mayUse(d *demand, g *group) bool {
	return slices.ContainsFunc(a.usable[d], func(c choice) bool { return c.group == g })
}

// countEveryZone makes each zone that could take pods which spread over zones count for that, with a node or without.
// Otherwise the cheapest purchase would be all in one zone.
func (a *alternatives) countEveryZone() {
	spreading := keep(a.demands, func(d *demand) bool { return d.class.SpreadsWidely() })
	for _, g := range a.groups {
		if slices.ContainsFunc(spreading, func(d *demand) bool { return a.mayUse(d, g) }) {
			a.world.AddDomains(a.newNodeOf(g))
		}
	}
}
