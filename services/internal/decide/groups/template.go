package groups

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Where a template's size comes from.
const (
	FromNodes       = "nodes"
	FromMemory      = "remembered"
	FromMachineType = "machine-type"
	FromCatalogue   = "catalogue"
	FromDeclaration = "declared"
)

// defaultMaxPods is the kubelet's.
const defaultMaxPods = 110

const disk = "ephemeral-storage"

// newHostname stands for a name that nobody can select yet.
const newHostname = "new-node"

// declared returns the template of a group that has never shown a node.
func declared(c *state.Cluster, g *events.NodeGroup, around *survey) events.Template {
	t := events.Template{NodeGroup: g.ID, Source: FromDeclaration, Labels: map[string]string{},
		Capacity: events.Resources{"pods": defaultMaxPods}}
	maps.Copy(t.Labels, g.DefaultLabels)
	maps.Copy(t.Labels, around.labelsFor(g))
	maps.Copy(t.Labels, g.Labels)
	for stable, beta := range kubeletLabels {
		if value := g.Labels[beta]; value != "" && g.Labels[stable] == "" {
			t.Labels[stable] = value
		}
	}
	maps.Copy(t.Capacity, g.Capacity)
	t.Allocatable = maps.Clone(t.Capacity)
	for name, reserved := range g.Reserved {
		t.Allocatable[name] = max(t.Allocatable[name]-reserved, 0)
	}
	name := cmp.Or(MachineType(g.Labels), g.MachineType)
	machine := typeNamed(c, name)
	// A provider that declares what is reserved knows the pool's own settings.
	if machine != nil && len(g.Reserved) == 0 {
		asCatalogued(&t, machine, g.Capacity)
	}
	if known := around.sizes[name]; known != nil {
		t.Source, t.AttachLimits = FromMachineType, maps.Clone(known.attachLimits)
		maps.Copy(t.Capacity, known.capacity)
		maps.Copy(t.Allocatable, known.allocatable)
		// Groups of one machine type can reserve more or less. A declared CPU reserve is exact, unlike that of memory.
		t.Allocatable["cpu"] = max(min(t.Allocatable["cpu"], t.Capacity["cpu"]-g.Reserved["cpu"]), 0)
		// A disk is chosen apart from the machine type, but a guess beats having none.
		if t.Capacity[disk] == 0 && known.disk > 0 {
			t.Capacity[disk], t.Allocatable[disk] = known.disk, known.disk
		}
	} else if len(g.Reserved) == 0 && machine == nil {
		t.Reserve = around.reserve.of(t.Capacity)
	}
	return t
}

// sampled returns the template of a group whose nodes have been seen.
func sampled(g *events.NodeGroup, s *events.Sample, source string) events.Template {
	t := events.Template{
		NodeGroup: g.ID, Source: source, Labels: map[string]string{}, Taints: slices.Clone(s.Taints),
		Capacity: s.Capacity, Allocatable: s.Allocatable, AttachLimits: maps.Clone(s.AttachLimits),
	}
	maps.Copy(t.Labels, g.DefaultLabels)
	maps.Copy(t.Labels, g.Labels)
	maps.Copy(t.Labels, s.Labels)
	return t
}

// finish adds what holds for every template: declarations that nodes did not overrule.
func finish(c *state.Cluster, g *events.NodeGroup, t *events.Template) {
	t.Labels[corev1.LabelHostname] = newHostname
	for stable, beta := range kubeletLabels {
		if value := t.Labels[stable]; value != "" {
			t.Labels[beta] = value
		}
	}
	t.Taints = sortedTaints(withTaints(t.Taints, Lasting(c.Settings.Nodes, g.Taints)))
	for driver, limit := range g.AttachLimits {
		if _, known := t.AttachLimits[driver]; !known || !seen(t) {
			delete(t.AttachLimits, driver)
			t.AttachLimits = tighter(t.AttachLimits, map[string]int{driver: limit})
		}
	}
	t.Omitted = slices.DeleteFunc(t.Omitted, func(n events.LabelNote) bool { _, has := t.Labels[n.Label]; return has })
}

func seen(t *events.Template) bool { return t.Source == FromNodes || t.Source == FromMemory }
