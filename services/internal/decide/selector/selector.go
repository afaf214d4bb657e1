// Package selector evaluates the log's selectors and tolerations with
// Kubernetes' own matchers.
package selector

import (
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Compile prepares a selector for many matches. An invalid one matches nothing.
func Compile(s *events.Selector) labels.Selector {
	if s == nil {
		return labels.Nothing()
	}
	var spec metav1.LabelSelector
	for _, r := range s.Requirements {
		spec.MatchExpressions = append(spec.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: r.Key, Operator: metav1.LabelSelectorOperator(r.Operator), Values: r.Values})
	}
	compiled, err := metav1.LabelSelectorAsSelector(&spec)
	if err != nil {
		return labels.Nothing()
	}
	return compiled
}

// Matches tests one set of labels.
func Matches(s *events.Selector, set map[string]string) bool {
	return Compile(s).Matches(labels.Set(set))
}

// NodeMatcher says whether a node, given by name and labels, is acceptable.
type NodeMatcher func(name string, labels map[string]string) bool

// Nodes accepts nodes that carry all the required labels and, if there are terms, match one.
func Nodes(required map[string]string, terms []events.NodeTerm) NodeMatcher {
	var spec corev1.NodeSelector
	for _, t := range terms {
		spec.NodeSelectorTerms = append(spec.NodeSelectorTerms,
			corev1.NodeSelectorTerm{MatchExpressions: nodeRequirements(t.Labels), MatchFields: nodeRequirements(t.Fields)})
	}
	compiled := nodeaffinity.NewLazyErrorNodeSelector(&spec)
	byName := slices.ContainsFunc(terms, func(t events.NodeTerm) bool { return len(t.Fields) > 0 })
	return func(name string, labels map[string]string) bool {
		for key, want := range required {
			if got, ok := labels[key]; !ok || got != want {
				return false
			}
		}
		if len(terms) == 0 {
			return true
		}
		if !byName {
			name = "" // the matcher would make a map of it
		}
		// As in the scheduler, a term that does not parse matches nothing.
		matches, _ := compiled.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
		return matches
	}
}

func nodeRequirements(all []events.Requirement) []corev1.NodeSelectorRequirement {
	var converted []corev1.NodeSelectorRequirement
	for _, r := range all {
		converted = append(converted, corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOperator(r.Operator),
			Values: r.Values})
	}
	return converted
}

// Untolerated returns the first taint that keeps a pod off a node.
func Untolerated(taints []events.Taint, tolerations []events.Toleration) (events.Taint, bool) {
	for _, t := range taints {
		if t.Effect != string(corev1.TaintEffectPreferNoSchedule) && !tolerated(t, tolerations) {
			return t, true
		}
	}
	return events.Taint{}, false
}

// Avoided says whether some taint asks a pod to go elsewhere if it can.
func Avoided(taints []events.Taint, tolerations []events.Toleration) bool {
	return slices.ContainsFunc(taints, func(t events.Taint) bool {
		return t.Effect == string(corev1.TaintEffectPreferNoSchedule) && !tolerated(t, tolerations)
	})
}

func tolerated(t events.Taint, tolerations []events.Toleration) bool {
	taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}
	return slices.ContainsFunc(tolerations, func(o events.Toleration) bool {
		toleration := corev1.Toleration{
			Key: o.Key, Operator: corev1.TolerationOperator(o.Operator), Value: o.Value, Effect: corev1.TaintEffect(o.Effect),
		}
		return toleration.ToleratesTaint(logr.Discard(), &taint, true)
	})
}

// Describe writes requirements as kubectl would.
func Describe(all []events.Requirement) string {
	parts := make([]string, len(all))
	for i, r := range all {
		switch {
		case r.Operator == "In" && len(r.Values) == 1:
			parts[i] = r.Key + "=" + r.Values[0]
		case r.Operator == "Exists":
			parts[i] = r.Key
		case r.Operator == "DoesNotExist":
			parts[i] = "!" + r.Key
		default:
			parts[i] = r.Key + " " + strings.ToLower(r.Operator) + " (" + strings.Join(r.Values, ",") + ")"
		}
	}
	return strings.Join(parts, ",")
}
