package kube

import (
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

func convertResourceSlice(s *resourcev1.ResourceSlice) Converted {
	if len(s.Spec.Devices) == 0 {
		return Converted{}
	}
	slice := events.ResourceSlice{Name: s.Name, Driver: s.Spec.Driver, Node: ptr.Deref(s.Spec.NodeName, "")}
	return Converted{Facts: factsOf(state.ResourceSlices, slice)}
}
