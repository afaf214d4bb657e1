package supply

import (
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"

	corev1 "k8s.io/api/core/v1"
)

// reservations holds what is left of each, by name.
type reservations struct {
	declared map[string]*events.Reservation
	left     map[string]*Limit
}

func newReservations(c *state.Cluster) reservations {
	all := reservations{c.Reservations, map[string]*Limit{}}
	for name, r := range c.Reservations {
		why := reason.Because(reason.Reservation, "reservation %s holds %s for it", name, reason.Count(r.Count, "machine"))
		all.left[name] = &Limit{Left: int64(r.Count), Why: why}
	}
	return all
}

func suits(g *inventory.Group, r *events.Reservation) bool {
	return !g.Spot() && strings.EqualFold(r.MachineType, groups.MachineType(g.Template.Labels)) && (r.Zone == "" || r.Zone == g.Zone)
}

// targetedBy returns the reservation that a group targets, or why it cannot use that.
func (all reservations) targetedBy(g *inventory.Group) (_ *Limit, fault string) {
	switch r := all.declared[g.Reservation]; {
	case r == nil:
		return nil, "is not declared"
	case !suits(g, r):
		return nil, "is for on-demand " + r.MachineType + " in zone " + r.Zone
	}
	return all.left[g.Reservation], ""
}

// usable returns the reservations that a rule targets and a group can use.
func (all reservations) usable(g *inventory.Group, rule *events.ClassRule) (limits []*Limit) {
	var names []string
	switch rule.ReservationAffinity {
	case "Specific":
		names = rule.Reservations
	case "AnyBestEffort", "AnyThenFail":
		names = slices.Sorted(maps.Keys(all.declared))
	}
	for _, name := range names {
		if r := all.declared[name]; r != nil && suits(g, r) && (g.Reservation == "" || g.Reservation == name) {
			limits = append(limits, all.left[name])
		}
	}
	return limits
}

// occupyReservations charges the nodes that a group has, or is getting, to its reservations.
func occupyReservations(o *terms) {
	var usable []*Limit
	if o.reservation != nil {
		usable = append(usable, o.reservation)
	}
	for _, m := range o.rules {
		usable = append(usable, m.reservations...)
	}
	o.unreserved = o.From
	for _, l := range usable {
		taken := min(int64(o.unreserved), l.Left)
		l.Left -= taken
		o.unreserved -= int(taken)
	}
}

// shareCommitments gives each offering what is left of the commitments that cover it.
// Those of one family and region add up, and any on-demand node of the family uses them.
func shareCommitments(cluster *state.Cluster, nodes []*inventory.Node, all []*terms) {
	var pools []events.Commitment
	for _, name := range slices.Sorted(maps.Keys(cluster.Commitments)) {
		c := *cluster.Commitments[name]
		at := slices.IndexFunc(pools, func(o events.Commitment) bool { return o.MachineFamily == c.MachineFamily && o.Region == c.Region })
		if at < 0 {
			pools = append(pools, c)
			continue
		}
		pool := &pools[at]
		pool.Name, pool.Cores, pool.MemoryGiB = pool.Name+" and "+c.Name, pool.Cores+c.Cores, pool.MemoryGiB+c.MemoryGiB
	}
	for _, pool := range pools {
		shareCommitment(pool, nodes, all)
	}
}

func shareCommitment(c events.Commitment, nodes []*inventory.Node, all []*terms) {
	why := reason.Because(reason.Commitment, "commitment %s has paid for %d cores of family %s", c.Name, c.Cores, c.MachineFamily)
	cores, memory := &Limit{Left: c.Cores * 1000, Why: why}, &Limit{Left: c.MemoryGiB * 1024, Why: why}
	drawsOf := func(labels map[string]string, capacity events.Resources) Draws {
		region := labels[corev1.LabelTopologyRegion]
		elsewhere := c.Region != "" && region != "" && region != c.Region
		if groups.Spot(labels) || !strings.EqualFold(groups.Family(labels), c.MachineFamily) || elsewhere {
			return nil
		}
		draws := Draws{{cores, millicores(labels, capacity)}}
		if c.MemoryGiB > 0 {
			draws = append(draws, Draw{memory, mebibytes(labels, capacity)})
		}
		return draws
	}
	for _, n := range nodes {
		if !n.Member.Virtual && n.Member.Phase != groups.Leaving {
			drawsOf(n.Member.Labels, n.Member.Capacity).Spend(1)
		}
	}
	for _, o := range all {
		draws := drawsOf(o.Template.Labels, o.Template.Capacity)
		draws.Spend(int64(o.Coming))
		if o.commitment == nil {
			o.commitment = draws
		}
	}
}
