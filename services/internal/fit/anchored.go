package fit

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
)

type label struct{ key, value string }

// anchored finds the selectors that may match a pod, without trying them all.
type anchored[T any] struct {
	byLabel map[label][]T
	loose   []T
}

// anchorsOf returns labels of which every matching pod has exactly one, or none if there are no such labels.
func anchorsOf(s *events.Selector) []label {
	if s == nil {
		return nil
	}
	for _, r := range s.Requirements {
		if r.Operator == "In" {
			var anchors []label
			for _, value := range slices.Compact(slices.Sorted(slices.Values(r.Values))) {
				anchors = append(anchors, label{r.Key, value})
			}
			return anchors
		}
	}
	return nil
}

func (a *anchored[T]) add(anchors []label, item T) {
	if len(anchors) == 0 {
		a.loose = append(a.loose, item)
	}
	if a.byLabel == nil {
		a.byLabel = map[label][]T{}
	}
	for _, l := range anchors {
		a.byLabel[l] = append(a.byLabel[l], item)
	}
}

// near returns candidates, in no fixed order.
func (a *anchored[T]) near(labels map[string]string) []T {
	found := slices.Clone(a.loose)
	for key, value := range labels {
		found = append(found, a.byLabel[label{key, value}]...)
	}
	return found
}
