package provider

import (
	"errors"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

var (
	reservedKey = regexp.MustCompile(`^(agentpool|lifecycle)$|(^|\.)(kubernetes\.io|(x-)?k8s\.io|cloud\.google\.com|gke\.io|` +
		`kubernetes\.azure\.com|amazonaws\.com|k8s\.aws|karpenter\.sh|evenkeel\.dev|nvidia\.com|cluster-api)/`)
	describesMachine = regexp.MustCompile(`/(instance-type|accelerator|gke-accelerator|machine-family)$|^nvidia\.com/`)
)

func reserved(key string) bool {
	return reservedKey.MatchString(key) && key != "evenkeel.dev/compute-class"
}

// CheckCreation refuses an order that no provider may carry out. Its labels and taints
// come from pods, and end up on a kubelet's command line.
func CheckCreation(order events.CreateGroup) error {
	keys := slices.Sorted(maps.Keys(order.Labels))
	for _, taint := range order.Taints {
		keys = append(keys, taint.Key)
	}
	syntax := errors.Join(hint.CheckSyntax(order.Labels, order.Taints), hint.CheckSyntax(order.TypeLabels, order.TypeTaints))
	switch at := slices.IndexFunc(keys, reserved); {
	case len(validation.IsDNS1123Label(order.Name)) > 0:
		return Refuse("%.80q is no name for a group", order.Name)
	case order.MachineType == "" || len(validation.IsValidLabelValue(order.MachineType)) > 0:
		return Refuse("%.80q is no machine type", order.MachineType)
	case order.Max < 1 || order.Offering == "":
		return Refuse("the order needs a maximum size and an offering")
	case syntax != nil:
		return Refuse("%v", syntax)
	case at >= 0:
		return Refuse("the key %s is reserved, so no group is given it as a label or a taint", keys[at])
	}
	return nil
}

// Inherited returns those of a model's node labels that stay true of a copy.
func Inherited(labels map[string]string, model string) map[string]string {
	kept := map[string]string{}
	for key, value := range labels {
		if value != model && !describesMachine.MatchString(key) {
			kept[key] = value
		}
	}
	return kept
}

// TaintsOf returns the taints that a new group's nodes get beyond the model's, where evenkeel can lift one.
func TaintsOf(order events.CreateGroup) []events.Taint {
	taints := slices.Concat(order.TypeTaints, order.Taints)
	if order.Placing {
		taints = append(taints, events.Taint{Key: groups.PlacingTaint, Effect: "NoSchedule"})
	}
	return taints
}
