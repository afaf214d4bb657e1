package scheduler_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	gpuDriver, linkDriver = "gpu.example.com", "link.example.com"
	gpuAttributes         = `device.attributes["` + gpuDriver + `"]`
)

func selecting(expression string) []resourcev1.DeviceSelector {
	return []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: expression}}}
}

// addDevices gives most nodes GPUs, and a rack links that its nodes share. Some of each are allocated.
func (w *world) addDevices() {
	for name, expression := range map[string]string{
		"gpu": `device.driver == "` + gpuDriver + `"`, "link": `device.driver == "` + linkDriver + `"`,
		"large": `device.driver == "` + gpuDriver + `" && device.capacity["` + gpuDriver + `"].memory.isGreaterThan(quantity("30Gi"))`,
	} {
		class := resourcev1.DeviceClassSpec{Selectors: selecting(expression)}
		w.Create(&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: class})
	}
	for _, name := range namespaces {
		patch := []byte(`{"metadata":{"labels":{"` + resourcev1.DRAAdminNamespaceLabelKey + `":"true"}}}`)
		_, err := w.Kube.CoreV1().Namespaces().Patch(w.T.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
		w.Must(err)
	}
	for _, node := range w.nodes[1:] {
		pool := resourcev1.ResourcePool{Name: node, Generation: 2, ResourceSliceCount: 1}
		current := w.addSlice(resourcev1.ResourceSliceSpec{Driver: gpuDriver, NodeName: &node, Pool: pool}, 1+w.IntN(4))
		if pool.Generation = 1; w.oneIn(4) {
			w.addSlice(resourcev1.ResourceSliceSpec{Driver: gpuDriver, NodeName: &node, Pool: pool}, 8)
		}
		byName := []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{node}}}
		for _, d := range current.Devices {
			if w.oneIn(4) {
				w.allocate(current, d, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: byName}}})
			}
		}
	}
	pool, racks := resourcev1.ResourcePool{Name: "racks", ResourceSliceCount: 1}, onNodes("rack", "r1", "r2").Required
	links := w.addSlice(resourcev1.ResourceSliceSpec{Driver: linkDriver, NodeSelector: racks, Pool: pool}, 3)
	w.allocate(links, links.Devices[0], racks)
}

func (w *world) addSlice(spec resourcev1.ResourceSliceSpec, devices int) resourcev1.ResourceSliceSpec {
	for i := range devices {
		memory := resourcev1.DeviceCapacity{Value: resource.MustParse(pick(w, "24Gi", "80Gi"))}
		spec.Devices = append(spec.Devices, resourcev1.Device{
			Name: fmt.Sprint("device-", i), Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": memory},
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
				"model": {StringValue: new(pick(w, "lark", "heron"))}, "numa": {IntValue: new(pick[int64](w, 0, 1))},
				"firmware": {VersionValue: new(pick(w, "1.9.0", "1.10.0"))}, "cooled": {BoolValue: new(w.oneIn(2))},
			},
		})
	}
	w.Create(&resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: w.name("slice")}, Spec: spec})
	return spec
}

// allocate reserves the claim too, or the scheduler would deallocate it for a pod that it cannot place.
func (w *world) allocate(slice resourcev1.ResourceSliceSpec, d resourcev1.Device, nodes *corev1.NodeSelector) {
	claim := w.deviceClaim("default", exactly("gpu", 1))
	result := resourcev1.DeviceRequestAllocationResult{Request: "only", Driver: slice.Driver, Pool: slice.Pool.Name, Device: d.Name}
	if w.oneIn(5) {
		result.AdminAccess = new(true)
	}
	claim.Status.Allocation = &resourcev1.AllocationResult{NodeSelector: nodes}
	claim.Status.Allocation.Devices.Results = []resourcev1.DeviceRequestAllocationResult{result}
	claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: "holder", UID: "holder"}}
	_, err := w.Kube.ResourceV1().ResourceClaims(claim.Namespace).UpdateStatus(w.T.Context(), claim, metav1.UpdateOptions{})
	w.Must(err)
	w.allocated = append(w.allocated, claim.Name)
}

func (w *world) deviceClaim(namespace string, asked resourcev1.DeviceClaim) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: w.name("devices")}}
	claim.Spec.Devices = asked
	claim, err := w.Kube.ResourceV1().ResourceClaims(namespace).Create(w.T.Context(), claim, metav1.CreateOptions{})
	w.Must(err)
	return claim
}

func (w *world) useClaim(p *corev1.Pod, name string) {
	p.Spec.ResourceClaims = append(p.Spec.ResourceClaims, corev1.PodResourceClaim{Name: w.name("entry"), ResourceClaimName: &name})
}

func claiming(asked func(*world) resourcev1.DeviceClaim) step {
	return func(w *world, p *corev1.Pod) { w.useClaim(p, w.deviceClaim(p.Namespace, asked(w)).Name) }
}

func exactly(class string, count int) resourcev1.DeviceClaim {
	exact := &resourcev1.ExactDeviceRequest{DeviceClassName: class, Count: int64(count)}
	return resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "only", Exactly: exact}}}
}

func someDevices(w *world) resourcev1.DeviceClaim {
	return exactly(pick(w, "gpu", "gpu", "large"), 1+w.IntN(2))
}

func attachedDevices(w *world) resourcev1.DeviceClaim { return exactly("link", 1+w.IntN(3)) }

func selectedDevices(w *world) resourcev1.DeviceClaim {
	asked := someDevices(w)
	asked.Requests[0].Exactly.Selectors = selecting(gpuAttributes + pick(w,
		`.model == "heron"`, `["numa"] == 1`, `.cooled`, `.firmware.isGreaterThan(semver("1.9.5"))`, `.exists(name, name == "model")`))
	return asked
}

func allDevices(w *world) resourcev1.DeviceClaim {
	asked := exactly(pick(w, "gpu", "large"), 0)
	asked.Requests[0].Exactly.AllocationMode = resourcev1.DeviceAllocationModeAll
	return asked
}

func firstAvailable(w *world) resourcev1.DeviceClaim {
	return resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "either", FirstAvailable: []resourcev1.DeviceSubRequest{
		{Name: "first", DeviceClassName: "large", Count: 2},
		{Name: "second", DeviceClassName: pick(w, "gpu", "link"), Count: pick[int64](w, 2, 3)},
	}}}}
}

func matchingDevices(w *world) resourcev1.DeviceClaim {
	asked := exactly("gpu", 2)
	same := resourcev1.FullyQualifiedName(gpuDriver + pick(w, "/numa", "/model", "/firmware"))
	asked.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: &same}}
	return asked
}

func adminAccess(w *world) resourcev1.DeviceClaim {
	asked := exactly("gpu", 2+w.IntN(2))
	asked.Requests[0].Exactly.AdminAccess = new(true)
	return asked
}

// allocatedClaim spares pods of other namespaces, since the scheduler does not even try one whose claim is missing.
func allocatedClaim(w *world, p *corev1.Pod) {
	if p.Namespace == "default" {
		w.useClaim(p, pick(w, w.allocated...))
	}
}

func unusableDevices(w *world, p *corev1.Pod) {
	failing := exactly("gpu", 1)
	failing.Requests[0].Exactly.Selectors = selecting(gpuAttributes + ".absent")
	w.useClaim(p, w.deviceClaim(p.Namespace, pick(w, failing, exactly("absent", 1))).Name)
}
