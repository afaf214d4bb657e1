package disrupt

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// migrate moves the pods of the worst tier to a better one that can grow.
func migrate(r replacer, movable []*candidate) error {
	misplaced := list.Keep(movable, func(c *candidate) bool {
		class := c.offering.Class
		better := func(o *supply.Offering) bool { return improvesOn(o, c.offering) }
		return class != nil && class.ActiveMigration && slices.ContainsFunc(r.Supply.Offerings, better)
	})
	slices.SortStableFunc(misplaced, func(a, b *candidate) int { return supply.LessPreferred(a.offering, b.offering) })
	var best *replacement
	for _, c := range list.First(misplaced, mostTrials/4) {
		if err := r.checkInterrupted(); err != nil {
			return err
		}
		old, from := []*candidate{c}, c.offering
		if best != nil {
			if first := best.old[0].offering; supply.LessPreferred(from, first) != 0 || from.Class != first.Class {
				break
			}
			old = append(slices.Clone(best.old), c)
		}
		betterNodes := list.Keep(r.destinations, func(n *inventory.Node) bool {
			o := r.Supply.Of(n.Group)
			return o != nil && o.Class == from.Class && o.HeldTier < from.HeldTier
		})
		tried := r.try(old, betterNodes, func(o *supply.Offering) bool { return improvesOn(o, from) })
		best = cmp.Or(r.secured(tried, func(*replacement) bool { return true }), best)
	}
	if best != nil {
		r.start(best, reason.Because(reason.Migration, "ComputeClass %s moves %s from %s to a more preferred tier",
			best.old[0].offering.Class.Name, reason.Count(best.evictions, "pod"), reason.Count(len(best.old), "node")))
	}
	return nil
}

func improvesOn(o, from *supply.Offering) bool {
	return o.Class == from.Class && !o.OutOfStock && o.Open() && o.Tier < from.HeldTier
}
