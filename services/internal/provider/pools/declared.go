package pools

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
)

// Declared returns a group as its operator would declare it, going by the template that its nodes gave: one that
// can shrink to nothing and be copied. Copies are told apart by their taints, and by the labels that pods select.
func Declared(g events.NodeGroup, t *events.Template, selected map[string]bool) events.NodeGroup {
	if len(g.Capacity) == 0 {
		g.Capacity = t.Capacity
	}
	labels := map[string]string{}
	for key, value := range t.Labels {
		if selected[key] && key != corev1.LabelHostname {
			labels[key] = value
		}
	}
	maps.Copy(labels, g.Labels)
	g.Labels, g.DefaultLabels, g.Taints = labels, t.Labels, t.Taints
	// A copy loses the labels that name its model, but another type stays in the same pool of Karpenter's.
	if labels[KarpenterLabel] != "" {
		g.Name = g.ID
	}
	g.Model = &events.GroupModel{
		IDPattern: "{name}", LongestName: validation.DNS1123LabelMaxLength, SetsLabels: true,
		Spot: &events.SpotMarks{Labels: map[string]string{groups.SpotLabel: "true"}},
	}
	return g
}
