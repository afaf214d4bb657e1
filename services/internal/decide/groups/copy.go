package groups

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Copy is a group made from a model, with another machine type.
type Copy struct {
	Model   *events.NodeGroup
	Machine *events.MachineType
	Spot    bool
	// Labels and Taints are those that it has beyond the model's.
	Labels map[string]string
	Taints []events.Taint
}

// Copier works out the templates of copies.
type Copier struct {
	cluster   *state.Cluster
	templates map[string]*events.Template
	samples   map[string]*events.Sample
	around    *survey
	daemons   daemons
}

// NewCopier takes the grouping that has the models' templates.
func NewCopier(c *state.Cluster, grouping *events.Grouping, members []Member) *Copier {
	around := surveyOf(c, members)
	return newCopier(c, grouping, &around, daemonsOf(c, members))
}

func newCopier(c *state.Cluster, grouping *events.Grouping, around *survey, d daemons) *Copier {
	copier := &Copier{c, map[string]*events.Template{}, map[string]*events.Sample{}, around, d}
	for i, t := range grouping.Templates {
		copier.templates[t.NodeGroup] = &grouping.Templates[i]
	}
	for i, s := range grouping.Samples {
		copier.samples[s.NodeGroup] = &grouping.Samples[i]
	}
	return copier
}

// poolLabels name the group that a node is in, and so are no copy's.
var poolLabels = []string{
	"kops.k8s.io/instancegroup", "alpha.eksctl.io/nodegroup-name", "eks.amazonaws.com/nodegroup",
	"agentpool", "kubernetes.azure.com/agentpool", "cloud.google.com/gke-nodepool",
}

// describesMachine says whether a model's label would be untrue of another machine type.
func describesMachine(key string) bool {
	prefixes := []string{"karpenter.k8s.aws/instance-", "kubernetes.azure.com/sku-", "nvidia.com/", "feature.node.kubernetes.io/"}
	return slices.Contains(typeLabels, key) || slices.Contains(familyLabels, key) || slices.Contains(gpuLabels, key) ||
		slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// Template returns what a copy's nodes will be. The model must have a template.
func (c *Copier) Template(of Copy) events.Template {
	model := c.templates[of.Model.ID]
	t := events.Template{
		Labels: make(map[string]string, len(model.Labels)+len(of.Labels)), Taints: model.Taints,
		Capacity: events.Resources{"pods": defaultMaxPods}, Allocatable: events.Resources{"pods": defaultMaxPods},
	}
	for key, value := range model.Labels {
		if !describesMachine(key) && !slices.Contains(poolLabels, key) && (value != of.Model.Name || value == Zone(model.Labels)) {
			t.Labels[key] = value
		}
	}
	t.Labels[corev1.LabelInstanceTypeStable] = of.Machine.Name
	if has(model.Labels, corev1.LabelInstanceType) {
		t.Labels[corev1.LabelInstanceType] = of.Machine.Name
	}
	asCatalogued(&t, of.Machine, nil)
	if amount := model.Allocatable[disk]; amount > 0 && t.Capacity[disk] == 0 {
		t.Capacity[disk], t.Allocatable[disk] = model.Capacity[disk], amount
	}
	if len(t.AttachLimits) == 0 {
		t.AttachLimits = model.AttachLimits
	}
	if known := c.around.sizes[of.Machine.Name]; known != nil {
		t.Source = FromMachineType
		maps.Copy(t.Allocatable, known.allocatable)
	}
	if marks := of.Model.Model.Spot; of.Spot && marks != nil {
		maps.DeleteFunc(t.Labels, func(key, _ string) bool { return spotLabels[key] != nil && !marksSpot(t.Labels, key) })
		maps.Copy(t.Labels, marks.Labels)
		t.Taints = withTaints(t.Taints, marks.Taints)
	}
	maps.Copy(t.Labels, of.Labels)
	t.Taints = sortedTaints(slices.Clone(withTaints(t.Taints, of.Taints)))
	c.daemons.addTo(&t, c.samples[of.Model.ID])
	if c.samples[of.Model.ID] == nil {
		state.Add(t.Overhead, of.Model.StaticPods, 1)
	}
	return t
}

// ModelKey is equal for the groups, of any zone and size, whose copies would be alike. It goes by what they declare, so that it lasts.
func ModelKey(g *events.NodeGroup, t *events.Template) string {
	declared := maps.Clone(g.Labels)
	maps.DeleteFunc(declared, func(key, value string) bool {
		return describesMachine(key) || slices.Contains(placeLabels, key) || value == g.Name || value == g.Zone ||
			key == corev1.LabelArchStable || key == corev1.LabelOSStable
	})
	system := cmp.Or(t.Labels[corev1.LabelOSStable], "linux") + "/" + cmp.Or(t.Labels[corev1.LabelArchStable], "amd64")
	return shortHash(system, HasAccelerator(t.Capacity), declared, sortedTaints(slices.Clone(g.Taints)))
}

func shortHash(parts ...any) string {
	sum := sha256.Sum256(fmt.Append(nil, parts...))
	return hex.EncodeToString(sum[:4])
}

// OfferingKey names a copy before it exists, and for as long as it does.
type OfferingKey struct {
	MachineType, Zone string
	Spot              bool
	// Model is a ModelKey, and Extras a hash of the labels and taints beyond the model's.
	Model, Extras string
}

// KeyOf returns the key of a copy in a zone.
func KeyOf(of Copy, modelKey, zone string) OfferingKey {
	key := OfferingKey{MachineType: of.Machine.Name, Zone: zone, Spot: of.Spot, Model: modelKey}
	if len(of.Labels)+len(of.Taints) > 0 {
		key.Extras = shortHash(of.Labels, of.Taints)
	}
	return key
}

func (k OfferingKey) String() string {
	capacity := "on-demand"
	if k.Spot {
		capacity = "spot"
	}
	return strings.Join([]string{k.MachineType, k.Zone, capacity, k.Model, k.Extras}, "/")
}

// AnyZone returns the key that the zonal groups of one copy share.
func (k OfferingKey) AnyZone() OfferingKey {
	k.Zone = ""
	return k
}

// CreatedAs returns the key of a group that evenkeel made, or false.
func CreatedAs(g *events.NodeGroup) (OfferingKey, bool) {
	if g.Origin == nil {
		return OfferingKey{}, false
	}
	parts := strings.Split(g.Origin.Offering, "/")
	if len(parts) != 5 {
		return OfferingKey{}, false
	}
	return OfferingKey{parts[0], parts[1], parts[2] == "spot", parts[3], parts[4]}, true
}

// inherit gives a created group that has shown no node the template that it was created for.
func (c *Copier) inherit(g *events.NodeGroup) (events.Template, bool) {
	key, created := CreatedAs(g)
	machine := c.cluster.MachineTypes[key.MachineType]
	if !created || machine == nil {
		return events.Template{}, false
	}
	for _, id := range slices.Sorted(maps.Keys(c.templates)) {
		model, t := c.cluster.NodeGroups[id], c.templates[id]
		if model.Model != nil && model.Origin == nil && Zone(t.Labels) == key.Zone && ModelKey(model, t) == key.Model {
			copied := c.Template(Copy{model, machine, key.Spot, g.Origin.Labels, g.Origin.Taints})
			copied.NodeGroup = g.ID
			return copied, true
		}
	}
	return events.Template{}, false
}
