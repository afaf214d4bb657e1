package capi_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"evenkeel.dev/evenkeel/test/capi"
	"evenkeel.dev/evenkeel/test/harness"
)

// These tests are about others who set a group's replicas.

const clusterClass = `
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: ToyClusterTemplate, metadata: {name: class, namespace: $NAME},
 spec: {template: {spec: {controlPlaneEndpoint: {host: 127.0.0.1, port: 6443}}}}}
---
{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: ToyControlPlaneTemplate, metadata: {name: class, namespace: $NAME},
 spec: {template: {spec: {}}}}
---
{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: ToyConfigTemplate, metadata: {name: class, namespace: $NAME},
 spec: {template: {spec: {}}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: class, namespace: $NAME}
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: ToyClusterTemplate, name: class}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: ToyControlPlaneTemplate, name: class}
  workers:
    machineDeployments:
      - class: worker
        bootstrap:
          templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: ToyConfigTemplate, name: class}
        infrastructure:
          templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: ToyMachineTemplate, name: class}
        naming: {template: "{{ .machineDeployment.topologyName }}"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: $NAME, namespace: $NAME}
spec:
  topology:
    classRef: {name: class}
    version: $VERSION
    workers:
      machineDeployments:
        - {class: worker, name: fixed, replicas: 0}
        - class: worker
          name: free
          metadata:
            annotations:
              cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
              cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "1"
              evenkeel.dev/hourly-price: "2"
`

func TestAClusterClassGroupScalesUnlessTheTopologySetsItsReplicas(t *testing.T) {
	t.Parallel()
	for _, seesClusters := range []bool{true, false} {
		t.Run(fmt.Sprint("sees Clusters: ", seesClusters), func(t *testing.T) {
			c := capi.Bare(t)
			c.AddTemplate("class", capi.Hardware{})
			c.Manage(clusterClass)
			// Cluster API refuses these beside replicas only if they are in the topology too.
			c.Edit("fixed", func(d *clusterv1.MachineDeployment) {
				d.Annotations = c.MachineDeployment(capi.Group{}).Annotations
			})
			if !seesClusters {
				c.Forbid("list", "clusters")
			}
			c.Run()
			c.Create(harness.Deployment("web", 2, "3"))
			waitSaid(c, "the topology of its Cluster sets its replicas")
			c.WaitSize("free", 1)
			c.Scale("web", 0)
			c.WaitSize("free", 0)
			hasHad(c, "free", 0, 1, 0)
			hasHad(c, "fixed", 0)
		})
	}
}

func TestAGroupWhoseSizeIsPutBackIsLeftAlone(t *testing.T) {
	// putBack does what a GitOps tool would, once the group has been resized.
	putBack := func(c *capi.Cluster, size int32) {
		c.Eventually("the group is resized", func() error { return harness.Equal(len(c.Sizes("kept")), 2) })
		c.Eventually("Cluster API has followed", func() error { return harness.Equal(*c.Group("kept").Status.Replicas != size, true) })
		c.Edit("kept", func(d *clusterv1.MachineDeployment) { d.Spec.Replicas = &size })
		waitSaid(c, fmt.Sprint("something set the group's size back to ", size))
	}
	t.Parallel()
	t.Run("after a scale-up", func(t *testing.T) {
		c := capi.New(t)
		c.AddGroups(capi.Group{Name: "kept"}, capi.Group{Name: "other", Price: 2})
		c.Run()
		c.Create(harness.Deployment("web", 1, "3"))
		putBack(c, 0)
		c.WaitSize("other", 1)
		c.WaitRunning("web", 1)
		hasHad(c, "kept", 0, 1, 0)
	})
	t.Run("after a removal", func(t *testing.T) {
		c := capi.New(t)
		c.AddGroups(capi.Group{Name: "kept", Replicas: 1})
		c.Run()
		putBack(c, 1)
		c.WaitSize("kept", 1)
		staysAt(c, 3*time.Second, "kept", 1, 0, 1)
	})
}

func TestAGroupWithoutAMinimumIsAProblemSinceClusterAPIWouldResetIt(t *testing.T) {
	c := capi.New(t)
	noMinimum := func(d *clusterv1.MachineDeployment) { delete(d.Annotations, clusterv1.AutoscalerMinSizeAnnotation) }
	c.AddGroups(capi.Group{Name: "both"}, capi.Group{Name: "unguarded", Edit: noMinimum})
	for name, want := range map[string]int32{"both": 0, "unguarded": 1} {
		c.Eventually("the group is replaced", func() error {
			replacement := c.Group(name)
			replacement.Spec.Replicas = nil
			if err := c.Client.Update(t.Context(), replacement, client.DryRunAll); err != nil {
				return err
			}
			return harness.Equal(*replacement.Spec.Replicas, want)
		})
	}
	c.Run()
	plan := c.WaitPlan("names the danger", func(p harness.Plan) bool {
		return slices.ContainsFunc(p.Problems, func(p struct{ Object, Message string }) bool { return p.Object == c.ID("unguarded") })
	})
	waitSaid(c, "would reset the group to 1 replica")
	c.Must(harness.Equal(len(plan.Problems), 1))
}
