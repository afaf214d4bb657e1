// Package supply is the stage of a plan that answers what can be bought: at what price, in which tier, and within which limits.
package supply

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Supply is the terms on which nodes can be had in one plan.
type Supply struct {
	Preferences
	Balancing
	// Offerings are in the order of their groups, and Listed has each group's at the list price.
	Offerings, Listed []*Offering
	// Stop is why nothing may be bought now, if that is so.
	Stop *events.Reason
	// Floors are the cluster's lower bounds.
	Floors   []*Floor
	Quotas   []events.QuotaStatus
	Warnings []events.Reason

	cluster *state.Cluster
	byGroup map[*inventory.Group]*Offering
	limits  []clusterLimit
	byLabel selector.Labelled[*Offering]
}

// Of returns a group's offering at the list price.
func (s *Supply) Of(g *inventory.Group) *Offering { return s.byGroup[g] }

// Next returns the offering under which each group's next node would come.
func (s *Supply) Next() []*Offering {
	next := make([]*Offering, len(s.Listed))
	for i, o := range s.Listed {
		next[i] = o.Next()
	}
	return next
}

// Survey lists what an inventory's groups offer.
func Survey(c *state.Cluster, inv *inventory.Inventory) *Supply {
	s := &Supply{cluster: c, Stop: whyNothing(c, inv), byGroup: make(map[*inventory.Group]*Offering, len(inv.Groups))}
	s.Preferences, s.Balancing = Preferences{classesIn(c), &c.Settings, plainestOf(inv.Groups)}, Balancing{c.Settings.Balancing}
	s.limits = clusterLimits(c.Settings.Limits, inv)
	quotas, statuses := quotaLimits(c, inv)
	s.limits, s.Quotas = append(s.limits, quotas...), statuses
	for _, l := range s.limits {
		if l.floor != nil {
			s.Floors = append(s.Floors, l.floor)
		}
	}
	var all, sized []*terms
	for _, g := range inv.Groups {
		t := &terms{Group: g, barred: whyBarred(g, c.Settings.Nodes)}
		if g.Template != nil {
			t.Limits, sized = limitsOf(g, c.Settings.Up.MaxNodes, s.limits), append(sized, t)
		}
		all = append(all, t)
	}
	s.Warnings = slices.Concat(setPrices(c, sized), setPriorities(c, all))
	for _, t := range sized {
		s.matchClass(t)
		t.noteSpecial(s.cluster)
	}
	shareCommitments(c, inv.Nodes, sized)
	s.offer(all)
	return s
}

// OfferNew adds the offerings of groups that do not exist yet. They take their models' places among the priority expander's tiers.
func (s *Supply) OfferNew(inv *inventory.Inventory, added []*inventory.Group) {
	var all []*terms
	for _, g := range added {
		inv.Add(g)
		t := &terms{
			Group: g, Price: *g.PriceMicros, Priority: s.byGroup[inv.Group(g.Creation.Model)].Priority,
			Limits: limitsOf(g, s.cluster.Settings.Up.MaxNodes, s.limits),
		}
		s.matchClass(t)
		t.noteSpecial(s.cluster)
		all = append(all, t)
	}
	s.offer(all)
}

// offer adds the offerings of groups whose terms are known.
func (s *Supply) offer(all []*terms) {
	for _, t := range all {
		t.makeOfferings()
		listed := t.offerings[len(t.offerings)-1]
		s.Offerings, s.Listed, s.byGroup[t.Group] = append(s.Offerings, t.offerings...), append(s.Listed, listed), listed
	}
	type kind struct {
		set      *inventory.Group
		capacity Capacity
	}
	alike := map[kind][]*Offering{}
	for _, o := range s.Offerings {
		key := kind{o.Similar[0], o.Capacity}
		alike[key] = append(alike[key], o)
	}
	for i, o := range s.Offerings {
		o.Alike, o.index = alike[kind{o.Similar[0], o.Capacity}], i
	}
	s.byLabel = selector.NewLabelled(s.Offerings, (*Offering).nodeLabels)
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
		return new(reason.Because(reason.Unhealthy, "too many of its nodes are unready: %d of %d", health.Unready, health.Total))
	}
	return nil
}

// AtSomeLimit says whether a limit stops an offering that could otherwise be bought.
func (s *Supply) AtSomeLimit() bool {
	return slices.ContainsFunc(s.Listed, func(o *Offering) bool { return o.barred == nil && !o.Next().Open() })
}
