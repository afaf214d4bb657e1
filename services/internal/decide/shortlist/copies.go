package shortlist

import (
	"fmt"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// obstacle is why a machine type gives a pod no group. A later one is nearer to success, and so says more.
type obstacle int

const (
	noType obstacle = iota
	noModel
	notOnSale
	refused
	badLabel
	atLimit
)

// copySearch finds the groups that could be created for some pods.
type copySearch struct {
	*catalogue
	demand *demand.Demand
	class  *events.ComputeClass
	// why words the nearest obstacle so far.
	nearest obstacle
	why     string
}

func newCopySearch(k *catalogue, d *demand.Demand) *copySearch {
	return &copySearch{
		catalogue: k, demand: d, class: k.Supply.ClassOf(d.Class.Shape), why: "the pod fits no machine type that is allowed and on sale",
	}
}

func (s *copySearch) note(met obstacle, why func() string) {
	if met > s.nearest {
		s.nearest, s.why = met, why()
	}
}

// bestCopies returns the copies of a model that take the pods, in the best tier of their class.
func (s *copySearch) bestCopies(m *model) (best []*candidate, bestTier int) {
	pod := s.demand.Class.Shape
	of, fault := extrasFor(pod, s.class, m)
	if fault != "" {
		s.note(badLabel, func() string { return fault })
		return nil, 0
	}
	for _, of.Machine = range s.types {
		if !s.allows(of.Machine) || !s.mayCopy(m, of.Machine) {
			continue
		}
		for _, of.Spot = range []bool{false, true} {
			if of.Spot && !s.Supply.AsksForSpot(pod) {
				continue
			}
			switch c, tier, takes := s.try(m, of); {
			case !takes:
			case len(best) == 0 || tier < bestTier:
				best, bestTier = []*candidate{c}, tier
			case tier == bestTier:
				best = append(best, c)
			}
		}
	}
	return best, bestTier
}

// allows keeps out the types that are too small, that the pod or the operator rules out,
// and that would surprise someone who has not asked for them.
func (s *copySearch) allows(machine *events.MachineType) bool {
	pod, flags, labels := s.demand.Class.Shape, s.State.Settings.Create, groups.TypeLabels(machine)
	if machine.Capacity["cpu"] < pod.Requests["cpu"] || machine.Capacity["memory"] < pod.Requests["memory"] {
		return false
	}
	for key, selected := range pod.NodeSelector {
		if value, has := labels[key]; has && value != selected {
			return false
		}
	}
	matches := func(pattern string) bool { return groups.TypeMatches(pattern, labels) }
	switch cores := machine.Capacity["cpu"] / 1000; {
	case len(flags.Allow) > 0 && !slices.ContainsFunc(flags.Allow, matches), slices.ContainsFunc(flags.Deny, matches):
		return false
	case cores < flags.Cores.Min || cores > flags.Cores.Max:
		return false
	case s.special[machine] == "":
		return !groups.HasAccelerator(pod.Requests)
	}
	return s.Supply.AsksForType(pod, machine, s.special[machine])
}

// mayCopy says that a model's image suits a type, and that the pods are known to run on it.
func (s *copySearch) mayCopy(m *model, machine *events.MachineType) bool {
	needed, accelerated := supply.PlatformOf(machine.Labels), s.special[machine] == supply.Accelerated
	if !s.Supply.AsksForPlatform(s.demand.Class.Shape, needed, machine, m.template().Labels) {
		return false
	}
	// Only a model with accelerators is known to have their drivers, and its taints are for their pods.
	withDrivers := accelerated && s.anyAccelerated
	if needed == m.platform() && withDrivers == m.accelerated() {
		return true
	}
	s.note(noModel, func() string {
		if withDrivers {
			return fmt.Sprintf("%s needs one of your groups with accelerators on %s to copy", machine.Name, needed)
		}
		return fmt.Sprintf("%s needs one of your groups on %s to copy", machine.Name, needed)
	})
	return false
}

// try returns a copy with its tier in the pods' class, if it takes them.
func (s *copySearch) try(m *model, of groups.Copy) (_ *candidate, tier int, takes bool) {
	c := s.candidate(m, of)
	if c == nil {
		s.note(notOnSale, func() string {
			return of.Machine.Name + " has a group already, is out of stock, or is not on sale where one of your groups can be copied"
		})
		return nil, 0, false
	}
	tier, takes = s.tierOf(c, m)
	return c, tier, takes
}

// tierOf says whether a candidate takes the pods in some zone, and in which tier of their class.
func (s *copySearch) tierOf(c *candidate, m *model) (tier int, takes bool) {
	zones := c.zones
	if !s.demand.Class.Picky() && s.class == nil && !s.hasQuotas() {
		zones = zones[:1]
	}
	for _, z := range zones {
		g := s.group(c, z)
		if !placement.HasRoomFor(g.Template, s.demand) {
			continue
		}
		if !accepts(s.demand, g.Template) {
			s.note(refused, func() string { return fmt.Sprintf("a copy of %s would not do: %s", m.groups[0].ID, s.refusal(g)) })
			continue
		}
		if limit := s.lacking(g); limit != nil {
			s.note(atLimit, func() string { return limit.Why.Message })
			continue
		}
		if s.class == nil {
			return 0, true
		}
		rule := s.Supply.RuleFor(s.class, g)
		if rule != nil && (!c.Spot || rule.Spot != nil || s.State.Settings.Create.Spot) {
			return rule.Tier, true
		}
		tier, takes = supply.NoTier, takes || !c.Spot && (s.class.ScaleUpAnyway || len(s.class.Rules) == 0)
	}
	return tier, takes
}

func (s *copySearch) refusal(g *inventory.Group) string {
	defer s.Try().Undo()
	why, _ := s.World.Why(s.demand.Class, s.AddNode(g).Node)
	return why.Message
}
