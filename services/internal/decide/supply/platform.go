package supply

import (
	"cmp"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"

	corev1 "k8s.io/api/core/v1"
)

// Platform is what an image must be built for.
type Platform struct{ os, arch string }

var commonPlatform = Platform{"linux", "amd64"}

// PlatformOf reads a node's labels.
func PlatformOf(labels map[string]string) Platform {
	return Platform{cmp.Or(labels[corev1.LabelOSStable], commonPlatform.os), cmp.Or(labels[corev1.LabelArchStable], commonPlatform.arch)}
}

// Arch is the value of the label kubernetes.io/arch.
func (p Platform) Arch() string { return p.arch }

func (p Platform) String() string { return p.os + "/" + p.arch }

// PlainerFirst puts first the nodes on which a pod that asks for nothing will run: Linux, without taints, and amd64 if there is a choice.
func PlainerFirst(a, b *events.Template) int {
	ofA, ofB := PlatformOf(a.Labels), PlatformOf(b.Labels)
	return cmp.Or(list.TrueFirst(ofA.os == commonPlatform.os, ofB.os == commonPlatform.os), len(a.Taints)-len(b.Taints),
		list.TrueFirst(ofA == commonPlatform, ofB == commonPlatform))
}

// plainestOf returns the template of the plainest group that the operator made, or nil.
func plainestOf(all []*inventory.Group) (plainest *events.Template) {
	for _, g := range all {
		if g.Origin == nil && g.Template != nil && (plainest == nil || PlainerFirst(g.Template, plainest) < 0) {
			plainest = g.Template
		}
	}
	return plainest
}

// namesFamily says that a pattern spells out a type or its family. One such as c7* is not meant for c7g's architecture.
func namesFamily(pattern string, machine *events.MachineType) bool {
	family := strings.ToLower(groups.Family(groups.TypeLabels(machine)))
	spelt := strings.EqualFold(pattern, machine.Name) || strings.HasPrefix(strings.ToLower(pattern), family)
	return spelt && namesType(pattern, machine)
}

// AsksForPlatformOf is AsksForPlatform for an offering that has a template.
func (p Preferences) AsksForPlatformOf(pod *events.Shape, o *Offering) bool {
	labels, machine := o.Template.Labels, o.machine
	if machine == nil {
		machine = &events.MachineType{Name: groups.MachineType(labels)}
	}
	return p.AsksForPlatform(pod, PlatformOf(labels), machine, labels)
}

// AsksForPlatform says that a platform is the usual one, or that a pod, its ComputeClass or the operator asks for a type of it.
// Labels are those that the type's nodes have beyond its own.
func (p Preferences) AsksForPlatform(pod *events.Shape, platform Platform, machine *events.MachineType, labels map[string]string) bool {
	if p.plainest == nil || platform == PlatformOf(p.plainest.Labels) {
		return true
	}
	selectsIt := func(r events.Requirement) bool {
		value := cmp.Or(machine.Labels[r.Key], labels[r.Key])
		switch {
		case r.Key == corev1.LabelArchStable || r.Key == "beta."+corev1.LabelArchStable:
			return true
		case r.Operator != "In" || value == groups.Zone(labels):
			return false
		}
		return slices.Contains(r.Values, value) && !slices.Contains(r.Values, p.plainest.Labels[r.Key])
	}
	return slices.ContainsFunc(Requirements(pod), selectsIt) || p.names(pod, machine, namesFamily)
}
