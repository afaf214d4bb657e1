package shortlist

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// model is the groups, one for each zone, that can be copied to the same effect.
type model struct {
	key    string
	groups []*inventory.Group
	nodes  int
}

func (m *model) template() *events.Template { return m.groups[0].Template }
func (m *model) accelerated() bool          { return groups.HasAccelerator(m.template().Capacity) }
func (m *model) platform() supply.Platform  { return supply.PlatformOf(m.template().Labels) }

// addsTo says that no other model has its platform or, for pods that look at zones, one of its zones.
func (m *model) addsTo(others []*model, looksAtZones bool) bool {
	others = list.Keep(others, func(other *model) bool { return other.platform() == m.platform() })
	uncovered := func(g *inventory.Group) bool {
		sameZone := func(other *inventory.Group) bool { return other.Zone == g.Zone }
		return !slices.ContainsFunc(others, func(other *model) bool { return slices.ContainsFunc(other.groups, sameZone) })
	}
	return len(others) == 0 || looksAtZones && slices.ContainsFunc(m.groups, uncovered)
}

func (k *catalogue) addModel(g *inventory.Group) {
	key := groups.ModelKey(g.NodeGroup, g.Template)
	k.taken[groups.OfferingKey{MachineType: groups.MachineType(g.Template.Labels), Zone: g.Zone, Spot: g.Spot(), Model: key}] = true
	if g.Model == nil || g.Paused != "" || g.RollingOut {
		return
	}
	k.left = min(k.left, ptr.Deref(g.Model.GroupsLeft, math.MaxInt))
	at := slices.IndexFunc(k.models, func(m *model) bool { return m.key == key })
	if at < 0 {
		at, k.models = len(k.models), append(k.models, &model{key: key})
	}
	m := k.models[at]
	m.nodes += len(g.Nodes)
	// A group that has nodes shows that its image and network work, and what it will be like.
	switch same := slices.IndexFunc(m.groups, func(other *inventory.Group) bool { return other.Zone == g.Zone }); {
	case same < 0:
		m.groups = append(m.groups, g)
	case len(m.groups[same].Nodes) == 0 && len(g.Nodes) > 0:
		m.groups[same] = g
	}
}

// sortModels puts the plainest first, and then the most used.
func (k *catalogue) sortModels() {
	slices.SortStableFunc(k.models, func(a, b *model) int {
		onDemandFirst := list.TrueFirst(!a.groups[0].Spot(), !b.groups[0].Spot())
		return cmp.Or(supply.PlainerFirst(a.template(), b.template()), onDemandFirst, b.nodes-a.nodes)
	})
}

// modelsFor puts first the models that have the labels which a pod selects, since their image, network and identity are meant for it.
func (k *catalogue) modelsFor(pod *events.Shape) []*model {
	selected := func(m *model) int {
		return list.Count(supply.Requirements(pod), func(r events.Requirement) bool {
			own := !reserved(r.Key) || slices.Contains(supply.ClassLabels, r.Key)
			return own && r.Operator == "In" && slices.Contains(r.Values, m.template().Labels[r.Key])
		})
	}
	return slices.SortedStableFunc(slices.Values(k.models), func(a, b *model) int { return selected(b) - selected(a) })
}
