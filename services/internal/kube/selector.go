package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
)

func requirement[Operator ~string](key string, operator Operator, values ...string) events.Requirement {
	return events.Requirement{Key: key, Operator: string(operator), Values: sorted(values)}
}

func labelSelector(s *metav1.LabelSelector) *events.Selector {
	if s == nil {
		return nil
	}
	var all []events.Requirement
	for key, value := range s.MatchLabels {
		all = append(all, requirement(key, metav1.LabelSelectorOpIn, value))
	}
	for _, r := range s.MatchExpressions {
		all = append(all, requirement(r.Key, r.Operator, r.Values...))
	}
	return &events.Selector{Requirements: canonical(all)}
}

// withOwnLabels merges matchLabelKeys or mismatchLabelKeys into a selector. Where
// the API server has done so, its value stands, even if the pod was relabelled since.
func withOwnLabels(s *events.Selector, labels map[string]string, keys []string, operator metav1.LabelSelectorOperator) *events.Selector {
	if s == nil || len(keys) == 0 {
		return s
	}
	for _, key := range keys {
		merged := slices.ContainsFunc(s.Requirements, func(r events.Requirement) bool {
			return r.Key == key && r.Operator == string(operator) && len(r.Values) == 1
		})
		if value, has := labels[key]; has && !merged {
			s.Requirements = append(s.Requirements, requirement(key, operator, value))
		}
	}
	return &events.Selector{Requirements: canonical(s.Requirements)}
}

func nodeTerms(s *corev1.NodeSelector) []events.NodeTerm {
	switch {
	case s == nil:
		return nil
	case len(s.NodeSelectorTerms) == 0:
		return []events.NodeTerm{{}} // matches nothing, as a selector without terms does
	}
	return canonical(convertAll(s.NodeSelectorTerms, nodeTerm))
}

func nodeTerm(t corev1.NodeSelectorTerm) events.NodeTerm {
	convert := func(r corev1.NodeSelectorRequirement) events.Requirement {
		return requirement(r.Key, r.Operator, r.Values...)
	}
	return events.NodeTerm{Labels: canonical(convertAll(t.MatchExpressions, convert)), Fields: canonical(convertAll(t.MatchFields, convert))}
}
