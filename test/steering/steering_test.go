// Package steering_test checks that kube-scheduler follows nominations, and that no node stays closed for them.
package steering_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/test/harness"
)

const placing = "evenkeel.dev/placing"

func TestMain(m *testing.M) { harness.Main(m) }

// closed is a group whose nodes register Ready, and with the placing taint.
var closed = harness.Group{Name: "web", Max: 30, Cloud: map[string]string{"taints": placing + ":NoSchedule", "ready-time": "0s"}}

// slow is a group whose nodes have no such taint, and stay not ready for the length of a test.
var slow = harness.Group{Name: "web", Cloud: map[string]string{"ready-time": "1h"}}

type plan struct {
	Placements []struct {
		Node            string
		Pods, Withdrawn []string
	}
}

func createPods(c *harness.Cluster, app string, count int, cpu string, options ...harness.PodOption) {
	for i := range count {
		pod := harness.Pod(app, cpu, options...)
		pod.Name = fmt.Sprint(app, "-", i)
		c.Create(pod)
	}
	c.WaitUnschedulable(app, count)
}

func neverPreempts(p *corev1.PodTemplateSpec) { p.Spec.PreemptionPolicy = new(corev1.PreemptNever) }

// nominations lists an app's pods' nominations, in the order of their names.
func nominations(c *harness.Cluster, app string) (nodes []string) {
	for _, pod := range c.Pods(app) {
		nodes = append(nodes, pod.Status.NominatedNodeName)
	}
	return nodes
}

// nominate writes a nomination as the scheduler does.
func nominate(c *harness.Cluster, pod, node string) {
	patch := fmt.Appendf(nil, `{"status":{"nominatedNodeName":%q}}`, node)
	_, err := c.Kube.CoreV1().Pods(harness.Namespace).Patch(c.T.Context(), pod, types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: "kube-scheduler"}, "status")
	c.Must(err)
}

func closedNodes(c *harness.Cluster) (names []string) {
	for _, node := range c.Nodes("") {
		if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == placing }) {
			names = append(names, node.Name)
		}
	}
	return names
}

func addClosedNode(c *harness.Cluster, name string) {
	node := harness.Node(name, "4", "16Gi", nil)
	node.Spec.Taints = []corev1.Taint{{Key: placing, Effect: corev1.TaintEffectNoSchedule}}
	c.Create(node)
}

func waitOpen(c *harness.Cluster) {
	c.T.Helper()
	c.Eventually("every node is open", func() error { return harness.Equal(closedNodes(c), nil) })
}

// A node holds two small pods or one large. Unsteered, the small ones, which are first in the queue, would take a node each.
func TestPodsAreBoundWhereThePlanPutThem(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(closed)
	createPods(c, "small", 4, "1800m", neverPreempts)
	createPods(c, "large", 2, "3500m", neverPreempts)
	c.Run()
	pods := append(c.WaitRunning("small", 4), c.WaitRunning("large", 2)...)
	c.Must(c.HasSizes(map[string]int{"web": 4}))
	planned := map[string]string{}
	for _, p := range harness.Decoded[plan](c, "plan") {
		for _, placement := range p.Placements {
			for _, pod := range placement.Pods {
				planned[pod] = placement.Node
			}
		}
	}
	for _, pod := range pods {
		c.Must(harness.Equal(pod.Spec.NodeName, planned[harness.Namespace+"/"+pod.Name]))
	}
	waitOpen(c)
}

func TestAClearedNominationIsRenewedAndThatOfPreemptionIsLeftAlone(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(slow)
	createPods(c, "api", 1, "1")
	createPods(c, "batch", 1, "1", neverPreempts)
	c.Run()
	node := ""
	c.Eventually("both pods are nominated for the node that is not ready", func() error {
		if nodes := c.Nodes(""); len(nodes) > 0 {
			node = nodes[0].Name
		}
		return harness.Equal(slices.Concat(nominations(c, "api"), nominations(c, "batch"), []string{fmt.Sprint(node != "")}),
			[]string{node, node, "true"})
	})

	nominate(c, "batch-0", "elsewhere")
	nominate(c, "api-0", "")
	c.Eventually("the nomination is renewed", func() error { return harness.Equal(nominations(c, "api"), []string{node}) })
	c.Consistently(2*time.Second, "the other stays", func() error { return harness.Equal(nominations(c, "batch"), []string{"elsewhere"}) })
}

func TestANominationForANodeThatIsGoneIsWithdrawn(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(slow)
	createPods(c, "batch", 1, "1", neverPreempts)
	c.Run()
	c.Eventually("the pod is nominated", func() error { return harness.Equal(nominations(c, "batch")[0] != "", true) })
	c.Sandbox.Kill()
	c.Must(c.Kube.CoreV1().Nodes().Delete(t.Context(), nominations(c, "batch")[0], metav1.DeleteOptions{}))
	c.Eventually("the nomination is gone", func() error { return harness.Equal(nominations(c, "batch")[0], "") })
}

func TestWithoutSteeringNodesOpenAndPodsRun(t *testing.T) {
	for name, test := range map[string]struct {
		flags    func(*harness.Cluster) []string
		warnings int
	}{
		"switched off": {func(*harness.Cluster) []string { return []string{"--steer-pods=false"} }, 0},
		"forbidden": {func(c *harness.Cluster) []string {
			return []string{"--kubeconfig", c.KubeconfigFor("autoscaler", harness.AutoscalerRules()...)}
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			c := harness.New(t)
			c.AddGroups(closed)
			createPods(c, "first", 3, "3")
			run := c.Run(test.flags(c)...)
			c.WaitRunning("first", 3)
			c.Create(harness.Pod("second", "3"))
			c.WaitRunning("second", 1)
			waitOpen(c)
			c.Must(harness.Equal(strings.Count(run.Output(), "may not patch pods/status"), test.warnings))
			for _, pod := range c.Pods("") {
				c.Must(harness.Equal(slices.ContainsFunc(pod.ManagedFields,
					func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "evenkeel-steering" }), false))
			}
		})
	}
}

func TestAnActuatorWithNeitherPlannerNorBusOpensNodes(t *testing.T) {
	c := harness.New(t)
	addClosedNode(c, "before")
	c.Service("actuator", "--nats-url", "nats://"+c.FreeAddress())
	addClosedNode(c, "after")
	waitOpen(c)
}

func TestADryRunLeavesPodsAndTaintsAlone(t *testing.T) {
	for name, test := range map[string]struct {
		steering string
		prepare  func(*harness.Cluster)
		written  func(*harness.Cluster) bool
	}{
		"no pod is nominated": {
			"--steer-pods=true",
			func(c *harness.Cluster) { createPods(c, "api", 1, "1", neverPreempts) },
			func(c *harness.Cluster) bool { return nominations(c, "api")[0] != "" },
		},
		// With steering off, the actuator opens a node at once.
		"no node is opened": {
			"--steer-pods=false",
			func(c *harness.Cluster) { addClosedNode(c, "new") },
			func(c *harness.Cluster) bool { return len(closedNodes(c)) == 0 },
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := harness.New(t)
			starting := slow
			starting.Replicas = 1
			c.AddGroups(starting)
			c.Eventually("its node has registered", func() error { return harness.Equal(len(c.Nodes("")), 1) })
			test.prepare(c)
			pipeline := c.Services("--dry-run", test.steering) // the actuator hears of the dry run only from the log
			c.WaitPlan("is made", func(harness.Plan) bool { return true })
			pipeline.Actuator.WaitFor("started")
			c.Consistently(4*time.Second, "nothing is written", func() error { return harness.Equal(test.written(c), false) })

			pipeline.Watcher.Stop()
			c.Service("watcher", test.steering)
			c.Eventually("it is written once the dry run has ended", func() error { return harness.Equal(test.written(c), true) })
		})
	}
}
