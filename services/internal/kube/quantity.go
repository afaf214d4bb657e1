package kube

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
)

const (
	// maxRequest is 32 TiB: a quarter of a million such requests add up within an int64.
	maxRequest = 1 << 45
	// maxCapacity is less, so that a request that was cut fits no node.
	maxCapacity = maxRequest - 1
	// Volume sizes are compared, and never added up.
	maxVolumeBytes = 1 << 62
)

// Resources converts what a node, or a template of one, offers.
func Resources(list corev1.ResourceList) events.Resources { return amounts(list, maxCapacity) }

func amounts(list corev1.ResourceList, most int64) events.Resources {
	var converted events.Resources
	for name, quantity := range list {
		scale := resource.Scale(0)
		if name == corev1.ResourceCPU {
			scale = resource.Milli
		}
		if n := amount(quantity, scale, most); n > 0 {
			if converted == nil {
				converted = make(events.Resources, len(list))
			}
			converted[string(name)] = n
		}
	}
	return converted
}

func amount(q resource.Quantity, scale resource.Scale, most int64) int64 {
	switch {
	case q.Sign() <= 0:
		return 0
	case q.AsApproximateFloat64() >= float64(most):
		return most
	}
	return min(q.ScaledValue(scale), most)
}

func namespaceOf(o metav1.Object) string { return cmp.Or(o.GetNamespace(), metav1.NamespaceDefault) }

func nameOf(o metav1.Object) string { return namespaceOf(o) + "/" + o.GetName() }

func convertAll[From, To any](from []From, convert func(From) To) []To {
	to := slices.Grow([]To(nil), len(from))
	for _, item := range from {
		to = append(to, convert(item))
	}
	return to
}

// orNil makes an empty map equal to an absent one.
func orNil(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	return m
}

// ResourceList is the reverse of Resources.
func ResourceList(resources events.Resources) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range resources {
		quantity := resource.NewQuantity(amount, resource.BinarySI)
		if name == string(corev1.ResourceCPU) {
			quantity = resource.NewMilliQuantity(amount, resource.DecimalSI)
		}
		list[corev1.ResourceName(name)] = *quantity
	}
	return list
}
