package disrupt

import (
	"cmp"
	"iter"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// timerWorth divides the price of a node that is unneeded already, to give its lead over the others.
const timerWorth = 16

// removalOrder is the order in which nodes should go.
type removalOrder struct {
	supply *supply.Supply
	// unneeded is since when each node could have gone.
	unneeded state.Times
	now      events.Time
	// perEviction is what an eviction counts against a node's price.
	perEviction int64
	spare       spareRooms
}

// inTurn yields candidates in that order. It depends on the sizes of their groups, which the caller changes between turns.
func (r removalOrder) inTurn(candidates []*candidate) iter.Seq[*candidate] {
	r.perEviction = priceOfEviction(candidates)
	slices.SortStableFunc(candidates, r.cheaperToLose)
	sets := queueBySet(r.supply, candidates)
	return func(yield func(*candidate) bool) {
		heads := make([]*groupQueue, 0, len(sets))
		for len(sets) > 0 {
			heads = heads[:0]
			for _, set := range sets {
				heads = append(heads, r.largest(set))
			}
			queue := slices.MinFunc(heads, func(a, b *groupQueue) int { return r.betterToRemove(a.nodes[0], b.nodes[0]) })
			next := queue.nodes[0]
			if queue.nodes = queue.nodes[1:]; len(queue.nodes) == 0 {
				at := slices.Index(heads, queue)
				sets[at] = slices.DeleteFunc(sets[at], func(other *groupQueue) bool { return other == queue })
				sets = slices.DeleteFunc(sets, func(set []*groupQueue) bool { return len(set) == 0 })
			}
			if !yield(next) {
				return
			}
		}
	}
}

// groupQueue is the candidates of one group that have not had their turn.
type groupQueue struct {
	offering *supply.Offering
	nodes    []*candidate
}

// queueBySet returns the queues of each set of similar groups. None is empty.
func queueBySet(offered *supply.Supply, candidates []*candidate) (sets [][]*groupQueue) {
	nodes := map[*supply.Offering][]*candidate{}
	for _, c := range candidates {
		nodes[c.offering] = append(nodes[c.offering], c)
	}
	for _, first := range list.Keep(offered.Listed, func(o *supply.Offering) bool { return o == o.Alike[0] }) {
		var set []*groupQueue
		for _, o := range first.Alike {
			if len(nodes[o]) > 0 {
				set = append(set, &groupQueue{o, nodes[o]})
			}
		}
		if len(set) > 0 {
			sets = append(sets, set)
		}
	}
	return sets
}

// betterToRemove orders nodes of different sets.
func (r removalOrder) betterToRemove(a, b *candidate) int {
	return cmp.Or(supply.LessPreferred(a.offering, b.offering), list.TrueFirst(len(a.pods) == 0, len(b.pods) == 0),
		cmp.Compare(r.savingForRoom(b), r.savingForRoom(a)), cmp.Compare(b.offering.Price, a.offering.Price), r.cheaperToLose(a, b))
}

// priceOfEviction is half of what a pod costs on these nodes. So a node with few pods goes before one
// that costs a little more, but no dear node is kept for good to spare a few evictions.
func priceOfEviction(candidates []*candidate) int64 {
	var price, pods int64
	for _, c := range candidates {
		if len(c.pods) > 0 {
			price, pods = price+c.offering.Price, pods+int64(len(c.pods))
		}
	}
	return price / max(2*pods, 1)
}

// netSaving is a node's price, less its evictions.
func (r removalOrder) netSaving(c *candidate) int64 {
	return c.offering.Price - r.perEviction*int64(len(c.pods))
}

// savingForRoom is what a node saves for the spare room that goes with it. Going by this uses up spare CPU and memory
// together, so the nodes that stay suit their pods. A running timer counts, or a near tie would restart it again and again.
func (r removalOrder) savingForRoom(c *candidate) float64 {
	saving := r.netSaving(c)
	if r.unneeded[c.Name] != 0 {
		saving += c.offering.Price / timerWorth
	}
	return float64(saving) / r.spare.shareOf(c)
}

// largest returns the group of a similar set that should shrink first.
func (r removalOrder) largest(set []*groupQueue) *groupQueue {
	if len(set) == 1 {
		return set[0]
	}
	worst := slices.MinFunc(set, func(a, b *groupQueue) int { return supply.LessPreferred(a.offering, b.offering) }).offering
	inTier := func(o *supply.Offering) bool { return supply.LessPreferred(o, worst) == 0 }
	smaller := supply.SmallerFirst(list.Keep(worst.Alike, inTier))
	return slices.MinFunc(list.Keep(set, func(q *groupQueue) bool { return inTier(q.offering) }), func(a, b *groupQueue) int {
		return cmp.Or(smaller(b.offering, a.offering), r.cheaperToLose(a.nodes[0], b.nodes[0]))
	})
}

// cheaperToLose orders nodes by how little their removal disturbs. A running
// timer counts, so that the choice does not change from plan to plan.
func (r removalOrder) cheaperToLose(a, b *candidate) int {
	since := func(c *candidate) events.Time { return cmp.Or(r.unneeded[c.Name], r.now+1) }
	return cmp.Or(
		list.TrueFirst(!a.Ready(), !b.Ready()), list.TrueFirst(len(a.pods) == 0, len(b.pods) == 0),
		list.TrueFirst(!a.evictions.tooManyAtOnce(), !b.evictions.tooManyAtOnce()),
		cmp.Compare(since(a), since(b)), cmp.Compare(r.netSaving(b), r.netSaving(a)), a.usage.Share-b.usage.Share)
}
