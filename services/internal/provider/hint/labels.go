package hint

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"evenkeel.dev/evenkeel/pkg/events"
)

// CheckSyntax names the first label or taint that Kubernetes would refuse.
func CheckSyntax(labels map[string]string, taints []events.Taint) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !isLabel(key, labels[key]) {
			return fmt.Errorf("labels: %.200q is not a valid label", key+"="+labels[key])
		}
	}
	for _, taint := range taints {
		if parsed, err := Taint(FormatTaint(taint)); err != nil || parsed != taint {
			return fmt.Errorf("taints: %.200q is not a valid taint", FormatTaint(taint))
		}
	}
	return nil
}

// FormatTaint is the reverse of Taint.
func FormatTaint(t events.Taint) string { return t.Key + "=" + t.Value + ":" + t.Effect }

// FormatAmount writes a resource's amount as a quantity.
func FormatAmount(name string, amount int64) string {
	if name == "cpu" {
		return resource.NewMilliQuantity(amount, resource.DecimalSI).String()
	}
	if amount < 1<<20 {
		return fmt.Sprint(amount)
	}
	return resource.NewQuantity(amount, resource.BinarySI).String()
}
