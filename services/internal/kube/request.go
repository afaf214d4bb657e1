package kube

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

const (
	checkCapacity = "check-capacity.autoscaling.x-k8s.io"
	atomicScaleUp = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
	// mostPodSets is the API's own limit.
	mostPodSets = 32
)

type requestSpec struct {
	ProvisioningClassName string `json:"provisioningClassName"`
	PodSets               []struct {
		PodTemplateRef nameRef `json:"podTemplateRef"`
		Count          int32   `json:"count"`
	} `json:"podSets"`
	Parameters map[string]string `json:"parameters"`
}

func convertRequest(u *unstructured.Unstructured) Converted {
	class, _, _ := unstructured.NestedString(u.Object, "spec", "provisioningClassName")
	if class != checkCapacity && class != atomicScaleUp && class != "" || u.GetDeletionTimestamp() != nil {
		return Converted{}
	}
	var r review
	request := events.ProvisioningRequest{
		Name: nameOf(u), UID: string(u.GetUID()), Created: events.At(u.GetCreationTimestamp().Time), CheckOnly: class == checkCapacity,
	}
	r.require(class != "", "spec.provisioningClassName is missing")
	if spec, ok := decodeSpec[requestSpec](u, &r); ok {
		spec.describe(&request, namespaceOf(u), &r)
	}
	describeProgress(u, &request, &r)
	request.Fault = r.fault()
	return Converted{Facts: append(factsOf(state.ProvisioningRequests, request), r.problems("ProvisioningRequest/"+request.Name)...)}
}

func (spec *requestSpec) describe(request *events.ProvisioningRequest, namespace string, r *review) {
	if request.CheckOnly {
		request.NoRetry, request.Instance = spec.Parameters["noRetry"] == "true", spec.Parameters["processorInstance"]
	}
	if len(spec.PodSets) == 0 || len(spec.PodSets) > mostPodSets {
		r.require(false, "spec.podSets needs from 1 to %d entries", mostPodSets)
		return
	}
	for i, set := range spec.PodSets {
		r.require(set.PodTemplateRef.Name != "", "spec.podSets[%d].podTemplateRef.name is missing", i)
		r.between(fmt.Sprintf("spec.podSets[%d].count", i), int64(set.Count), 1, maxCount)
		template := "PodTemplate/" + namespace + "/" + set.PodTemplateRef.Name
		request.PodSets = append(request.PodSets, events.PodSet{Template: template, Count: int(set.Count)})
	}
}

// describeProgress reads the conditions that are never taken back.
func describeProgress(u *unstructured.Unstructured, request *events.ProvisioningRequest, r *review) {
	var decoded struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	err := manifest.Unmarshal(encode(map[string]any{"status": u.Object["status"]}), &decoded)
	r.require(err == nil, "%v", err)
	for _, c := range decoded.Status.Conditions {
		switch {
		case c.Status != metav1.ConditionTrue:
		case c.Type == "Provisioned":
			request.Provisioned = cmp.Or(events.At(c.LastTransitionTime.Time), request.Created)
		case c.Type == "Failed" || c.Type == "BookingExpired" || c.Type == "CapacityRevoked":
			request.Ended = strings.TrimSuffix(fmt.Sprintf("%s: %.500s", c.Type, c.Message), ": ")
		}
	}
}

// consumedRequest names the ProvisioningRequest whose room a pod is to take, if there is one.
func consumedRequest(p *corev1.Pod) string {
	const key = "consume-provisioning-request"
	if name := cmp.Or(p.Annotations["autoscaling.x-k8s.io/"+key], p.Annotations[autoscalerPrefix+key]); name != "" {
		return namespaceOf(p) + "/" + name
	}
	return ""
}
