package kube

import (
	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// podGroupSpec has the fields on which the API's versions agree.
type podGroupSpec struct {
	Policy      schedulingv1beta1.PodGroupSchedulingPolicy      `json:"schedulingPolicy"`
	Constraints schedulingv1beta1.PodGroupSchedulingConstraints `json:"schedulingConstraints"`
}

func convertPodGroup(u *unstructured.Unstructured) Converted {
	var r review
	group := events.PodGroup{Name: nameOf(u)}
	if spec, ok := decodeSpec[podGroupSpec](u, &r); ok {
		r.require((spec.Policy.Gang == nil) != (spec.Policy.Basic == nil), "spec.schedulingPolicy needs exactly one of basic and gang")
		if gang := spec.Policy.Gang; gang != nil {
			r.between("spec.schedulingPolicy.gang.minCount", int64(gang.MinCount), 1, maxCount)
			group.MinCount = int(gang.MinCount)
		}
		for i, topology := range spec.Constraints.Topology {
			r.require(i == 0 && topology.Key != "", "spec.schedulingConstraints.topology needs exactly one key")
			group.TopologyKey = topology.Key
		}
	}
	if len(r.faults) > 0 {
		r.ignored = nil // the other fields are the scheduler's
		return Converted{Facts: r.problems("PodGroup/" + group.Name)}
	}
	return Converted{Facts: factsOf(state.PodGroups, group)}
}

func podGroupOf(p *corev1.Pod) string {
	if group := p.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		return namespaceOf(p) + "/" + *group.PodGroupName
	}
	return ""
}
