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
	var c checker
	for i := range spec.InitContainers {
		c.resources(spec.InitContainers[i].Resources, fmt.Sprintf("initContainers[%d].resources", i))
	}
	for i := range spec.Containers {
		c.resources(spec.Containers[i].Resources, fmt.Sprintf("containers[%d].resources", i))
	}
	c.resources(ptr.Deref(spec.Resources, corev1.ResourceRequirements{}), "resources")
	for i, t := range spec.Tolerations {
		at := fmt.Sprintf("tolerations[%d]", i)
		c.oneOf(string(cmp.Or(t.Operator, corev1.TolerationOpEqual)), at+".operator", "Equal", "Exists", "Gt", "Lt")
		c.oneOf(string(cmp.Or(t.Effect, corev1.TaintEffectNoSchedule)), at+".effect", "NoSchedule", "PreferNoSchedule", "NoExecute")
	}
	for i, s := range spec.TopologySpreadConstraints {
		at := fmt.Sprintf("topologySpreadConstraints[%d]", i)
		c.oneOf(string(s.WhenUnsatisfiable), at+".whenUnsatisfiable", "DoNotSchedule", "ScheduleAnyway")
		c.require(s.MaxSkew > 0, "%s.maxSkew must be at least 1", at)
		c.topology(s.TopologyKey, s.LabelSelector, at)
	}
	c.affinity(ptr.Deref(spec.Affinity, corev1.Affinity{}))
	if len(c.faults) > 0 {
		return fmt.Errorf("%s.%s", path, strings.Join(c.faults, "; "+path+"."))
	}
	return nil
}

type checker struct{ review }

func (c *checker) oneOf(value, path string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		c.require(false, "%s is %.40q, not one of %s", path, value, strings.Join(allowed, ", "))
	}
}

func (c *checker) resources(r corev1.ResourceRequirements, path string) {
	c.notNegative(r.Requests, path, "requests")
	c.notNegative(r.Limits, path, "limits")
}

func (c *checker) notNegative(list corev1.ResourceList, path, field string) {
	first := len(c.faults)
	for name, quantity := range list {
		if quantity.Sign() < 0 {
			c.require(false, "%s.%s.%s is negative", path, field, name)
		}
	}
	slices.Sort(c.faults[first:])
}

func (c *checker) affinity(a corev1.Affinity) {
	const required = ".requiredDuringSchedulingIgnoredDuringExecution"
	if a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for i, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for j, r := range term.MatchExpressions {
				at := fmt.Sprintf("affinity.nodeAffinity%s.nodeSelectorTerms[%d].matchExpressions[%d].operator", required, i, j)
				c.oneOf(string(r.Operator), at, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
			}
		}
	}
	for i, term := range ptr.Deref(a.PodAffinity, corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution {
		c.topology(term.TopologyKey, term.LabelSelector, fmt.Sprintf("affinity.podAffinity%s[%d]", required, i))
	}
	for i, term := range ptr.Deref(a.PodAntiAffinity, corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution {
		c.topology(term.TopologyKey, term.LabelSelector, fmt.Sprintf("affinity.podAntiAffinity%s[%d]", required, i))
	}
}

func (c *checker) topology(key string, selector *metav1.LabelSelector, path string) {
	c.require(key != "", "%s.topologyKey is missing", path)
	for i, r := range ptr.Deref(selector, metav1.LabelSelector{}).MatchExpressions {
		c.oneOf(string(r.Operator), fmt.Sprintf("%s.labelSelector.matchExpressions[%d].operator", path, i), "In", "NotIn", "Exists", "DoesNotExist")
	}
}
