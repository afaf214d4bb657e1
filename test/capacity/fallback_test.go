package capacity_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/test/harness"
)

const failure = `{"status":{"conditions":[{"type":"InfrastructureReady","status":"False",
			"reason":"InsufficientResources","message":"InsufficientInstanceCapacity"}]}}`

// BenchmarkFallback measures from just before a spot Machine's failure is written
// until a watch shows the on-demand group resized, with the services as four processes.
func BenchmarkFallback(b *testing.B) {
	c := newCluster(b, false)
	c.Services()
	var took []time.Duration
	for b.Loop() {
		// A shortage is learnt for a zone, so each round has its own.
		took = append(took, fallBack(c, fmt.Sprint("zone-", len(took))))
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(took[len(took)/2].Milliseconds()), "median-ms")
	b.ReportMetric(float64(took[len(took)-1].Milliseconds()), "max-ms")
}

func fallBack(c *harness.Cluster, zone string) time.Duration {
	ctx, first, second := c.T.Context(), stocked(spot, "0", "silent"), onDemand
	first.Name, first.Zone, second.Name, second.Zone = "spot-"+zone, zone, "on-demand-"+zone, zone
	c.AddGroups(first, second)
	c.Create(harness.Deployment(zone, 1, "3", harness.Selecting(classLabel, "thrifty"),
		harness.Selecting("topology.kubernetes.io/zone", zone)))
	c.WaitSizes(map[string]int{first.Name: 1, second.Name: 0})
	c.Consistently(300*time.Millisecond, "the order waits", func() error { return c.HasSizes(map[string]int{first.Name: 1, second.Name: 0}) })
	machine := c.Machines(first.Name)[0].Name
	changes, err := c.ClusterAPI("MachineDeployment").Watch(ctx, metav1.ListOptions{
		FieldSelector: "metadata.name=" + second.Name, ResourceVersion: "0", TimeoutSeconds: new(int64(harness.Patience.Seconds())),
	})
	c.Must(err)
	defer changes.Stop()

	began := time.Now()
	_, err = c.ClusterAPI("Machine").Patch(ctx, machine, types.MergePatchType, []byte(failure), metav1.PatchOptions{}, "status")
	c.Must(err)
	for change := range changes.ResultChan() {
		group, _ := change.Object.(*unstructured.Unstructured)
		if replicas, _, _ := unstructured.NestedInt64(group.Object, "spec", "replicas"); replicas > 0 {
			took := time.Since(began)
			c.WaitRunning(zone, 1)
			return took
		}
	}
	c.T.Fatal("on-demand was never resized")
	return 0
}
