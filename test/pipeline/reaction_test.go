package pipeline_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"evenkeel.dev/evenkeel/test/harness"
)

// BenchmarkReaction measures from when a watch shows a pod refused until one shows its group resized.
func BenchmarkReaction(b *testing.B) {
	c := harness.New(b)
	c.AddGroups(harness.Group{Name: "web", Max: 1000})
	c.Run()
	var took []time.Duration
	// The first round, which is not counted, waits for the services to start.
	react(c, 0)
	for b.Loop() {
		took = append(took, react(c, len(took)+1))
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(took[len(took)/2].Milliseconds()), "median-ms")
	b.ReportMetric(float64(took[len(took)-1].Milliseconds()), "max-ms")
}

func react(c *harness.Cluster, round int) time.Duration {
	ctx, name := c.T.Context(), fmt.Sprint("probe-", round)
	options := metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: new(int64(harness.Patience.Seconds()))}
	groups, err := c.ClusterAPI("MachineDeployment").Watch(ctx, options)
	c.Must(err)
	defer groups.Stop()
	options.FieldSelector = "metadata.name=" + name
	pods, err := c.Kube.CoreV1().Pods(harness.Namespace).Watch(ctx, options)
	c.Must(err)
	defer pods.Stop()

	// Pods that come within a second of each other are a burst, and wait longer.
	c.Consistently(1100*time.Millisecond, "nothing is ordered", func() error { return c.HasSizes(map[string]int{"web": round}) })
	c.Create(harness.Pod(name, "3"))
	for change := range pods.ResultChan() {
		if pod, _ := change.Object.(*corev1.Pod); len(pod.Status.Conditions) > 0 {
			break
		}
	}
	refused := time.Now()
	for change := range groups.ResultChan() {
		group, _ := change.Object.(*unstructured.Unstructured)
		if replicas, _, _ := unstructured.NestedInt64(group.Object, "spec", "replicas"); replicas > int64(round) {
			took := time.Since(refused)
			c.WaitRunning(name, 1)
			return took
		}
	}
	c.T.Fatal("the group was never resized")
	return 0
}
