package memapi

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	requests "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// schedule binds each pending pod to the node with the most free CPU that its
// requests, node affinity and tolerations allow, or marks it unschedulable.
func schedule(s *store) {
	all, candidates := listAs[corev1.Pod](s, pods), listAs[corev1.Node](s, nodes)
	for _, pod := range all {
		if i := slices.IndexFunc(candidates, func(n *corev1.Node) bool { return n.Name == pod.Spec.NodeName }); i >= 0 {
			occupy(candidates[i], pod)
		}
	}
	for _, pod := range all {
		if pod.Spec.NodeName != "" {
			continue
		}
		verdict := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}
		if open := slices.DeleteFunc(slices.Clone(candidates), func(n *corev1.Node) bool { return !fits(pod, n) }); len(open) > 0 {
			node := slices.MaxFunc(open, func(a, b *corev1.Node) int { return a.Status.Allocatable.Cpu().Cmp(*b.Status.Allocatable.Cpu()) })
			pod.Spec.NodeName = node.Name
			occupy(node, pod)
		} else {
			verdict.Status, verdict.Reason, verdict.Message = corev1.ConditionFalse, corev1.PodReasonUnschedulable, "no node fits the pod"
		}
		pod.Status.Conditions = []corev1.PodCondition{verdict}
		replace(s, pods, pod)
	}
}

func needs(pod *corev1.Pod) corev1.ResourceList {
	all := requests.PodRequests(pod, requests.PodResourcesOptions{})
	all[corev1.ResourcePods] = *quantity.NewQuantity(1, quantity.DecimalSI)
	return all
}

// occupy lowers the allocatable of the scheduler's own copy of a node.
func occupy(node *corev1.Node, pod *corev1.Pod) {
	for name, amount := range needs(pod) {
		if left, ok := node.Status.Allocatable[name]; ok {
			left.Sub(amount)
			node.Status.Allocatable[name] = left
		}
	}
}

func fits(pod *corev1.Pod, node *corev1.Node) bool {
	for name, amount := range needs(pod) {
		if amount.Cmp(node.Status.Allocatable[name]) > 0 {
			return false
		}
	}
	hard := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, hard, false)
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // A bad selector selects nothing.
	return selected && !repelled && !node.Spec.Unschedulable
}
