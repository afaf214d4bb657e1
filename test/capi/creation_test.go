package capi_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"evenkeel.dev/evenkeel/test/capi"
	"evenkeel.dev/evenkeel/test/harness"
)

var (
	small      = capi.Hardware{InstanceType: "cores-4"}
	wholeGroup = []string{"KubeadmConfigTemplate", "Machine", "MachineDeployment", "MachineSet", "ToyMachineTemplate"}
)

// onDemand lets evenkeel create groups of 16 cores, and returns the settings for that.
func onDemand(c *capi.Cluster) []string {
	c.Rights = append(c.Rights, harness.CreationRules()...)
	return []string{"--node-autoprovisioning-enabled", "--catalogue", c.Catalogue("", 4, 16), "--delete-empty-group-time=1s"}
}

// addKubeadmGroup adds a model whose bootstrap template has kubeadm's real schema.
func addKubeadmGroup(c *capi.Cluster) {
	c.Manage(`{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, metadata: {name: join, namespace: $NAME},
  spec: {template: {spec: {joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: node-labels, value: disk=ssd}]}}}}}}`)
	c.AddGroups(capi.Group{Name: "a", Hardware: small, Edit: func(d *clusterv1.MachineDeployment) {
		d.Spec.Template.Spec.Bootstrap = clusterv1.Bootstrap{ConfigRef: clusterv1.ContractVersionedObjectReference{
			APIGroup: "bootstrap.cluster.x-k8s.io", Kind: "KubeadmConfigTemplate", Name: "join",
		}}
	}})
}

func nothingIsLeft(c *capi.Cluster) {
	c.T.Helper()
	c.Eventually("nothing that evenkeel made is left", func() error { return harness.Equal(c.Created(), nil) })
	c.WaitNodes("", 0)
}

func TestAPodThatFitsNoGroupGetsOneAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"v1beta1", "v1beta2"} {
		t.Run(version, func(t *testing.T) {
			c := capi.New(t)
			addKubeadmGroup(c)
			c.RunWithEnv([]string{"CAPI_VERSION=" + version}, onDemand(c)...)
			c.Create(harness.Deployment("train", 1, "12", harness.Selecting("team", "ml"), harness.Tolerating("team")))
			c.WaitRunning("train", 1)
			node := c.WaitNodes("", 1)[0]
			c.Must(harness.Equal(fmt.Sprint(node.Labels["disk"], node.Labels["team"], node.Spec.Taints), "ssdml[{team ml NoSchedule <nil>}]"))
			c.Must(harness.Equal(c.Created(), wholeGroup))
			c.Scale("train", 0)
			nothingIsLeft(c)
			hasHad(c, "a", 0)
		})
	}
}

func TestACopyOfAClusterClassGroupIsOutsideTheTopology(t *testing.T) {
	c := capi.Bare(t)
	c.AddTemplate("class", small)
	c.Manage(clusterClass)
	c.WaitSize("free", 0)
	c.Run(onDemand(c)...)
	c.Create(harness.Deployment("train", 1, "12"))
	c.WaitRunning("train", 1)
	c.Consistently(3*time.Second, "the topology leaves the copy alone", func() error {
		return harness.Equal(c.Created(), []string{"Machine", "MachineDeployment", "MachineSet", "ToyConfigTemplate", "ToyMachineTemplate"})
	})
	c.Scale("train", 0)
	nothingIsLeft(c)
}

func TestARefusedCreationLeavesNothingAndFallsBack(t *testing.T) {
	c := capi.New(t)
	c.AddGroups(capi.Group{Name: "a", Price: 50, Hardware: small})
	settings := onDemand(c)
	c.Forbid("create", "machinedeployments")
	c.Run(settings...)
	c.Create(harness.Deployment("web", 4, "3"))
	c.WaitOutcome("has the API server's words", func(o harness.Outcome) bool {
		return o.Result == "failed" && strings.Contains(o.Message, `cannot create resource "machinedeployments"`)
	})
	c.WaitRunning("web", 4)
	c.Must(harness.Equal(c.Created(), nil))
}

func TestTheActuatorDiesAfterEachWriteForACreatedGroup(t *testing.T) {
	c := capi.New(t)
	addKubeadmGroup(c)
	var awaited sync.Map
	actuator, writes := c.RunApart(func(r *http.Request) bool {
		kind := path.Base(r.URL.Path)
		if r.Method == http.MethodDelete {
			kind = path.Base(path.Dir(r.URL.Path))
		}
		_, fatal := awaited.LoadAndDelete(r.Method + " " + kind)
		return !fatal
	}, onDemand(c)...)
	// dieAt kills the actuator at the first of each of these writes that follow a change.
	dieAt := func(change func(), fatal ...string) {
		t.Helper()
		for _, write := range fatal {
			awaited.Store(write, true)
		}
		change()
		for i := range fatal {
			select {
			case <-writes:
				actuator.Restart()
			case <-time.After(harness.Patience):
				t.Fatalf("only %d of %v were made", i, fatal)
			}
		}
	}
	dieAt(func() { c.Create(harness.Deployment("train", 1, "12")) },
		"POST toymachinetemplates", "POST kubeadmconfigtemplates", "POST machinedeployments", "PATCH scale")
	c.WaitRunning("train", 1)
	c.Must(harness.Equal(c.Created(), wholeGroup))
	dieAt(func() { c.Scale("train", 0) },
		"PATCH scale", "DELETE machinedeployments", "DELETE toymachinetemplates", "DELETE kubeadmconfigtemplates")
	nothingIsLeft(c)
}
