package state

import (
	"iter"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Label is one label of a pod. Without a key it stands for the pod's namespace, and every pod has the zero Label.
type Label struct{ Key, Value string }

// LabelsOf yields all that a shape can be looked up by.
func LabelsOf(s *events.Shape) iter.Seq[Label] {
	return func(yield func(Label) bool) {
		for key, value := range s.Labels {
			if indexed(key) && !yield(Label{key, value}) {
				return
			}
		}
		if s.Namespace == "" || yield(Label{Value: s.Namespace}) {
			yield(Label{})
		}
	}
}

// indexed leaves out the label that tells each pod of a StatefulSet from all others. Next to no rule selects by it alone.
func indexed(key string) bool { return key != "" && key != appsv1.StatefulSetPodNameLabel }

// anchors returns labels of which every pod that a selector matches has exactly one, whatever pods there are.
func anchors(s *events.Selector) []Label {
	for r := range requiredValues(s) {
		return distinctLabels(r.Key, r.Values)
	}
	return []Label{{}}
}

// RarestLabels returns labels of which every pod that a rule matches has exactly one. Of such sets it is the one that the fewest
// shapes have, since a chart's workloads share most of their labels, and its copies all. No namespaces stand for any.
func (x *shapes) RarestLabels(s *events.Selector, namespaces []string) []Label {
	rarest, fewest := []Label{{}}, len(x.Shapes)+1
	consider := func(labels []Label) {
		having := 0
		for _, label := range labels {
			having += len(x.labelled[label])
		}
		if having < fewest {
			rarest, fewest = labels, having
		}
	}
	for r := range requiredValues(s) {
		consider(distinctLabels(r.Key, r.Values))
	}
	if len(namespaces) > 0 && !slices.Contains(namespaces, "") {
		consider(distinctLabels("", namespaces))
	}
	return rarest
}

func requiredValues(s *events.Selector) iter.Seq[events.Requirement] {
	return func(yield func(events.Requirement) bool) {
		for i := 0; s != nil && i < len(s.Requirements); i++ {
			if r := s.Requirements[i]; r.Operator == "In" && len(r.Values) > 0 && indexed(r.Key) && !yield(r) {
				return
			}
		}
	}
}

func distinctLabels(key string, values []string) (labels []Label) {
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		labels = append(labels, Label{key, value})
	}
	return labels
}
