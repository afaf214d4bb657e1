package sandbox_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func annotation(name, value string) []byte {
	return fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, name, value)
}

func taints(node corev1.Node) (keys []string) {
	for _, taint := range node.Spec.Taints {
		keys = append(keys, taint.Key)
	}
	slices.Sort(keys)
	return keys
}

func waitTaints(c *harness.Cluster, want ...string) {
	c.T.Helper()
	c.Eventually("the node has its taints", func() error {
		nodes := c.Nodes("")
		if len(nodes) != 1 {
			return harness.Equal(len(nodes), 1)
		}
		return harness.Equal(taints(nodes[0]), want)
	})
}

func TestEveryKindGrowsAndGivesUpTheMarkedMachine(t *testing.T) {
	for _, version := range []string{"v1beta1", "v1beta2"} {
		t.Run(version, func(t *testing.T) {
			c := harness.New(t, "--cluster-api-version", version)
			for _, kind := range []string{"MachineDeployment", "MachineSet", "MachinePool"} {
				name := strings.ToLower(kind)
				c.AddGroups(harness.Group{Name: name, Kind: kind, Replicas: 3, Cloud: map[string]string{"delete-time": "1h"}})
				nodes := c.WaitNodes(name, 3)
				marked := nodes[2].Name // Unmarked, it would be the last to go.
				c.Create(harness.Pod(name, "1", harness.OnNode(marked)))
				c.WaitRunning(name, 1)

				_, err := c.ClusterAPI("Machine").Patch(t.Context(), marked, types.MergePatchType,
					annotation("cluster.x-k8s.io/delete-machine", "yes"), metav1.PatchOptions{})
				c.Must(err)
				c.Resize(name, 2)
				c.Eventually("the marked machine is deleting", func() error { return harness.Equal(c.Machines(name)[2].Phase, "Deleting") })
				c.SetCloud(name, "delete-time", "")
				left := c.WaitNodes(name, 2)
				c.Must(harness.Equal([]string{left[0].Name, left[1].Name}, []string{nodes[0].Name, nodes[1].Name}))
				c.WaitSizes(map[string]int{name: 2})
				c.WaitRunning(name, 0)
			}
			c.Eventually("the pool lists its machines", func() error {
				pool, err := c.ClusterAPI("MachinePool").Get(t.Context(), "machinepool", metav1.GetOptions{})
				c.Must(err)
				ids, _, err := unstructured.NestedStringSlice(pool.Object, "spec", "providerIDList")
				c.Must(err)
				nodes := c.Nodes("machinepool")
				return harness.Equal(ids, []string{nodes[0].Spec.ProviderID, nodes[1].Spec.ProviderID})
			})
			c.Must(c.ClusterAPI("MachineDeployment").Delete(t.Context(), "machinedeployment", metav1.DeleteOptions{}))
			c.WaitNodes("machinedeployment", 0)
			c.Sandbox.Stop()
		})
	}
}

func TestANodeBootsInStepsAndRunsPods(t *testing.T) {
	c := harness.New(t, "--node-leases")
	c.Create(harness.DaemonSet("agent", "100m", harness.Tolerating("network")),
		harness.DaemonSet("elsewhere", "1", harness.Selecting("no", "such")))
	c.AddGroups(harness.Group{Name: "a", Replicas: 1, Zone: "zone-a", Cloud: map[string]string{
		"ready-time": "1h", "boot-taints": "network:NoSchedule", "boot-taint-time": "1h", "labels": "rack=7",
		"attach-limits": "disk.example.com=5",
	}})
	c.Create(harness.Pod("web", "3", harness.Selecting("rack", "7")))
	waitTaints(c, "network", corev1.TaintNodeNotReady)
	c.SetCloud("a", "ready-time", "0s")
	waitTaints(c, "network")
	c.WaitRunning("agent", 1)
	c.WaitUnschedulable("web", 1)
	c.SetCloud("a", "boot-taint-time", "0s")
	c.WaitRunning("web", 1)

	node := c.Nodes("a")[0]
	c.Must(harness.Equal(node.Status.Allocatable.Cpu().String(), "3930m"))
	c.Must(harness.Equal(len(c.Pods("elsewhere")), 0))
	storage, err := c.Kube.StorageV1().CSINodes().Get(t.Context(), node.Name, metav1.GetOptions{})
	c.Must(err)
	c.Must(harness.Equal(*storage.Spec.Drivers[0].Allocatable.Count, 5))
	c.Eventually("the node has a lease", func() error {
		_, err := c.Kube.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), node.Name, metav1.GetOptions{})
		return err
	})

	c.Delete(harness.Pod("web", "3"))
	c.WaitRunning("web", 0)
	_, err = c.Kube.CoreV1().Nodes().Patch(t.Context(), node.Name, types.MergePatchType,
		annotation("sandbox.evenkeel.dev/unready", "true"), metav1.PatchOptions{})
	c.Must(err)
	waitTaints(c, corev1.TaintNodeNotReady)
}

// failures counts the machines whose status speaks of a shortage.
func failures(c *harness.Cluster) int {
	machines, err := c.ClusterAPI("Machine").List(c.T.Context(), metav1.ListOptions{})
	c.Must(err)
	return strings.Count(fmt.Sprint(machines.Items), "InsufficientInstanceCapacity")
}

func TestStockRunsOutAndIsTakenBack(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "spot", Replicas: 3, Cloud: map[string]string{"stock": "2", "shortage": "silent"}})
	c.WaitNodes("spot", 2)
	c.WaitSizes(map[string]int{"spot": 3})
	c.Must(harness.Equal(failures(c), 0))
	c.SetCloud("spot", "stock", "3")
	c.WaitNodes("spot", 3)

	c.SetCloud("spot", "stock", "1", "shortage", "loud", "reclaim", "true")
	c.WaitNodes("spot", 1)
	c.Eventually("both replacements have failed", func() error { return harness.Equal(failures(c), 2) })
	c.Resize("spot", 1)
	c.WaitSizes(map[string]int{"spot": 1})
	c.Must(harness.Equal(failures(c), 0))
}

func TestABadGroupOrAForeignNodeIsLeftAlone(t *testing.T) {
	c := harness.New(t, "--virtual-node", "serverless")
	foreign := harness.Node("real", "4", "8Gi", nil)
	foreign.Spec.ProviderID = "kind://docker/real"
	c.Create(foreign, harness.Pod("theirs", "1", harness.OnNode("real")))
	c.AddGroups(harness.Group{Name: "bad", Replicas: 1, Cloud: map[string]string{"stock": "plenty"}}, harness.Group{Name: "good", Replicas: 1})
	c.Create(harness.Pod("huge", "500", harness.Tolerating("virtual-kubelet.io/provider")))

	c.WaitNodes("good", 1)
	c.Must(harness.Equal(c.WaitRunning("huge", 1)[0].Spec.NodeName, "serverless"))
	c.Sandbox.WaitFor("annotation sandbox.evenkeel.dev/stock")
	c.Must(harness.Equal(len(c.Machines("bad")), 0))
	c.Must(harness.Equal(c.Pods("theirs")[0].Status.Phase, corev1.PodPending))
}

func TestARealClusterAPIIsRefused(t *testing.T) {
	c := harness.New(t)
	c.Sandbox.Stop()
	crds := c.Dynamic.Resource(schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	})
	label := func(value string) {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{"sandbox.evenkeel.dev/version":%s}}}`, value)
		_, err := crds.Patch(t.Context(), "machines.cluster.x-k8s.io", types.MergePatchType, patch, metav1.PatchOptions{})
		c.Must(err)
	}
	label("null")
	defer label(`"v1beta2"`)
	c.Sandbox.Restart()
	c.Sandbox.WaitFor("has a real Cluster API")
	c.Must(harness.Equal(c.Sandbox.Wait(), 1))
}

// BenchmarkThousandNodes measures the time until 1,000 nodes are Ready, each with a DaemonSet pod.
func BenchmarkThousandNodes(b *testing.B) {
	for range b.N {
		b.StopTimer()
		c := harness.New(b)
		c.Create(harness.DaemonSet("agent", "100m"))
		b.StartTimer()
		c.AddGroups(harness.Group{Name: "large", Replicas: 1000, Max: 1000})
		c.Within(10*harness.Patience, "the machines run", func() error {
			group, err := c.ClusterAPI("MachineDeployment").Get(b.Context(), "large", metav1.GetOptions{})
			c.Must(err)
			ready, _, err := unstructured.NestedInt64(group.Object, "status", "readyReplicas")
			c.Must(err)
			return harness.Equal(ready, 1000)
		})
		c.WaitNodes("large", 1000)
		c.WaitRunning("agent", 1000)
		c.Sandbox.Stop()
		b.ReportMetric(c.Sandbox.CPUTime().Seconds(), "sandbox-cpu-s")
	}
}
