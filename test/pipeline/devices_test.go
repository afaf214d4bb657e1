package pipeline_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/test/harness"
)

const gpuClaims = `
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec: {selectors: [{cel: {expression: 'device.driver == "gpu.example.com"'}}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: one, namespace: default}
spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}}
`

// gpuSlice is what the driver of the node that is filled in would publish.
const gpuSlice = `
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: %[1]s}
spec:
  driver: gpu.example.com
  nodeName: %[1]s
  pool: {name: %[1]s, generation: 1, resourceSliceCount: 1}
  devices: [{name: a, attributes: {uuid: {string: %[1]s-a}}}, {name: b, attributes: {uuid: {string: %[1]s-b}}}]
`

// Kubernetes' own controller makes the claims, and its scheduler allocates them.
func TestDeviceClaimsGrowAGroupFromZeroAndShrinkIt(t *testing.T) {
	const declares = "capacity.cluster-autoscaler.kubernetes.io/"
	c := harness.New(t)
	gpus := map[string]string{declares + "dra-driver": "gpu.example.com", declares + "gpu-count": "2"}
	c.AddGroups(harness.Group{Name: "accel", Price: 1, Annotations: gpus}, harness.Group{Name: "web", Price: 0.1})
	c.Apply(gpuClaims)
	train := harness.Deployment("train", 5, "100m")
	train.Spec.Template.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("one")}}
	c.Create(train)
	c.WaitUnschedulable("train", 5)
	run := c.Run()
	nodes, sizes := c.WaitNodes("accel", 3), map[string]int{"accel": 3, "web": 0}
	c.Consistently(time.Second, "nodes without slices are not bought again", func() error { return c.HasSizes(sizes) })
	for _, node := range nodes {
		c.Apply(fmt.Sprintf(gpuSlice, node.Name))
	}
	pods := c.WaitRunning("train", 5)
	c.Must(c.HasSizes(sizes))
	run.Stop()

	// One pod stays on each node, so one must move with a new claim.
	kept := map[string]bool{}
	for _, pod := range pods {
		if kept[pod.Spec.NodeName] {
			patch := []byte(`{"metadata":{"annotations":{"controller.kubernetes.io/pod-deletion-cost":"-1"}}}`)
			_, err := c.Kube.CoreV1().Pods(pod.Namespace).Patch(t.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			c.Must(err)
		}
		kept[pod.Spec.NodeName] = true
	}
	c.Scale("train", 3)
	c.WaitRunning("train", 3)
	c.Run("--scale-down-unneeded-time=200ms", "--scale-down-delay-after-add=0s", "--node-delete-delay-after-taint=0s")
	c.WaitSizes(map[string]int{"accel": 2, "web": 0})
	c.WaitRunning("train", 3)
	c.Must(harness.Equal(len(c.ScaleUps()), 1))

	recording := filepath.Join(t.TempDir(), "devices.evk")
	c.Must(harness.Equal(c.Start("record", "--nats-url", c.NATSURL(), recording).Wait(), 0))
	c.Start("replay", recording).WaitFor("all are identical")
}
