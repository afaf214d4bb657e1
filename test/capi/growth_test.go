package capi_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"evenkeel.dev/evenkeel/test/capi"
	"evenkeel.dev/evenkeel/test/harness"
)

func TestAGroupGrowsFromZeroAndLosesExactlyItsIdleNodes(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"v1beta1", "v1beta2"} {
		t.Run(version, func(t *testing.T) {
			c := capi.New(t)
			c.AddGroups(capi.Group{Name: "a"})
			c.RunWithEnv([]string{"CAPI_VERSION=" + version}, "--scale-down-unneeded-time=3s")
			names := []string{"p0", "p1", "p2", "p3"}
			for _, name := range names {
				c.Create(harness.Pod(name, "3"))
			}
			nodeOf := map[string]string{}
			for _, name := range names {
				nodeOf[name] = c.WaitRunning(name, 1)[0].Spec.NodeName
			}
			nodes := c.WaitSize("a", 4)
			c.Delete(harness.Pod("p1", "3"), harness.Pod("p2", "3"))
			c.Must(harness.Equal(c.WaitSize("a", 2), without(nodes, nodeOf["p1"], nodeOf["p2"])))
			c.WaitNodes("", 2)
			c.Must(harness.Equal(slices.Max(c.Sizes("a")), 4))
		})
	}
}

func TestPodsFallBackFromAGroupThatIsOutOfStock(t *testing.T) {
	c := capi.New(t)
	c.AddGroups(capi.Group{Name: "cheap", Hardware: capi.Hardware{Fault: capi.OutOfStock}}, capi.Group{Name: "dear", Price: 2})
	c.Run()
	c.Create(harness.Deployment("web", 1, "3"))
	c.WaitRunning("web", 1)
	waitSaid(c, "InsufficientInstanceCapacity")
	c.WaitSize("cheap", 0)
	hasHad(c, "cheap", 0, 1, 0)
	hasHad(c, "dear", 0, 1)
}

func TestAHealthCheckThatReplacesMachinesDoesNotRestartTheClock(t *testing.T) {
	c := capi.New(t)
	slow := func(d *clusterv1.MachineDeployment) {
		d.Annotations["cluster.x-k8s.io/autoscaling-options-maxnodeprovisiontime"] = "20s"
	}
	c.AddGroups(capi.Group{Name: "cheap", Hardware: capi.Hardware{Fault: capi.NeverBoots}, Edit: slow}, capi.Group{Name: "dear", Price: 2})
	c.Manage(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineHealthCheck, metadata: {name: cheap, namespace: $NAME},
  spec: {clusterName: $NAME, selector: {matchLabels: {cluster.x-k8s.io/deployment-name: cheap}}, checks: {nodeStartupTimeoutSeconds: 5}}}`)
	c.Run()
	c.Create(harness.Deployment("web", 1, "3"))
	waitSaid(c, "counting the machines that it replaced")
	c.WaitRunning("web", 1)
	c.WaitSize("cheap", 0)
	hasHad(c, "cheap", 0, 1, 0)
}

func TestReplicasThatAPreflightCheckHoldsBackAreTakenBack(t *testing.T) {
	c := capi.New(t)
	c.AddGroups(capi.Group{Name: "a", Replicas: 1}, capi.Group{Name: "b", Price: 2})
	first := c.WaitSize("a", 1)
	occupy(c, first...)
	const controlPlane = "{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: ToyControlPlane, " +
		"metadata: {name: $NAME, namespace: $NAME}, "
	c.Manage(controlPlane + "spec: {version: v1.34.1}}")
	c.Create(harness.Deployment("web", 2, "3"))
	c.WaitUnschedulable("web", 2)
	running := c.Run("--initial-node-group-backoff-duration=1h")
	waitSaid(c, "is upgrading")
	hasHad(c, "a", 1, 3, 1)
	staysAt(c, time.Second, "b", 0, 2, 0)
	for _, plan := range c.Plans() {
		if slices.ContainsFunc(plan.Backoffs, func(b harness.Reason) bool { return strings.Contains(b.Message, "out.of.resources") }) {
			t.Fatal("it was taken for a stock-out:", plan.Backoffs)
		}
	}
	running.Stop()
	c.Manage(controlPlane + "spec: {version: $VERSION}}")
	c.Must(harness.Equal(c.WaitSize("a", 1), first))
	c.WaitSize("b", 0)
}

func TestRenewedKubeconfigsAreUsedWithoutARestart(t *testing.T) {
	c := capi.New(t)
	c.AddGroups(capi.Group{Name: "a"})
	clusters := []*harness.Cluster{c.Cluster, c.Management}
	old, renewed := c.Name+"-old", c.Name+"-new"
	var files []string
	for _, cluster := range clusters {
		files = append(files, cluster.KubeconfigFor(old, c.Rights...))
	}
	c.Run("--kubeconfig", files[0], "--cloud-config", files[1])
	c.WaitPlan("at all", func(harness.Plan) bool { return true })
	for i, cluster := range clusters {
		c.Must(os.Rename(cluster.KubeconfigFor(renewed, c.Rights...), files[i]))
	}
	time.Sleep(time.Second) // as Cluster API renews a kubeconfig before it expires
	for _, cluster := range clusters {
		cluster.Delete(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: old}})
	}
	c.Create(harness.Deployment("web", 1, "3"))
	c.WaitRunning("web", 1)
	c.Scale("web", 0)
	c.WaitSize("a", 0)
}
