package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	dra "evenkeel.dev/evenkeel/services/internal/decide/devices"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// ResourceSlice converts a ResourceSlice.
func ResourceSlice(s *resourcev1.ResourceSlice) events.ResourceSlice {
	slice := events.ResourceSlice{
		Name: s.Name, Driver: s.Spec.Driver, Node: ptr.Deref(s.Spec.NodeName, ""),
		Pool: s.Spec.Pool.Name, Generation: s.Spec.Pool.Generation, PoolSize: int(s.Spec.Pool.ResourceSliceCount),
	}
	rest := s.Spec
	rest.Driver, rest.NodeName, rest.Pool, rest.Devices = "", nil, resourcev1.ResourcePool{}, slices.Clone(rest.Devices)
	for i, d := range rest.Devices {
		slice.Devices = append(slice.Devices, events.Device{Name: d.Name, Attributes: deviceAttributes(d.Attributes)})
		rest.Devices[i].Attributes = nil
	}
	slice.Spec = string(encode(&rest))
	return slice
}

// deviceAttributes leaves out lists, which are an alpha feature.
func deviceAttributes(given map[resourcev1.QualifiedName]resourcev1.DeviceAttribute) map[string]events.DeviceAttribute {
	all := make(map[string]events.DeviceAttribute, len(given))
	for name, a := range given {
		switch {
		case a.IntValue != nil:
			all[string(name)] = events.DeviceAttribute{Type: "int", Value: strconv.FormatInt(*a.IntValue, 10)}
		case a.BoolValue != nil:
			all[string(name)] = events.DeviceAttribute{Type: "bool", Value: strconv.FormatBool(*a.BoolValue)}
		case a.StringValue != nil:
			all[string(name)] = events.DeviceAttribute{Type: "string", Value: *a.StringValue}
		case a.VersionValue != nil:
			all[string(name)] = events.DeviceAttribute{Type: "version", Value: *a.VersionValue}
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

func deviceClass(c *resourcev1.DeviceClass) events.DeviceClass {
	expression := func(s resourcev1.DeviceSelector) string {
		return ptr.Deref(s.CEL, resourcev1.CELDeviceSelector{}).Expression
	}
	return events.DeviceClass{Name: c.Name, Selectors: convertAll(c.Spec.Selectors, expression)}
}

// ConvertClaimTemplate converts a ResourceClaimTemplate.
func ConvertClaimTemplate(t *resourcev1.ResourceClaimTemplate) Converted {
	asked, problems := claimedDevices(t.Spec.Spec.Devices, "ResourceClaimTemplate/"+nameOf(t), "spec.spec")
	template := events.ResourceClaimTemplate{Name: nameOf(t), Devices: asked}
	return Converted{Facts: append(factsOf(state.ResourceClaimTemplates, template), problems...)}
}

// ConvertClaim converts a ResourceClaim.
func ConvertClaim(c *resourcev1.ResourceClaim) Converted {
	asked, problems := claimedDevices(c.Spec.Devices, "ResourceClaim/"+nameOf(c), "spec")
	claim := events.ResourceClaim{
		Name: nameOf(c), Devices: asked, Deleting: c.DeletionTimestamp != nil,
		Full: len(c.Status.ReservedFor) >= resourcev1.ResourceClaimReservedForMaxSize,
	}
	if owner := metav1.GetControllerOfNoCopy(c); owner != nil && owner.Kind == "Pod" {
		claim.Pod, claim.PodUID = namespaceOf(c)+"/"+owner.Name, string(owner.UID)
		claim.Entry = c.Annotations[resourcev1.PodResourceClaimAnnotation]
	}
	if a := c.Status.Allocation; a != nil {
		claim.Allocation = &events.DeviceAllocation{Devices: dra.Held(a.Devices.Results), Nodes: nodeTerms(a.NodeSelector)}
	}
	return Converted{Facts: append(factsOf(state.ResourceClaims, claim), problems...)}
}

// claimedDevices fills in the API server's defaults, and refuses what the allocator relies on it to refuse.
func claimedDevices(given resourcev1.DeviceClaim, object, path string) (encoded string, problems []Fact) {
	asked := resourcev1.DeviceClaim{Requests: given.DeepCopy().Requests, Constraints: given.Constraints}
	var r review
	for i := range asked.Requests {
		request, at := &asked.Requests[i], fmt.Sprintf("%s.devices.requests[%d]", path, i)
		r.require((request.Exactly != nil) != (len(request.FirstAvailable) > 0),
			"%s needs either exactly or firstAvailable, as in resource.k8s.io/v1", at)
		if exact := request.Exactly; exact != nil {
			r.deviceCount(&exact.AllocationMode, &exact.Count, at+".exactly")
		}
		for j := range request.FirstAvailable {
			sub := &request.FirstAvailable[j]
			r.deviceCount(&sub.AllocationMode, &sub.Count, fmt.Sprintf("%s.firstAvailable[%d]", at, j))
		}
	}
	if len(r.faults) > 0 {
		return "", []Fact{ProblemFact(events.Problem{Object: object, Message: r.faults[0] + ", so its pods get no node"})}
	}
	return string(encode(&asked)), nil
}

func (r *review) deviceCount(mode *resourcev1.DeviceAllocationMode, count *int64, path string) {
	if *mode = cmp.Or(*mode, resourcev1.DeviceAllocationModeExactCount); *mode == resourcev1.DeviceAllocationModeExactCount {
		*count = cmp.Or(*count, 1)
	}
	r.oneOf(string(*mode), path+".allocationMode", "ExactCount", "All")
	r.require(*count >= 0, "%s.count is negative", path)
}

func deviceSource(c corev1.PodResourceClaim) events.DeviceSource {
	return events.DeviceSource{Name: c.Name, Claim: ptr.Deref(c.ResourceClaimName, ""), Template: ptr.Deref(c.ResourceClaimTemplateName, "")}
}
