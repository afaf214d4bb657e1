package shortlist

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"

	corev1 "k8s.io/api/core/v1"

	"k8s.io/apimachinery/pkg/util/validation"
)

// reservedDomains own the labels that say what a node is. A pod must not have one put on a node that it is untrue of.
var reservedDomains = []string{
	"kubernetes.io", "k8s.io", "cloud.google.com", "gke.io", "kubernetes.azure.com", "amazonaws.com", "k8s.aws", "x-k8s.io",
	"karpenter.sh", "evenkeel.dev", "nvidia.com", "cluster-api",
}

func reserved(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	if !qualified {
		return key == "agentpool" || key == "lifecycle"
	}
	return slices.ContainsFunc(reservedDomains, func(owned string) bool { return domain == owned || strings.HasSuffix(domain, "."+owned) })
}

// extrasFor returns the labels and taints that a copy of a model needs for a pod: its ComputeClass,
// and each label that it selects and tolerates, which keeps other pods off its nodes.
func extrasFor(pod *events.Shape, class *events.ComputeClass, m *model) (of groups.Copy, fault string) {
	has := m.template().Labels
	add := func(key, value string, taint *events.Taint) {
		if of.Labels == nil {
			of.Labels = map[string]string{}
		}
		if _, added := of.Labels[key]; !added && taint != nil {
			of.Taints = append(of.Taints, *taint)
		}
		of.Labels[key] = value
	}
	inClass := func(key string) bool { return has[key] != "" || of.Labels[key] != "" }
	for _, r := range supply.Requirements(pod) {
		if r.Operator != "In" || len(r.Values) != 1 || has[r.Key] != "" {
			continue
		}
		switch taint := toleratedTaint(pod, r.Key, r.Values[0]); {
		case class != nil && slices.Contains(supply.ClassLabels, r.Key):
			add(r.Key, class.Name, taint)
		case reserved(r.Key) || len(pod.NodeAffinity) > 1 && pod.NodeSelector[r.Key] == "":
		case len(validation.IsQualifiedName(r.Key))+len(validation.IsValidLabelValue(r.Values[0])) > 0:
			return of, fmt.Sprintf("%s=%s is not a valid label", r.Key, r.Values[0])
		case taint == nil:
			return of, fmt.Sprintf("the pod selects label %s, which a new group gets only if the pod also tolerates a taint of that key",
				r.Key)
		default:
			add(r.Key, r.Values[0], taint)
		}
	}
	if class != nil && class.Name != supply.DefaultClass && !slices.ContainsFunc(supply.ClassLabels, inClass) {
		add(supply.ClassLabels[1], class.Name, nil)
	}
	if len(of.Labels) > 0 && !m.groups[0].Model.SetsLabels {
		return of, "the provider cannot give a copy of " + m.groups[0].ID + " the labels that the pod selects"
	}
	return of, ""
}

// toleratedTaint returns the taint of a key and value that a pod tolerates by name, or nil.
func toleratedTaint(pod *events.Shape, key, value string) *events.Taint {
	for _, t := range pod.Tolerations {
		if t.Key == key && (t.Operator == string(corev1.TolerationOpExists) || t.Value == value) {
			return &events.Taint{Key: key, Value: value, Effect: cmp.Or(t.Effect, string(corev1.TaintEffectNoSchedule))}
		}
	}
	return nil
}
