package disrupt

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// migration moves pods back to a better tier.
type migration struct{ replacer }

// find moves the pods of some nodes of the worst tier that a better one can take.
func (m migration) find() error {
	m.offerBetterTypes()
	misplaced := m.misplaced()
	slices.SortStableFunc(misplaced, func(a, b *candidate) int { return supply.LessPreferred(a.offering, b.offering) })
	var best *replacement
	for _, c := range m.inTurn(misplaced) {
		if err := m.checkInterrupted(); err != nil {
			return err
		}
		old, from := []*candidate{c}, c.offering
		if best != nil {
			if first := best.old[0].offering; supply.LessPreferred(from, first) != 0 || from.Class != first.Class || m.probes(best) {
				break
			}
			old = append(slices.Clone(best.old), c)
		}
		betterNodes := list.Keep(m.staying, func(n *inventory.Node) bool {
			o := m.Supply.Of(n.Group)
			return o != nil && m.outranks(o, o.HeldTier, from)
		})
		tried := m.try(old, betterNodes, func(o *supply.Offering) bool { return m.improvesOn(o, from) }, anyCost)
		best = cmp.Or(m.secured(tried, func(p *replacement) bool { return len(p.old) == 1 || !m.probes(p) }), best)
	}
	if best != nil {
		m.start(best, m.why(best))
	}
	return nil
}

// offerBetterTypes adds groups of a class's better tiers. It waits while one of those is short, or each shortage would create many.
func (m migration) offerBetterTypes() {
	outranked := map[*supply.Offering]bool{}
	for _, from := range m.Supply.Listed {
		short := func(o *supply.Offering) bool {
			return m.outranks(o, o.Tier, from) && (o.OutOfStock || o.Backoff != nil || m.Inventory.InterruptedLately(o.Group))
		}
		outranked[from] = len(from.Nodes) > 0 && from.Class != nil && m.migrates(from) && !slices.ContainsFunc(m.Supply.Offerings, short) &&
			slices.ContainsFunc(from.Class.Rules, func(r events.ClassRule) bool { return r.Tier < from.HeldTier })
	}
	if len(m.State.MachineTypes) == 0 || !slices.ContainsFunc(m.Supply.Listed, func(o *supply.Offering) bool { return outranked[o] }) {
		return
	}
	offerTypesFor(m.Cluster, list.Keep(m.worthMoving(), func(c *candidate) bool {
		return outranked[c.offering] && m.settled(c) && len(m.budgets.Blockers(m.cause, c.Node)) == 0
	}))
}

func (m migration) why(p *replacement) events.Reason {
	by := "the priority expander"
	if class := p.old[0].offering.Class; class != nil {
		by = "ComputeClass " + class.Name
	}
	why := reason.Because(reason.Migration, "%s moves %s from %s to a more preferred tier",
		by, reason.Count(p.evictions, "pod"), reason.Count(len(p.old), "node"))
	if m.probes(p) {
		why.Message += ", to test whether that tier has machines again"
	}
	return why
}

// misplaced returns the nodes whose pods could all run on a better tier now.
func (m migration) misplaced() []*candidate {
	// The new nodes of a class's last migration may have room to spare, or may not come.
	underway := map[*events.ComputeClass]bool{}
	for _, n := range list.Keep(m.replacing, func(n *inventory.Node) bool { return n.Replacing() && n.Disruption.Cause == m.cause }) {
		underway[m.Supply.Of(n.Group).Class] = true
	}
	better := map[*supply.Offering][]*supply.Offering{}
	for _, from := range m.Supply.Listed {
		if len(from.Nodes) > 0 && m.migrates(from) && !underway[from.Class] {
			better[from] = list.Keep(m.Supply.Offerings, func(o *supply.Offering) bool { return m.improvesOn(o, from) })
		}
	}
	if !slices.ContainsFunc(m.Supply.Listed, func(from *supply.Offering) bool { return len(better[from]) > 0 }) || m.mostNodes() < 1 {
		return nil
	}
	movable := list.Keep(m.worthMoving(), func(c *candidate) bool {
		// Pending pods come first, and the next best tier would be only a stop on the way.
		awaited := slices.ContainsFunc(better[c.offering], func(o *supply.Offering) bool { return m.growing[o.Group] })
		return len(better[c.offering]) > 0 && !awaited && m.settled(c) && m.withinBudget(c)
	})
	if len(movable) == 0 {
		return nil
	}
	defer m.Try().Undo()
	probes := m.Probe((*supply.Offering).Open)
	return list.Keep(movable, func(c *candidate) bool {
		return !slices.ContainsFunc(c.pods, func(pod *state.Pod) bool {
			class := m.World.Class(pod)
			return !slices.ContainsFunc(better[c.offering], func(o *supply.Offering) bool { return class.Accepts(probes[o].Node) })
		})
	})
}

// migrates says whether the pods of a group's nodes are to be moved. Unless their class asks for it, none leave prepaid capacity.
func (m migration) migrates(from *supply.Offering) bool {
	if class := from.Class; class != nil && (class.ActiveMigration || class.NoMigration) {
		return class.ActiveMigration
	}
	return m.State.Settings.Replace.Migrate && !from.PaidFor
}

func (m migration) improvesOn(o, from *supply.Offering) bool {
	return m.outranks(o, o.Tier, from) && !o.OutOfStock && o.Open() && !m.Inventory.InterruptedLately(o.Group) &&
		(!m.unproven(o.Group) || !slices.ContainsFunc(o.Nodes, func(n *inventory.Node) bool { return !n.Ready() }))
}

// outranks goes by the class, and then by the priority expander if that leads the chain.
func (m migration) outranks(o *supply.Offering, tier int, from *supply.Offering) bool {
	byPriority := m.State.Settings.Up.Expanders[0] == settings.Priority && o.Priority < from.Priority
	return o.Class == from.Class && (tier < from.HeldTier || tier == from.HeldTier && byPriority)
}

// probes says that a migration buys from a group that may still be out of stock. It then moves one node only.
func (m migration) probes(p *replacement) bool {
	return slices.ContainsFunc(p.bought, func(bought placement.Purchase) bool { return m.unproven(bought.Offering.Group) })
}

// unproven says that a group has failed to grow, and has brought no node up since.
func (m migration) unproven(g *inventory.Group) bool {
	return slices.ContainsFunc(m.Inventory.Memory.Backoffs, func(b state.Backoff) bool {
		provesStock := func(n *inventory.Node) bool { return n.Ready() && n.Member.Created >= b.Until }
		return b.NodeGroup == g.ID && !slices.ContainsFunc(g.Nodes, provesStock)
	})
}
