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
	queues := map[*supply.Offering][]*candidate{}
	for _, c := range candidates {
		queues[c.offering] = append(queues[c.offering], c)
	}
	return func(yield func(*candidate) bool) {
		for range candidates {
			var heads []*candidate
			for _, o := range r.supply.Listed {
				if o != o.Alike[0] {
					continue
				}
				if set := list.Keep(o.Alike, func(o *supply.Offering) bool { return len(queues[o]) > 0 }); len(set) > 0 {
					heads = append(heads, queues[r.largest(set, queues)][0])
				}
			}
			next := slices.MinFunc(heads, func(a, b *candidate) int {
				return cmp.Or(supply.LessPreferred(a.offering, b.offering), list.TrueFirst(len(a.pods) == 0, len(b.pods) == 0),
					cmp.Compare(r.savingForRoom(b), r.savingForRoom(a)), cmp.Compare(b.offering.Price, a.offering.Price), r.cheaperToLose(a, b))
			})
			queues[next.offering] = queues[next.offering][1:]
			if !yield(next) {
				return
			}
		}
	}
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
func (r removalOrder) largest(set []*supply.Offering, queues map[*supply.Offering][]*candidate) *supply.Offering {
	worst := slices.MinFunc(set, supply.LessPreferred)
	inTier := func(o *supply.Offering) bool { return supply.LessPreferred(o, worst) == 0 }
	smaller := supply.SmallerFirst(list.Keep(worst.Alike, inTier))
	return slices.MinFunc(list.Keep(set, inTier), func(a, b *supply.Offering) int {
		return cmp.Or(smaller(b, a), r.cheaperToLose(queues[a][0], queues[b][0]))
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
