package kube

import (
	"cmp"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
)

const scaleDownDisabled = autoscalerPrefix + "scale-down-disabled"

// Node converts a node.
func Node(n *corev1.Node) events.Node {
	holds := func(condition corev1.NodeConditionType) bool {
		return slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == condition && c.Status == corev1.ConditionTrue
		})
	}
	tainted := func(key string) bool {
		return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	}
	node := events.Node{
		Name: n.Name, ProviderID: n.Spec.ProviderID, Machine: machineOf(n.Annotations), Created: events.At(n.CreationTimestamp.Time),
		Labels: orNil(n.Labels), Capacity: Resources(n.Status.Capacity), Allocatable: Resources(n.Status.Allocatable),
		Taints: canonical(convertAll(n.Spec.Taints, func(t corev1.Taint) events.Taint {
			return events.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)}
		})),
		Tracked: len(n.ManagedFields) > 0,
		Ready:   holds(corev1.NodeReady) && !tainted(corev1.TaintNodeNotReady),
		Impaired: holds(corev1.NodeDiskPressure) || tainted(corev1.TaintNodeDiskPressure) ||
			holds(corev1.NodeNetworkUnavailable) || tainted(corev1.TaintNodeNetworkUnavailable),
		Suspended: holds("Suspended"),
		Cordoned:  n.Spec.Unschedulable,
		Deleting:  n.DeletionTimestamp != nil,
		Virtual:   n.Labels["type"] == "virtual-kubelet" || tainted("virtual-kubelet.io/provider"),
	}
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue {
			node.NotReadySince = events.At(c.LastTransitionTime.Time)
		}
	}
	node.Conditions, node.Notice = troubles(n), noticeOf(n)
	node.HandLabels, node.HandTaints = setByHand(n)
	switch {
	case strings.EqualFold(n.Annotations[scaleDownDisabled], "true"):
		node.Pinned = scaleDownDisabled
	case forbidsDisruption(n.Annotations):
		node.Pinned = doNotDisrupt
	}
	return node
}

// machineOf reads Cluster API's annotations, whose prefix follows CAPI_GROUP.
func machineOf(annotations map[string]string) string {
	group := cmp.Or(os.Getenv("CAPI_GROUP"), "cluster.x-k8s.io")
	namespace, name := annotations[group+"/cluster-namespace"], annotations[group+"/machine"]
	if namespace == "" || name == "" {
		return ""
	}
	return namespace + "/" + name
}
