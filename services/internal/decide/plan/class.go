package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
)

const (
	defaultClass = "default"
	// noTier ranks the groups that match no rule of their class.
	noTier = 1 << 20
)

var (
	classLabels          = []string{"cloud.google.com/compute-class", "evenkeel.dev/compute-class"}
	namespaceClassLabels = []string{"cloud.google.com/default-compute-class", "cloud.google.com/default-compute-class-non-daemonset"}
)

// match is a rule that a group meets.
type match struct {
	*events.ClassRule
	index int
	// reservations are those that the rule lets the group use.
	reservations []*quota
}

// standing is the rule under which a group's next node would be bought.
type standing struct {
	tier           int
	locationPolicy string
	reservation    *quota
}

// rank orders groups for a pod; lower is better.
type rank struct {
	short          bool
	tier, priority int
	// avoided says that the group has a PreferNoSchedule taint which the pod does not tolerate.
	avoided bool
}

func (a rank) compare(b rank) int {
	return cmp.Or(before(b.short, a.short), a.tier-b.tier, a.priority-b.priority, before(b.avoided, a.avoided))
}

// matchClasses gives each group its class and the rules that it meets.
func (p *planner) matchClasses() {
	p.classes = map[string]*events.ComputeClass{}
	// Where both API groups have a class of one name, ours sorts last and wins.
	for _, object := range slices.Sorted(maps.Keys(p.ComputeClasses)) {
		p.classes[p.ComputeClasses[object].Name] = p.ComputeClasses[object]
	}
	reservations := p.openReservations()
	for _, g := range keep(p.groups, func(g *group) bool { return g.template != nil }) {
		if p.reservationFault(g) == "" {
			g.reservation = reservations[g.Reservation]
		}
		name := defaultClass
		for _, key := range classLabels {
			name = cmp.Or(g.template.Labels[key], name)
		}
		if g.class = p.classes[name]; g.class != nil {
			p.matchRules(g, reservations)
		}
		g.occupyReservations()
	}
}

func (p *planner) matchRules(g *group, reservations map[string]*quota) {
	for i := range g.class.Rules {
		m := match{ClassRule: &g.class.Rules[i], index: i}
		for _, name := range p.reservationsFor(g, m.ClassRule) {
			m.reservations = append(m.reservations, reservations[name])
		}
		if g.meets(m.ClassRule) && (len(m.reservations) > 0 || !m.needsReservation()) {
			g.rules = append(g.rules, m)
		}
	}
	slices.SortStableFunc(g.rules, func(a, b match) int { return a.Tier - b.Tier })
}

func (m match) needsReservation() bool {
	return m.ReservationAffinity == "Specific" || m.ReservationAffinity == "AnyThenFail"
}

func (g *group) meets(r *events.ClassRule) bool {
	labels, capacity := g.template.Labels, g.template.Capacity
	is := func(want, got string) bool { return want == "" || strings.EqualFold(want, got) }
	among := func(list []string, got string) bool { return len(list) == 0 || slices.Contains(list, got) }
	_, gpus := groups.GPUs(capacity)
	// A node reports a few percent less memory than its machine type has.
	memory := cmp.Or(g.Capacity["memory"], capacity["memory"]+capacity["memory"]/20)
	return is(r.MachineFamily, groups.Family(labels)) && is(r.MachineType, groups.MachineType(labels)) && is(r.GPUType, groups.GPUType(labels)) &&
		(r.Spot == nil || *r.Spot == groups.Spot(labels)) && (r.GPUCount == 0 || r.GPUCount == gpus) &&
		capacity["cpu"]/1000 >= r.MinCores && memory>>30 >= r.MinMemoryGiB &&
		(among(r.NodePools, g.Name) || among(r.NodePools, labels["cloud.google.com/gke-nodepool"])) && among(r.Zones, g.zone) &&
		(r.ReservationAffinity != "None" || g.Reservation == "")
}

// standing walks the group's rules, past those whose reservations are used up.
func (g *group) standing() standing {
	s := standing{tier: noTier}
	if g.reservation != nil && g.reservation.left > 0 {
		s.reservation = g.reservation
	}
	for _, m := range g.rules {
		open := slices.IndexFunc(m.reservations, func(q *quota) bool { return q.left > 0 })
		if open >= 0 {
			s.reservation = m.reservations[open]
		}
		if open >= 0 || !m.needsReservation() {
			s.tier, s.locationPolicy = m.Tier, m.LocationPolicy
			break
		}
	}
	return s
}

// heldTier is the tier of the nodes that the group has.
func (g *group) heldTier() int {
	switch {
	case len(g.rules) == 0:
		return noTier
	case len(g.rules[0].reservations) > 0 && g.unreserved > 0:
		return g.standing().tier
	}
	return g.rules[0].Tier
}

// classOf returns the class that a pod names, or else the default of its namespace or cluster, or nil.
func (p *planner) classOf(shape *events.Shape) *events.ComputeClass {
	if len(p.classes) == 0 {
		return nil
	}
	for _, key := range classLabels {
		if name := shape.NodeSelector[key]; name != "" {
			return p.classes[name]
		}
		for _, term := range shape.NodeAffinity {
			for _, r := range term.Labels {
				if r.Key == key && r.Operator == "In" && len(r.Values) > 0 {
					return p.classes[r.Values[0]]
				}
			}
		}
	}
	if namespace := p.Namespaces[shape.Namespace]; namespace != nil {
		for _, key := range namespaceClassLabels {
			if name := namespace.Labels[key]; name != "" {
				return p.classes[name]
			}
		}
	}
	return p.classes[defaultClass]
}

// rank returns a group's rank for a class, which may be nil, or false if the class forbids the group.
func (p *planner) rank(class *events.ComputeClass, g *group) (r rank, allowed bool) {
	if r.short = g.short; p.ranksByPriority {
		r.priority = g.priority
	}
	switch {
	case class == nil:
		return r, true
	case class != g.class:
		r.tier = noTier
		return r, true
	}
	r.tier = g.standing().tier
	return r, r.tier != noTier || class.ScaleUpAnyway || len(class.Rules) == 0
}

// rankFor is rank for one pod.
func (p *planner) rankFor(shape *events.Shape, g *group) (r rank, allowed bool) {
	r, allowed = p.rank(p.classOf(shape), g)
	r.avoided = g.template != nil && selector.Avoided(g.template.Taints, shape.Tolerations)
	return r, allowed
}

func (p *planner) reportClasses() {
	for _, name := range slices.Sorted(maps.Keys(p.classes)) {
		class := p.classes[name]
		status := events.ClassStatus{Object: class.Object}
		members := keep(p.groups, func(g *group) bool { return g.class == class && (len(g.rules) > 0 || class.ScaleUpAnyway) })
		for i := range class.Rules {
			matches := func(g *group) bool { return slices.ContainsFunc(g.rules, func(m match) bool { return m.index == i }) }
			if !slices.ContainsFunc(members, matches) {
				status.IdleRules = append(status.IdleRules, i)
				p.warn(reason.Because(reason.NotInClass, "spec.priorities[%d] of ComputeClass %s matches no node group", i, name))
			}
		}
		if status.SpotOnly = onlySpot(members); status.SpotOnly {
			p.warn(reason.Because(reason.SpotOnly, "ComputeClass %s has only spot groups, so a stock-out (%s) strands its pods: add a last priority with spot: false, and a group for it", name, outOfResources))
		}
		p.plan.Classes = append(p.plan.Classes, status)
	}
}

func (g *group) spot() bool { return g.template != nil && groups.Spot(g.template.Labels) }

func onlySpot(all []*group) bool {
	return len(all) > 0 && !slices.ContainsFunc(all, func(g *group) bool { return !g.spot() })
}
