// Package supply is the stage of a plan that answers what can be bought: at what price, in which tier, and within which limits.
package supply

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Supply is the terms on which nodes can be had in one plan.
type Supply struct {
	// Offerings are in the order of their groups.
	Offerings []*Offering
	// Stop is why nothing may be bought now, if that is so.
	Stop *events.Reason
	// Floors are the cluster's lower bounds.
	Floors   []*Floor
	Warnings []events.Reason

	cluster *state.Cluster
	byGroup map[*inventory.Group]*Offering
	classes map[string]*events.ComputeClass // by name
}

// Of returns the offering of a group's nodes.
func (s *Supply) Of(g *inventory.Group) *Offering { return s.byGroup[g] }

// Survey lists what an inventory's groups offer.
func Survey(c *state.Cluster, inv *inventory.Inventory) *Supply {
	s := &Supply{cluster: c, Stop: whyNothing(c, inv), byGroup: make(map[*inventory.Group]*Offering, len(inv.Groups))}
	limits := clusterLimits(c.Settings.Limits, inv)
	for _, g := range inv.Groups {
		o := &Offering{Group: g, barred: whyBarred(g, c.Settings.Nodes)}
		if g.Template != nil {
			o.limits = limitsOf(g, c.Settings.Up.MaxNodes, limits)
		}
		s.Offerings, s.byGroup[g] = append(s.Offerings, o), o
	}
	for _, o := range s.Offerings {
		for _, g := range o.Similar {
			o.Alike = append(o.Alike, s.byGroup[g])
		}
	}
	for _, l := range limits {
		if l.floor != nil {
			s.Floors = append(s.Floors, l.floor)
		}
	}
	sized := list.Keep(s.Offerings, func(o *Offering) bool { return o.Template != nil })
	s.Warnings = slices.Concat(setPrices(sized), setPriorities(c, s.Offerings))
	s.classes = matchClasses(c, sized)
	shareCommitments(c, inv.Nodes, sized)
	return s
}

func whyNothing(c *state.Cluster, inv *inventory.Inventory) *events.Reason {
	switch {
	case c.Pause.ScaleUp:
		return new(reason.Because(reason.Paused, "scale-up is paused in ConfigMap %s/evenkeel", c.Settings.Namespace))
	case !c.Settings.Up.FromZero && !slices.ContainsFunc(inv.Nodes, (*inventory.Node).Ready):
		return new(reason.Because(reason.Unhealthy, "the cluster has no ready node, and --scale-up-from-zero is off"))
	case len(inv.Groups) == 0:
		return new(reason.Because(reason.NoGroups, "no node group was found; a group needs a maximum size above 0"))
	}
	return nil
}

// whyBarred returns why a group cannot grow at any point of this plan.
func whyBarred(g *inventory.Group, rules settings.Nodes) *events.Reason {
	health := inventory.HealthOf(g.Nodes)
	switch {
	case g.Paused != "":
		return new(reason.Because(reason.GroupPaused, "the group is paused: %s", g.Paused))
	case g.Ungrowable != nil:
		return g.Ungrowable
	case g.Template == nil:
		return new(reason.Because(reason.NoTemplate, "the size of its nodes is unknown"))
	case g.Backoff != nil:
		return &events.Reason{Code: reason.BackedOff, Message: "the group is backed off: " + g.Backoff.Message, Until: g.Backoff.Until}
	case health.Unhealthy(rules):
		return new(reason.Because(reason.Unhealthy, "%d of its %d nodes are unready", health.Unready, health.Total))
	}
	return nil
}

// AtSomeLimit says whether a limit stops an offering that could otherwise be bought.
func (s *Supply) AtSomeLimit() bool {
	return slices.ContainsFunc(s.Offerings, func(o *Offering) bool { return o.barred == nil && !o.Open() })
}
