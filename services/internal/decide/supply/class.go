package supply

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// DefaultClass is that of the pods and nodes which name none.
	DefaultClass = "default"
	// NoTier ranks the offerings that match no rule of their class.
	NoTier = 1 << 20
)

var (
	// ClassLabels name a class, on a node or in a pod's selector.
	ClassLabels          = []string{"cloud.google.com/compute-class", "evenkeel.dev/compute-class"}
	namespaceClassLabels = []string{"cloud.google.com/default-compute-class", "cloud.google.com/default-compute-class-non-daemonset"}
)

// match is a rule that a group meets.
type match struct {
	*events.ClassRule
	index int
	// reservations are those that the rule lets the group use.
	reservations []*Limit
}

func (m match) needsReservation() bool {
	return m.ReservationAffinity == "Specific" || m.ReservationAffinity == "AnyThenFail"
}

// Classes matches pods and groups with their ComputeClasses.
type Classes struct {
	byName       map[string]*events.ComputeClass
	namespaces   map[string]*events.Namespace
	reservations reservations
}

func classesIn(c *state.Cluster) Classes {
	byName := map[string]*events.ComputeClass{}
	// Where both API groups have a class of one name, ours sorts last and wins.
	for _, object := range slices.Sorted(maps.Keys(c.ComputeClasses)) {
		byName[c.ComputeClasses[object].Name] = c.ComputeClasses[object]
	}
	return Classes{byName, c.Namespaces, newReservations(c)}
}

// matchClass gives a group its class, the rules that it meets and its reservations.
func (c Classes) matchClass(t *terms) {
	t.reservation, t.unusable = c.reservations.targetedBy(t.Group)
	t.Class = c.classOfNodes(t.Template.Labels)
	if t.Class != nil {
		t.rules = matchingRules(t.Class, t.Group, c.reservations)
	}
	occupyReservations(t)
}

func (c Classes) classOfNodes(labels map[string]string) *events.ComputeClass {
	name := DefaultClass
	for _, key := range ClassLabels {
		name = cmp.Or(labels[key], name)
	}
	return c.byName[name]
}

// RuleFor returns the best rule of a pod's class that a group would meet, or nil.
func (c Classes) RuleFor(class *events.ComputeClass, g *inventory.Group) *events.ClassRule {
	if matches := matchingRules(class, g, c.reservations); len(matches) > 0 && c.classOfNodes(g.Template.Labels) == class {
		return matches[0].ClassRule
	}
	return nil
}

func matchingRules(class *events.ComputeClass, g *inventory.Group, held reservations) (matches []match) {
	for i := range class.Rules {
		m := match{ClassRule: &class.Rules[i], index: i, reservations: held.usable(g, &class.Rules[i])}
		if meets(g, m.ClassRule) && (len(m.reservations) > 0 || !m.needsReservation()) {
			matches = append(matches, m)
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return a.Tier - b.Tier })
	return matches
}

func meets(g *inventory.Group, r *events.ClassRule) bool {
	labels, capacity := g.Template.Labels, g.Template.Capacity
	is := func(want, got string) bool { return want == "" || strings.EqualFold(want, got) }
	among := func(allowed []string, got string) bool { return len(allowed) == 0 || slices.Contains(allowed, got) }
	_, gpus := groups.GPUs(capacity)
	// A node reports a few percent less memory than its machine type has.
	memory := cmp.Or(g.Capacity["memory"], capacity["memory"]+capacity["memory"]/20)

	ofKind := is(r.MachineFamily, groups.Family(labels)) && is(r.MachineType, groups.MachineType(labels)) &&
		ptr.Deref(r.Spot, g.Spot()) == g.Spot()
	hasGPUs := is(r.GPUType, groups.GPUType(labels)) && (r.GPUCount == 0 || r.GPUCount == gpus)
	largeEnough := capacity["cpu"]/1000 >= r.MinCores && memory>>30 >= r.MinMemoryGiB
	inPool := among(r.NodePools, g.Name) || among(r.NodePools, labels["cloud.google.com/gke-nodepool"])
	return ofKind && hasGPUs && largeEnough && inPool && among(r.Zones, g.Zone) && (r.ReservationAffinity != "None" || g.Reservation == "")
}

// ClassOf returns the class that a pod names, or else the default of its namespace or cluster, or nil.
func (c Classes) ClassOf(pod *events.Shape) *events.ComputeClass {
	if len(c.byName) == 0 {
		return nil
	}
	for _, key := range ClassLabels {
		if name := pod.NodeSelector[key]; name != "" {
			return c.byName[name]
		}
		for _, term := range pod.NodeAffinity {
			for _, r := range term.Labels {
				if r.Key == key && r.Operator == "In" && len(r.Values) > 0 {
					return c.byName[r.Values[0]]
				}
			}
		}
	}
	if namespace := c.namespaces[pod.Namespace]; namespace != nil {
		for _, key := range namespaceClassLabels {
			if name := namespace.Labels[key]; name != "" {
				return c.byName[name]
			}
		}
	}
	return c.byName[DefaultClass]
}

// ReviewClasses says what is wrong with each ComputeClass.
func ReviewClasses(s *Supply) (statuses []events.ClassStatus, warnings []events.Reason) {
	byClass := map[*events.ComputeClass][]*Offering{}
	for _, o := range s.Listed {
		if o.Class != nil && (len(o.rules) > 0 || o.Class.ScaleUpAnyway) {
			byClass[o.Class] = append(byClass[o.Class], o)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		class := s.byName[name]
		members := byClass[class]
		status := events.ClassStatus{Object: class.Object, SpotOnly: OnlySpot(members) && (!class.AutoCreation || !allowsOnDemand(class))}
		for i := range class.Rules {
			matches := func(o *Offering) bool {
				return slices.ContainsFunc(o.rules, func(m match) bool { return m.index == i })
			}
			if !slices.ContainsFunc(members, matches) && !class.AutoCreation {
				status.IdleRules = append(status.IdleRules, i)
				warnings = append(warnings, reason.Because(reason.NotInClass,
					"spec.priorities[%d] of ComputeClass %s matches no node group", i, name))
			}
		}
		if status.SpotOnly {
			warnings = append(warnings, reason.Because(reason.SpotOnly,
				"ComputeClass %s has only spot groups, so a stock-out (%s) leaves its pods pending: "+
					"add a last priority with spot: false, and a group for it", name, inventory.OutOfResources))
		}
		statuses = append(statuses, status)
	}
	return statuses, warnings
}

func allowsOnDemand(class *events.ComputeClass) bool {
	return class.ScaleUpAnyway || slices.ContainsFunc(class.Rules, func(r events.ClassRule) bool { return !ptr.Deref(r.Spot, false) })
}

// OnlySpot says that there are offerings, and that all can be taken away.
func OnlySpot(all []*Offering) bool {
	return len(all) > 0 && !slices.ContainsFunc(all, func(o *Offering) bool { return !o.Spot() })
}
