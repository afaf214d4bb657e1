package plan

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/pack"
)

const anyLocation = "ANY"

// dealing is a packing made real: nodes of particular groups, with room booked on them.
type dealing struct {
	mark     fit.Trial
	nodes    []*node
	bookings []booking
}

// deal gives each bin to one group of its offer.
func (r *round) deal(patterns []pack.Pattern) dealing {
	// Bins whose pods are tied to some groups go first, so that the others can level what they leave.
	ties := func(p pack.Pattern) (tied int64) {
		for _, h := range p.Holds {
			l := r.items[h.Item].lots[0]
			if slices.ContainsFunc(r.offers[p.Bin].members, func(g *group) bool { return !l.mayUse(g) }) {
				tied += l.weight * int64(h.Count)
			}
		}
		return tied
	}
	slices.SortStableFunc(patterns, func(a, b pack.Pattern) int { return cmp.Compare(ties(b), ties(a)) })
	dealt := dealing{mark: r.world.Try()}
	kinds, wasAhead := map[*group]peerage{}, map[*group]bool{}
	for _, o := range r.offers {
		for _, g := range o.members {
			kinds[g], wasAhead[g] = r.peerage(g), r.ahead(g)
		}
	}
	for _, pattern := range patterns {
		o := r.offers[pattern.Bin]
		for range pattern.Times {
			// A group whose reservation or commitment has run out is a new offer, for the next round.
			// So is one that has pulled ahead.
			open := keep(o.members, func(g *group) bool {
				return r.cannotGrow(g) == nil && r.peerage(g) == kinds[g] && (wasAhead[g] || !r.ahead(g))
			})
			g := r.pick(o, open, pattern.Holds)
			if g == nil {
				break
			}
			n := r.try(g)
			dealt.nodes = append(dealt.nodes, n)
			r.share(g, pattern.Holds, func(l *lot, count int) {
				l.count -= count
				dealt.bookings = append(dealt.bookings, booking{n, l.demand, count})
			})
		}
	}
	return dealt
}

// share calls take with the pods of a bin that may go to a group.
func (r *round) share(g *group, holds []pack.Holding, take func(*lot, int)) {
	for _, h := range holds {
		for _, l := range r.items[h.Item].lots {
			if count := min(h.Count, l.count); count > 0 && l.mayUse(g) {
				h.Count -= count
				take(l, count)
			}
		}
	}
}

// pick chooses the group for a bin by the location policy, among those that can take much of it.
func (r *round) pick(o *offer, open []*group, holds []pack.Holding) *group {
	takes := map[*group]int64{}
	var most int64
	for _, g := range open {
		r.share(g, holds, func(l *lot, count int) { takes[g] += l.weight * int64(count) })
		most = max(most, takes[g])
	}
	if most == 0 {
		return nil
	}
	// The pods that must go elsewhere will find the room that others leave there.
	open = keep(open, func(g *group) bool { return 2*takes[g] >= most })
	smaller := level(o.peers)
	return slices.MinFunc(open, func(a, b *group) int {
		if o.policy == anyLocation {
			return cmp.Or(cmp.Compare(b.lastObtained(), a.lastObtained()), len(b.trial)-len(a.trial), smaller(a, b))
		}
		return cmp.Or(smaller(a, b), cmp.Compare(takes[b], takes[a]), cmp.Compare(a.cost, b.cost))
	})
}

// ahead says that a group has grown two nodes beyond a peer while earlier orders are still being filled.
func (p *planner) ahead(g *group) bool {
	return len(p.memory.ScaleUps) > 0 && p.peerage(g).policy != anyLocation && slices.ContainsFunc(g.set, func(peer *group) bool {
		return g.size() >= peer.size()+2 && p.cannotGrow(peer) == nil && p.peerage(peer) == p.peerage(g) && p.priceAlike(g, peer)
	})
}

// lastObtained is when the cloud last gave the group a node.
func (g *group) lastObtained() (last events.Time) {
	for _, n := range g.nodes {
		last = max(last, n.member.Created)
	}
	return last
}
