package sandbox

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) *object {
	t.Helper()
	var u unstructured.Unstructured
	if err := yaml.Unmarshal([]byte("kind: Any\n"+text), &u); err != nil {
		t.Fatal(err)
	}
	return decode(&u)
}

func TestTheCloudOverridesTheGroupWhichOverridesItsTemplate(t *testing.T) {
	group := parse(t, `
metadata:
  annotations:
    capacity.cluster-autoscaler.kubernetes.io/memory: 32Gi
    capacity.cluster-autoscaler.kubernetes.io/maxPods: lots
    capacity.cluster-autoscaler.kubernetes.io/gpu-type: nvidia.com/gpu
    capacity.cluster-autoscaler.kubernetes.io/gpu-count: "2"
    capacity.cluster-autoscaler.kubernetes.io/labels: disk=ssd,rack=1
    capacity.cluster-autoscaler.kubernetes.io/taints: gpu=declared:NoSchedule
    sandbox.evenkeel.dev/capacity: nvidia.com/gpu=1
    sandbox.evenkeel.dev/reserved: cpu=500m,memory=1Ti
    sandbox.evenkeel.dev/labels: disk-,rack=2
    sandbox.evenkeel.dev/taints: gpu=real:NoSchedule
spec:
  template:
    metadata: {labels: {team: a, node-role.kubernetes.io/worker: "", x.node.cluster.x-k8s.io/pool: p}}
    spec: {failureDomain: zone-a}
`)
	infrastructure := parse(t, `
spec: {template: {spec: {instanceType: m7g.2xlarge}}}
status: {capacity: {cpu: 8, memory: 16Gi}, nodeInfo: {architecture: arm64}}
`)
	terms, err := readTerms(group, Timing{})
	if err != nil {
		t.Fatal(err)
	}
	node := hardware{group: group, infrastructure: infrastructure, terms: terms}.node(parse(t, "metadata: {name: m}"))

	if diff := cmp.Diff(map[string]string{
		corev1.LabelHostname: "m", corev1.LabelOSStable: "linux", corev1.LabelArchStable: "arm64", corev1.LabelTopologyZone: "zone-a",
		corev1.LabelInstanceTypeStable: "m7g.2xlarge", "rack": "2", "node-role.kubernetes.io/worker": "", "x.node.cluster.x-k8s.io/pool": "p",
	}, node.Labels); diff != "" {
		t.Error(diff)
	}
	taints := []corev1.Taint{{Key: "gpu", Value: "real", Effect: "NoSchedule"}, {Key: corev1.TaintNodeNotReady, Effect: "NoSchedule"}}
	if diff := cmp.Diff(taints, node.Spec.Taints); diff != "" {
		t.Error(diff)
	}
	room := node.Status.Allocatable
	got := fmt.Sprint(node.Status.Capacity.Memory(), room.Memory(), room.Cpu(), room.Pods(), room.Name("nvidia.com/gpu", ""))
	if want := "32Gi 0 7500m 110 1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestABadAnnotationIsNamed(t *testing.T) {
	for name, value := range map[string]string{
		"stock": "-1", "shortage": "quiet", "boot-time": "5", "reclaim": "maybe", "capacity": "cpu=-1",
		"taints": "a=b", "attach-limits": "disk", "stok": "1",
	} {
		group := new(object)
		group.Annotations = map[string]string{prefix + name: value}
		if _, err := readTerms(group, Timing{}); err == nil || !strings.Contains(err.Error(), prefix+name) {
			t.Errorf("%s: %s gave %v", name, value, err)
		}
	}
}

func TestMachinesGoInClusterAPIsOrder(t *testing.T) {
	var machines []*object
	for _, text := range []string{
		`metadata: {name: new, creationTimestamp: "2026-01-02T00:00:00Z"}` + "\nstatus: {nodeRef: {name: x}}",
		`metadata: {name: old, creationTimestamp: "2026-01-01T00:00:00Z"}` + "\nstatus: {nodeRef: {name: x}}",
		`metadata: {name: unregistered}`,
		`metadata: {name: x-marked, annotations: {cluster.x-k8s.io/delete-machine: ""}}` + "\nstatus: {nodeRef: {name: x}}",
		`metadata: {name: z-deleting, deletionTimestamp: "2026-01-03T00:00:00Z"}`,
	} {
		machines = append(machines, parse(t, text))
	}
	for policy, last := range map[string]string{"": "new old", "Newest": "new old", "Oldest": "old new"} {
		sortForDeletion(machines, policy)
		var names []string
		for _, m := range machines {
			names = append(names, m.Name)
		}
		if got, want := strings.Join(names, " "), "z-deleting x-marked unregistered "+last; got != want {
			t.Errorf("policy %q: got %s, want %s", policy, got, want)
		}
	}
}
