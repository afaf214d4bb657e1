package watcher_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

// exampleNode is of a type of deploy/examples/savings/types.yaml.
func exampleNode(name, machineType, zone string) *corev1.Node {
	family, size, _ := strings.Cut(machineType, ".")
	cores, _ := strconv.Atoi(size)
	return harness.Node(name, size, fmt.Sprint(cores*map[string]int{"c": 2, "m": 4, "r": 8}[family], "Gi"), map[string]string{
		"karpenter.sh/nodepool": "any", corev1.LabelInstanceTypeStable: machineType, corev1.LabelTopologyZone: zone,
	})
}

// pinned lets the scheduler choose only one node, and still count all nodes for a spread.
func pinned(pod *corev1.Pod, node string) *corev1.Pod {
	pod.Spec.NodeName, pod.Spec.NodeSelector = "", map[string]string{corev1.LabelHostname: node}
	for i := range pod.Spec.TopologySpreadConstraints {
		pod.Spec.TopologySpreadConstraints[i].NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
	}
	return pod
}

func TestTheSchedulerBindsTheEndStateOfSavings(t *testing.T) {
	c := harness.New(t)
	var pods []*corev1.Pod
	for i := range 6 {
		node := fmt.Sprint("old-", i)
		c.Create(exampleNode(node, "m.16", "zone-"+"abc"[i%3:][:1]))
		add := func(app, cpu string, options ...harness.PodOption) {
			options = append(options, harness.OnNode(node), harness.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "true"))
			pod := harness.Pod(app, cpu, options...)
			pod.Name = fmt.Sprint(app, "-", len(pods))
			pods = append(pods, pod)
			c.Create(pod)
		}
		add("zonal", "3", harness.SpreadOver(corev1.LabelTopologyZone))
		add("plain", "2500m")
		add("small", "700m")
	}
	c.WaitRunning("", len(pods))
	c.Eventually("the nodes are open", func() error {
		return harness.Equal(slices.ContainsFunc(c.Nodes(""), func(n corev1.Node) bool { return len(n.Spec.Taints) > 0 }), false)
	})

	var savings struct {
		Before struct{ HourlyPrice float64 }
		After  struct {
			HourlyPrice float64
			Remove      []string
			Moves       map[string]string
			Add         []struct {
				MachineType, Zone string
				Nodes             []string
			}
		}
	}
	command := exec.CommandContext(t.Context(), c.Binary(), "savings", "-o", "json", "--kubeconfig", c.Kubeconfig,
		"--catalogue", filepath.Join(harness.Root(), "deploy/examples/savings/types.yaml"))
	command.Stderr = t.Output()
	out, err := command.Output()
	c.Must(err)
	c.Must(json.Unmarshal(out, &savings))
	if savings.After.HourlyPrice > savings.Before.HourlyPrice/2 {
		t.Fatalf("got %+v", savings)
	}
	for _, name := range savings.After.Remove {
		c.Delete(exampleNode(name, "m.16", ""))
	}
	for _, add := range savings.After.Add {
		for _, name := range add.Nodes {
			c.Create(exampleNode(name, add.MachineType, add.Zone))
		}
	}
	moving := slices.DeleteFunc(slices.Clone(pods), func(p *corev1.Pod) bool { return savings.After.Moves[p.Namespace+"/"+p.Name] == "" })
	for _, pod := range moving {
		// The sandbox may have collected it with its node.
		err := c.Kube.CoreV1().Pods(pod.Namespace).Delete(t.Context(), pod.Name, *metav1.NewDeleteOptions(0))
		if !apierrors.IsNotFound(err) {
			c.Must(err)
		}
	}
	for _, pod := range moving {
		node := savings.After.Moves[pod.Namespace+"/"+pod.Name]
		pod.Name += "-again"
		c.Create(pinned(pod, node))
	}
	c.WaitRunning("", len(pods))
}
