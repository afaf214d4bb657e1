package lifecycle_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"evenkeel.dev/evenkeel/test/harness"
)

func giveSpotNotice(c *harness.Cluster, name string) {
	c.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := c.Kube.CoreV1().Nodes().Get(c.T.Context(), name, metav1.GetOptions{})
		c.Must(err)
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "aws-node-termination-handler/spot-itn", Effect: "NoSchedule"})
		_, err = c.Kube.CoreV1().Nodes().Update(c.T.Context(), node, metav1.UpdateOptions{})
		return err
	}))
}

func waitEvent(c *harness.Cluster, node, reason string) {
	c.T.Helper()
	c.Eventually("the node has the Event "+reason, func() error {
		selected := metav1.ListOptions{FieldSelector: "involvedObject.name=" + node + ",reason=" + reason}
		found, err := c.Kube.CoreV1().Events("").List(c.T.Context(), selected)
		c.Must(err)
		return harness.Equal(len(found.Items) > 0, true)
	})
}

func TestEverySpotNodeIsNoticedAtOnceDuringAPause(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "spot", Spot: true, MachineType: "m", Price: 0.1, Replicas: 6},
		harness.Group{Name: "steady", MachineType: "m", Price: 0.3})
	nodes, w := c.WaitNodes("spot", 6), newWitness(c)
	c.Create(harness.Deployment("big", 6, "2"), harness.Deployment("web", 12, "500m"), harness.Deployment("lone", 1, "100m"),
		harness.Budget("web", 9), harness.Budget("lone", 1))
	replicas := map[string]int{"big": 6, "web": 12, "lone": 1}
	for app, count := range replicas {
		c.WaitRunning(app, count)
	}
	c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: evenkeel, namespace: kube-system},
		data: {pauseScaleUp: "true", pauseScaleDown: "true", budgets: "[{nodes: 0}]"}}`)
	run(c)
	waitStaying(c, "Paused")
	for _, node := range nodes {
		giveSpotNotice(c, node.Name)
	}
	c.WaitNodes("spot", 0)
	for app, count := range replicas {
		c.WaitRunning(app, count)
	}
	waitEvent(c, nodes[0].Name, "SpotInterruption")
	if fewest := w.readyBetween("pods of web")[0]; fewest < 9 {
		t.Errorf("web fell to %d ready pods, below its disruption budget", fewest)
	}
	c.Must(w.sawOutagesOf())
}

// BenchmarkSpotNotice measures from just before a node is tainted until a watch shows the group of its replacement resized.
func BenchmarkSpotNotice(b *testing.B) {
	c := harness.New(b)
	c.AddGroups(harness.Group{Name: "spot", Spot: true, Replicas: 1})
	c.Create(harness.Deployment("web", 1, "3"))
	c.Run("--leader-elect=false")
	waitStaying(c, "OverThreshold")
	var took []time.Duration
	for b.Loop() {
		c.WaitRunning("web", 1)
		node := c.WaitNodes("spot", 1)[0].Name
		groups, err := c.ClusterAPI("MachineDeployment").Watch(b.Context(), metav1.ListOptions{ResourceVersion: "0"})
		c.Must(err)
		began := time.Now()
		giveSpotNotice(c, node)
		for change := range groups.ResultChan() {
			if size, _, _ := unstructured.NestedInt64(change.Object.(*unstructured.Unstructured).Object, "spec", "replicas"); size > 1 {
				break
			}
		}
		took = append(took, time.Since(began))
		groups.Stop()
		c.Eventually("the node has gone", func() error {
			return harness.Equal(slices.ContainsFunc(c.Nodes("spot"), func(n corev1.Node) bool { return n.Name == node }), false)
		})
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(took[len(took)/2].Milliseconds()), "median-ms")
	b.ReportMetric(float64(took[len(took)-1].Milliseconds()), "max-ms")
}

func TestSwapsForCheaperNodesStrandNoPod(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "dear", CPU: "8", Price: 1, Replicas: 4},
		harness.Group{Name: "small", CPU: "4", Price: 0.2}, harness.Group{Name: "large", CPU: "8", Price: 0.38})
	c.WaitNodes("dear", 4)
	w, replicas := newWitness(c), map[string]int{"3200m": 4, "1700m": 4, "600m": 10, "150m": 16}
	for _, cpu := range []string{"3200m", "1700m", "600m", "150m"} {
		c.Create(harness.Deployment("app-"+cpu, int32(replicas[cpu]), cpu))
		c.WaitRunning("app-"+cpu, replicas[cpu])
	}
	run(c, "--autoscaling-profile=optimize-utilization", "--replace-max-nodes=2")
	c.WaitNodes("dear", 0)
	for cpu, count := range replicas {
		c.WaitRunning("app-"+cpu, count)
	}
	_, swapped := ordersFor(c, "Replacement")
	boughtBack, _ := ordersFor(c, "PendingPods")
	calledOff := slices.ContainsFunc(c.Plans(), func(p harness.Plan) bool { return len(p.Release) > 0 })
	t.Logf("%d nodes were swapped, for %v", swapped, c.Sizes())
	if swapped == 0 || boughtBack > 0 || calledOff {
		t.Errorf("%d nodes were swapped, %d scale-ups were for stranded pods, and a drain was called off: %t", swapped, boughtBack, calledOff)
	}
	c.Must(w.sawOutagesOf())
}

func TestBudgetsChangeWithoutARestart(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "a", Replicas: 2})
	c.WaitNodes("a", 2)
	budgets := func(text string) {
		c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: evenkeel, namespace: kube-system}, data: {budgets: %q}}`, text))
	}
	budgets(`[{nodes: 0, schedule: "* * * * *", duration: 1h, timeZone: Asia/Kathmandu}]`)
	run(c)
	waitStaying(c, "QuietHours")
	budgets(`[{nodes: lots}]`)
	waitStaying(c, "NodeBudget")
	last := c.Plans()[len(c.Plans())-1]
	c.Must(errors.Join(harness.Equal(last.Problems[0].Object, "ConfigMap/kube-system/evenkeel"), c.HasSizes(map[string]int{"a": 2})))
	budgets(`[{nodes: 1}]`)
	c.WaitNodes("a", 0)
	if slices.ContainsFunc(c.Plans(), func(p harness.Plan) bool { return len(p.ScaleDown) > 1 }) {
		t.Error("a plan removed both nodes")
	}
}
