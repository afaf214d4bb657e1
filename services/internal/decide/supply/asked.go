package supply

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// unusualName finds burstable and bare-metal types in a catalogue that does not mark them.
var unusualName = regexp.MustCompile(`(?i)^t\d[a-z]*\.|[.-]metal|^standard_b\d|^(e2|f1|g1)-(micro|small|medium)$`)

// Special is what would surprise someone who has not asked for a machine. It is empty for an ordinary one.
type Special string

// The machines that a created group buys only on request.
const (
	Spot        Special = "spot"
	Accelerated Special = "accelerator"
	Unusual     Special = "burstable or bare-metal"
)

// SpecialType returns what is special about a machine type.
func SpecialType(machine *events.MachineType) Special {
	switch {
	case groups.HasAccelerator(machine.Capacity):
		return Accelerated
	case machine.Burstable || machine.BareMetal || unusualName.MatchString(machine.Name):
		return Unusual
	}
	return ""
}

// AsksForType says whether a pod, its ComputeClass or the operator asks for a type that is special.
func (p Preferences) AsksForType(pod *events.Shape, machine *events.MachineType, special Special) bool {
	if special == Unusual {
		return p.names(pod, machine, namesType)
	}
	byRule := func(r events.ClassRule) bool {
		return namesType(r.MachineType, machine) || r.GPUType != "" || r.GPUCount > 0
	}
	return groups.HasAccelerator(pod.Requests) || slices.ContainsFunc(p.rulesOf(pod), byRule) || selects(pod, machine)
}

// names says whether a pod selects a type, or its ComputeClass or the operator has a pattern that is meant for it.
func (p Preferences) names(pod *events.Shape, machine *events.MachineType, meant func(string, *events.MachineType) bool) bool {
	byFlag := func(pattern string) bool { return meant(pattern, machine) }
	byRule := func(r events.ClassRule) bool { return meant(r.MachineType, machine) || meant(r.MachineFamily, machine) }
	return slices.ContainsFunc(p.settings.Create.Allow, byFlag) || slices.ContainsFunc(p.rulesOf(pod), byRule) || selects(pod, machine)
}

// namesType says that a pattern is meant for a type. One such as *.large is for sizes, and a family is not for its bare metal.
func namesType(pattern string, machine *events.MachineType) bool {
	pattern, name := strings.ToLower(pattern), strings.ToLower(machine.Name)
	if pattern == "" || !groups.TypeMatches(pattern, groups.TypeLabels(machine)) {
		return false
	}
	if machine.BareMetal || strings.Contains(name, "metal") {
		return pattern == name || strings.Contains(pattern, "metal")
	}
	return !strings.HasPrefix(pattern, "*")
}

func selects(pod *events.Shape, machine *events.MachineType) bool {
	return slices.ContainsFunc(Requirements(pod), func(r events.Requirement) bool {
		return r.Operator == "In" && slices.Contains(r.Values, machine.Name)
	})
}

// AsksForSpot says whether a pod, its ComputeClass or the operator asks for spot.
func (p Preferences) AsksForSpot(pod *events.Shape) bool {
	byRule := func(r events.ClassRule) bool { return ptr.Deref(r.Spot, false) }
	byPod := func(r events.Requirement) bool {
		marks := func(value string) bool { return groups.Spot(map[string]string{r.Key: value}) }
		return r.Operator == "In" && slices.ContainsFunc(r.Values, marks) || r.Operator == "Exists" && marks("true")
	}
	return p.settings.Create.Spot || slices.ContainsFunc(p.rulesOf(pod), byRule) || slices.ContainsFunc(Requirements(pod), byPod)
}

// Unasked returns what a pod has not asked for in a created group. A group that the operator made is asked for.
func (p Preferences) Unasked(pod *events.Shape, o *Offering) Special {
	if o.Origin == nil {
		return ""
	}
	if o.Spot() && !p.AsksForSpot(pod) {
		return Spot
	}
	if o.special != "" && !p.AsksForType(pod, o.machine, o.special) {
		return o.special
	}
	if o.Template != nil && !p.AsksForPlatformOf(pod, o) {
		return Special(PlatformOf(o.Template.Labels).String())
	}
	return ""
}

// MayFill says that a pod may be packed beside those that asked for an offering's accelerators.
func (p Preferences) MayFill(pod *events.Shape, o *Offering) bool {
	return p.Unasked(pod, o) == Accelerated && p.ClassOf(pod) == nil
}

// noteSpecial looks up a created group's type.
func (t *terms) noteSpecial(c *state.Cluster) {
	if t.Origin != nil {
		if t.machine = c.MachineTypes[t.MachineType]; t.machine == nil {
			t.machine = &events.MachineType{Name: t.MachineType, Capacity: t.Template.Capacity}
		}
		t.special = SpecialType(t.machine)
	}
}

func (p Preferences) rulesOf(pod *events.Shape) []events.ClassRule {
	if class := p.ClassOf(pod); class != nil {
		return class.Rules
	}
	return nil
}

// Requirements lists what a pod asks of a node's labels, in any of its terms.
func Requirements(pod *events.Shape) (all []events.Requirement) {
	for _, key := range slices.Sorted(maps.Keys(pod.NodeSelector)) {
		all = append(all, events.Requirement{Key: key, Operator: "In", Values: []string{pod.NodeSelector[key]}})
	}
	for _, term := range pod.NodeAffinity {
		all = append(all, term.Labels...)
	}
	return all
}
