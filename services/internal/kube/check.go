package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// checkSpec finds the slips in a hand-written pod that the API server would
// refuse, and that would otherwise change a plan in silence.
func checkSpec(spec *corev1.PodSpec, path string) error {
	var r review
	for i := range spec.InitContainers {
		r.within("initContainers", i, func() { r.resources(spec.InitContainers[i].Resources) })
	}
	for i := range spec.Containers {
		r.within("containers", i, func() { r.resources(spec.Containers[i].Resources) })
	}
	r.resources(ptr.Deref(spec.Resources, corev1.ResourceRequirements{}))
	for i, t := range spec.Tolerations {
		r.within("tolerations", i, func() {
			r.oneOf(string(cmp.Or(t.Operator, corev1.TolerationOpEqual)), "operator", "Equal", "Exists", "Gt", "Lt")
			r.oneOf(string(cmp.Or(t.Effect, corev1.TaintEffectNoSchedule)), "effect", "NoSchedule", "PreferNoSchedule", "NoExecute")
		})
	}
	for i, s := range spec.TopologySpreadConstraints {
		at := fmt.Sprintf("topologySpreadConstraints[%d]", i)
		r.oneOf(string(s.WhenUnsatisfiable), at+".whenUnsatisfiable", "DoNotSchedule", "ScheduleAnyway")
		r.require(s.MaxSkew > 0, "%s.maxSkew must be at least 1", at)
		r.topology(s.TopologyKey, s.LabelSelector, at)
	}
	r.affinity(ptr.Deref(spec.Affinity, corev1.Affinity{}))
	if len(r.faults) > 0 {
		return fmt.Errorf("%s.%s", path, strings.Join(r.faults, "; "+path+"."))
	}
	return nil
}

// within puts a list's item before the faults that a check finds. Every pod of a dump is checked, and next to none needs that text.
func (r *review) within(list string, index int, check func()) {
	first := len(r.faults)
	check()
	for i := first; i < len(r.faults); i++ {
		r.faults[i] = fmt.Sprintf("%s[%d].%s", list, index, r.faults[i])
	}
}

func (r *review) oneOf(value, path string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		r.require(false, "%s is %.40q, not one of %s", path, value, strings.Join(allowed, ", "))
	}
}

func (r *review) resources(stated corev1.ResourceRequirements) {
	r.notNegative(stated.Requests, "requests")
	r.notNegative(stated.Limits, "limits")
}

func (r *review) notNegative(list corev1.ResourceList, field string) {
	first := len(r.faults)
	for name, quantity := range list {
		if quantity.Sign() < 0 {
			r.require(false, "resources.%s.%s is negative", field, name)
		}
	}
	slices.Sort(r.faults[first:])
}

func (r *review) affinity(a corev1.Affinity) {
	const required = ".requiredDuringSchedulingIgnoredDuringExecution"
	if a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for i, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for j, e := range term.MatchExpressions {
				at := fmt.Sprintf("affinity.nodeAffinity%s.nodeSelectorTerms[%d].matchExpressions[%d].operator", required, i, j)
				r.oneOf(string(e.Operator), at, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
			}
		}
	}
	for i, term := range ptr.Deref(a.PodAffinity, corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution {
		r.topology(term.TopologyKey, term.LabelSelector, fmt.Sprintf("affinity.podAffinity%s[%d]", required, i))
	}
	for i, term := range ptr.Deref(a.PodAntiAffinity, corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution {
		r.topology(term.TopologyKey, term.LabelSelector, fmt.Sprintf("affinity.podAntiAffinity%s[%d]", required, i))
	}
}

func (r *review) topology(key string, selector *metav1.LabelSelector, path string) {
	r.require(key != "", "%s.topologyKey is missing", path)
	for i, e := range ptr.Deref(selector, metav1.LabelSelector{}).MatchExpressions {
		at := fmt.Sprintf("%s.labelSelector.matchExpressions[%d].operator", path, i)
		r.oneOf(string(e.Operator), at, "In", "NotIn", "Exists", "DoesNotExist")
	}
}
