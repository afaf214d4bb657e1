package kube

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Nominator is the field manager under which evenkeel nominates pods.
const Nominator = "evenkeel-steering"

// handManagers are the field managers that stand for a person at a terminal.
var handManagers = []string{"kubectl-label", "kubectl-edit", "kubectl-patch", "kubectl-taint"}

// owned is those of an object's fields whose manager matters.
type owned struct {
	Metadata struct {
		Labels map[string]struct{} `json:"f:labels"`
	} `json:"f:metadata"`
	Spec struct {
		Taints *struct{} `json:"f:taints"`
	} `json:"f:spec"`
	Status struct {
		Nomination *struct{} `json:"f:nominatedNodeName"`
	} `json:"f:status"`
}

// ownedBy adds up what some managers own.
func ownedBy(o metav1.Object, managers ...string) (fields owned) {
	for _, entry := range o.GetManagedFields() {
		if slices.Contains(managers, entry.Manager) {
			_ = json.Unmarshal(encode(entry.FieldsV1), &fields) // what cannot be read is no evidence either way
		}
	}
	return fields
}

// steered says whether a pod's nomination is evenkeel's. The field changes hands as soon as the scheduler writes it.
func steered(p *corev1.Pod) bool {
	return p.Status.NominatedNodeName != "" && ownedBy(p, Nominator).Status.Nomination != nil
}

func setByHand(n *corev1.Node) (labels []string, taints bool) {
	fields := ownedBy(n, handManagers...)
	for field := range fields.Metadata.Labels {
		if key := strings.TrimPrefix(field, "f:"); metav1.HasLabel(n.ObjectMeta, key) {
			labels = append(labels, key)
		}
	}
	return sorted(labels), fields.Spec.Taints != nil && len(n.Spec.Taints) > 0
}
