package plan

import (
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

// migrate moves the pods of the worst tier to a better one that can grow.
func (s *shrinking) migrate(movable []*candidate) bool {
	stranded := keep(movable, func(c *candidate) bool {
		class := c.group.class
		return class != nil && class.ActiveMigration && slices.ContainsFunc(s.groups, func(g *group) bool { return s.improvesOn(g, c.group) })
	})
	slices.SortStableFunc(stranded, func(a, b *candidate) int { return s.lessPreferred(a.group, b.group) })
	var best *swap
	for _, c := range first(stranded, swapTrials/4) {
		old := []*candidate{c}
		if best != nil {
			if s.lessPreferred(c.group, best.old[0].group) != 0 || c.group.class != best.old[0].group.class {
				break
			}
			old = append(slices.Clone(best.old), c)
		}
		from := c.group
		better := keep(s.destinations, func(n *node) bool {
			return n.group != nil && n.group.class == from.class && n.group.heldTier() < from.heldTier()
		})
		w := s.trySwap(old, better, func(g *group) bool { return s.improvesOn(g, from) })
		if w != nil && s.secure(w, func(*swap) bool { return true }) {
			best = w
		}
	}
	if best != nil {
		s.beginSwap(best, reason.Because(reason.Migration, "ComputeClass %s moves %s from %s to a more preferred tier",
			best.old[0].group.class.Name, plural(best.evictions, "pod"), plural(len(best.old), "node")))
	}
	return best != nil
}

func (s *shrinking) improvesOn(g, from *group) bool {
	return g.class == from.class && !g.short && s.cannotGrow(g) == nil && g.standing().tier < from.heldTier()
}
