package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/decide/devices"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/storage"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

const declared = "the group's declaration"

var sources = map[string]string{
	groups.FromNodes:       "its nodes",
	groups.FromMemory:      "its earlier nodes",
	groups.FromMachineType: "other nodes of its machine type",
	groups.FromCatalogue:   "the catalogue",
	groups.FromDeclaration: declared,
}

// describeTemplate lists what the group's next node will have, and how each part is known.
func (a *Answer) describeTemplate(s *state.State, g census.Group) {
	t := g.Template
	if t == nil {
		return
	}
	var sample events.Sample
	if at := slices.IndexFunc(s.Grouping.Samples, func(s events.Sample) bool { return s.NodeGroup == g.ID }); at >= 0 {
		sample = s.Grouping.Samples[at]
	}
	add := func(name, value, source string) {
		if value != "" {
			a.Template = append(a.Template, Fact{name, value, source})
		}
	}
	learnt := sources[t.Source]
	sampledOrDeclared := func(sampled bool) string {
		if sampled {
			return learnt
		}
		return declared
	}
	add("capacity", Amounts(t.Capacity), learnt)
	add("allocatable", Amounts(t.Allocatable), learnt)
	add("taken already", Amounts(t.Overhead), report.Count(len(t.DaemonSets), "DaemonSet")+", and any static pods")
	for _, driver := range slices.Sorted(maps.Keys(t.AttachLimits)) {
		limit := t.AttachLimits[driver]
		add("volumes", fmt.Sprintf("%d of %s", limit, driver), sampledOrDeclared(g.AttachLimits[driver] != limit))
	}
	for _, class := range slices.Sorted(maps.Keys(t.Storage)) {
		if size := t.Storage[class]; size < storage.Unlimited {
			source := "other nodes of its machine type"
			if sample.Storage[class] > 0 {
				source = learnt
			}
			add("storage", fit.Amount("ephemeral-storage", size)+" in class "+class, source)
		}
	}
	counts := devices.Counts(t.Devices)
	for _, driver := range slices.Sorted(maps.Keys(counts)) {
		add("devices", fmt.Sprintf("%d of %s", counts[driver], driver), sampledOrDeclared(devices.Counts(sample.Devices)[driver] > 0))
	}
	for _, taint := range t.Taints {
		text := strings.TrimSuffix(taint.Key+"="+taint.Value, "=") + ":" + taint.Effect
		add("taint", text, sampledOrDeclared(slices.Contains(sample.Taints, taint)))
	}
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		if key != corev1.LabelHostname {
			add("label", key+"="+t.Labels[key], labelSource(g, sample, key))
		}
	}
	a.tell("Labels of its nodes that a new one will lack", labelReasons(t.Omitted)...)
}

func labelSource(g census.Group, sample events.Sample, key string) string {
	value := g.Template.Labels[key]
	holds := func(labels map[string]string) bool {
		got, ok := labels[key]
		return ok && got == value
	}
	switch {
	case holds(sample.Labels):
		return sources[g.Template.Source]
	case holds(g.Labels):
		return declared
	case holds(g.DefaultLabels):
		return "the provider's default"
	case key == "beta.kubernetes.io/os", key == "beta.kubernetes.io/arch":
		return "every kubelet"
	case value == g.NodeGroup.Zone:
		return "its failure domain"
	case value == g.MachineType:
		return "its machine template"
	}
	return "other groups' nodes"
}
