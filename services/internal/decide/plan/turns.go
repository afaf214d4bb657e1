package plan

import (
	"cmp"
	"iter"
	"slices"
)

// inTurn yields candidates in the order that they should go. That depends on
// the sizes of their groups, which the caller changes between turns.
func (s *shrinking) inTurn(candidates []*candidate) iter.Seq[*candidate] {
	slices.SortStableFunc(candidates, s.cheaperToLose)
	queues := map[*group][]*candidate{}
	for _, c := range candidates {
		queues[c.group] = append(queues[c.group], c)
	}
	return func(yield func(*candidate) bool) {
		for range candidates {
			var heads []*candidate
			for _, g := range s.groups {
				if g == g.set[0] {
					if largest := s.largest(keep(g.set, func(g *group) bool { return len(queues[g]) > 0 }), queues); largest != nil {
						heads = append(heads, queues[largest][0])
					}
				}
			}
			next := slices.MinFunc(heads, func(a, b *candidate) int {
				return cmp.Or(s.lessPreferred(a.group, b.group), before(len(a.pods) == 0, len(b.pods) == 0), cmp.Compare(b.group.cost, a.group.cost), s.cheaperToLose(a, b))
			})
			queues[next.group] = queues[next.group][1:]
			if !yield(next) {
				return
			}
		}
	}
}

// largest returns the group of a similar set that should shrink first.
func (s *shrinking) largest(set []*group, queues map[*group][]*candidate) *group {
	if len(set) == 0 {
		return nil
	}
	worst := slices.MinFunc(set, s.lessPreferred)
	inTier := func(g *group) bool { return s.lessPreferred(g, worst) == 0 }
	smaller := level(keep(worst.set, inTier))
	return slices.MinFunc(keep(set, inTier), func(a, b *group) int {
		return cmp.Or(smaller(b, a), s.cheaperToLose(queues[a][0], queues[b][0]))
	})
}

// lessPreferred puts first the capacity that is in no class, then the worst tier, and prepaid capacity last.
func (p *planner) lessPreferred(a, b *group) int {
	return cmp.Or(before(a.class == nil, b.class == nil), b.heldTier()-a.heldTier(), b.priority-a.priority, before(!a.prepaid(), !b.prepaid()))
}

// cheaperToLose orders nodes by how little their removal disturbs. A running
// timer counts, so that the choice does not change from plan to plan.
func (s *shrinking) cheaperToLose(a, b *candidate) int {
	since := func(c *candidate) int64 { return int64(cmp.Or(s.memory.Unneeded[c.Name], s.now+1)) }
	return cmp.Or(
		before(!a.ready(), !b.ready()), before(len(a.pods) == 0, len(b.pods) == 0), before(!a.disruptions.exceeds(), !b.disruptions.exceeds()),
		cmp.Compare(since(a), since(b)), a.usage.share-b.usage.share)
}
