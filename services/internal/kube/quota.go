package kube

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// mostQuotaLimits is the API's own limit.
const mostQuotaLimits = 20

type quotaSpec struct {
	Selector *metav1.LabelSelector `json:"selector"`
	Limits   struct {
		Resources limitList `json:"resources"`
	} `json:"limits"`
}

func convertQuota(u *unstructured.Unstructured) Converted {
	var r review
	quota := events.CapacityQuota{Name: u.GetName(), UID: string(u.GetUID()), Generation: u.GetGeneration()}
	if spec, ok := decodeSpec[quotaSpec](u, &r); ok {
		selector, limits := cmp.Or(spec.Selector, &metav1.LabelSelector{}), spec.Limits.Resources
		_, err := metav1.LabelSelectorAsSelector(selector)
		r.require(err == nil, "spec.selector: %.300v", err)
		r.require(len(limits) > 0 && len(limits) <= mostQuotaLimits, "spec.limits.resources needs from 1 to %d entries", mostQuotaLimits)
		quota.Selector, quota.Limits = *labelSelector(selector), r.limits(limits, "spec.limits.resources")
	}
	quota.Fault = r.fault()
	return Converted{Facts: append(factsOf(state.CapacityQuotas, quota), r.problems("CapacityQuota/"+quota.Name)...)}
}
