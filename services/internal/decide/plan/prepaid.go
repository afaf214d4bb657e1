package plan

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

func (p *planner) openReservations() map[string]*quota {
	all := map[string]*quota{}
	for name, r := range p.Reservations {
		all[name] = &quota{int64(r.Count), reason.Because(reason.Reservation, "reservation %s holds %s for it", name, plural(r.Count, "machine"))}
	}
	return all
}

func (g *group) suits(r *events.Reservation) bool {
	return !g.spot() && strings.EqualFold(r.MachineType, groups.MachineType(g.template.Labels)) && (r.Zone == "" || r.Zone == g.zone)
}

// reservationFault says why a group cannot use the reservation that it targets.
func (p *planner) reservationFault(g *group) string {
	switch r := p.Reservations[g.Reservation]; {
	case r == nil:
		return "is not declared"
	case !g.suits(r):
		return "is for on-demand " + r.MachineType + " in zone " + r.Zone
	}
	return ""
}

// reservationsFor returns the reservations that a rule targets and a group can use.
func (p *planner) reservationsFor(g *group, rule *events.ClassRule) []string {
	var names []string
	switch rule.ReservationAffinity {
	case "Specific":
		names = rule.Reservations
	case "AnyBestEffort", "AnyThenFail":
		names = slices.Sorted(maps.Keys(p.Reservations))
	}
	return keep(names, func(name string) bool {
		r := p.Reservations[name]
		return r != nil && g.suits(r) && (g.Reservation == "" || g.Reservation == name)
	})
}

// occupyReservations charges the nodes that a group has, or is getting, to its reservations.
func (g *group) occupyReservations() {
	var reservations []*quota
	if g.reservation != nil {
		reservations = append(reservations, g.reservation)
	}
	for _, m := range g.rules {
		reservations = append(reservations, m.reservations...)
	}
	g.unreserved = g.from
	for _, q := range reservations {
		taken := min(int64(g.unreserved), q.left)
		q.left -= taken
		g.unreserved -= int(taken)
	}
}

// shareCommitments gives each group what is left of the commitments that cover it.
// Those of one family and region add up, and any on-demand node of the family uses them.
func (p *planner) shareCommitments() {
	var pools []events.Commitment
	for _, name := range slices.Sorted(maps.Keys(p.Commitments)) {
		c := *p.Commitments[name]
		at := slices.IndexFunc(pools, func(o events.Commitment) bool { return o.MachineFamily == c.MachineFamily && o.Region == c.Region })
		if at < 0 {
			pools = append(pools, c)
			continue
		}
		pool := &pools[at]
		pool.Name, pool.Cores, pool.MemoryGiB = pool.Name+" and "+c.Name, pool.Cores+c.Cores, pool.MemoryGiB+c.MemoryGiB
	}
	for _, pool := range pools {
		p.shareCommitment(pool)
	}
}

func (p *planner) shareCommitment(c events.Commitment) {
	why := reason.Because(reason.Commitment, "commitment %s has paid for %d cores of family %s", c.Name, c.Cores, c.MachineFamily)
	cores, memory := &quota{c.Cores * 1000, why}, &quota{c.MemoryGiB * 1024, why}
	drawsOf := func(labels map[string]string, capacity events.Resources) []draw {
		region := labels[corev1.LabelTopologyRegion]
		if groups.Spot(labels) || !strings.EqualFold(groups.Family(labels), c.MachineFamily) || c.Region != "" && region != "" && region != c.Region {
			return nil
		}
		draws := []draw{{cores, millicores(labels, capacity)}}
		if c.MemoryGiB > 0 {
			draws = append(draws, draw{memory, mebibytes(labels, capacity)})
		}
		return draws
	}
	for _, n := range p.nodes {
		if !n.member.Virtual && n.member.Phase != groups.Leaving {
			spend(drawsOf(n.member.Labels, n.member.Capacity), 1)
		}
	}
	for _, g := range p.groups {
		if g.template == nil {
			continue
		}
		draws := drawsOf(g.template.Labels, g.template.Capacity)
		if spend(draws, int64(g.upcoming)); g.commitment == nil {
			g.commitment = draws
		}
	}
}

// committed says whether a commitment would cover the whole of the group's next node.
func (g *group) committed() bool { return g.commitment != nil && lacking(g.commitment) == nil }

// prepaid says whether removing one of the group's nodes would save nothing.
func (g *group) prepaid() bool {
	overdrawn := slices.ContainsFunc(g.commitment, func(d draw) bool { return d.left < 0 })
	return g.commitment != nil && !overdrawn || g.from > 0 && g.unreserved == 0
}
