package capi_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"evenkeel.dev/evenkeel/test/capi"
	"evenkeel.dev/evenkeel/test/harness"
)

func waitSets(c *capi.Cluster, group string, count int) {
	c.T.Helper()
	c.Eventually("the group has its MachineSets", func() error { return harness.Equal(len(c.Sets(group)), count) })
}

func TestAGroupShrinksOnlyOnceItsRolloutHasEnded(t *testing.T) {
	c := capi.New(t)
	c.AddGroups(capi.Group{Name: "a", Replicas: 1})
	old := c.WaitSize("a", 1)
	c.AddTemplate("slow", capi.Hardware{Fault: capi.NeverBoots})
	c.SetTemplate("a", "slow")
	waitSets(c, "a", 2)
	c.Run()
	waitSaid(c, "its group is rolling out")
	staysAt(c, 2*time.Second, "a", 1)
	c.AddTemplate("next", capi.Hardware{})
	c.SetTemplate("a", "next")
	removal := c.WaitOutcome("removes a node", func(o harness.Outcome) bool { return o.Result == "applied" })
	if removal.Node == old[0] {
		t.Error("the old node was not left to the rollout")
	}
	c.WaitSize("a", 0)
	hasHad(c, "a", 1, 0)
}

func TestARolloutToABrokenTemplateGainsOneReplicaAtMost(t *testing.T) {
	c := capi.New(t)
	c.AddGroups(capi.Group{Name: "a", Replicas: 2})
	occupy(c, c.WaitSize("a", 2)...)
	c.AddTemplate("broken", capi.Hardware{Fault: capi.NeverBoots})
	c.Create(harness.Deployment("web", 1, "3"))
	c.SetTemplate("a", "broken")
	waitSets(c, "a", 2)
	c.Run("--max-node-provision-time=6s", "--initial-node-group-backoff-duration=1s", "--max-node-group-backoff-duration=1s")
	waitSaid(c, "of its new template has not come up")
	c.Consistently(10*time.Second, "the group gains one replica at most", func() error {
		if sizes := c.Sizes("a"); slices.Max(sizes) > 3 {
			return fmt.Errorf("its sizes were %v", sizes)
		}
		return nil
	})
}

func TestAnOnDeleteGroupLosesItsEmptyNodesOfEitherTemplate(t *testing.T) {
	c := capi.New(t)
	c.AddGroups(capi.Group{Name: "a", Replicas: 2, Edit: func(d *clusterv1.MachineDeployment) {
		d.Spec.Rollout.Strategy.Type = clusterv1.OnDeleteMachineDeploymentStrategyType
		// A real machine takes a while to end.
		d.Spec.Template.Annotations = map[string]string{clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/test": ""}
	}})
	old := c.WaitSize("a", 2)
	c.AddTemplate("next", capi.Hardware{})
	c.SetTemplate("a", "next")
	waitSets(c, "a", 2)
	c.Edit("a", func(d *clusterv1.MachineDeployment) { d.Spec.Replicas = new(int32(4)) })
	young := without(c.WaitSize("a", 4), old...)
	busy := []string{old[0], young[0]}
	occupy(c, busy...)
	// A slow MachineDeployment controller can put an old set's count back. That removal fails, and must be tried again.
	c.Run("--scale-down-delay-after-failure=2s")
	hasHad(c, "a", 2, 4, 3, 2)
	c.Edit("a", func(d *clusterv1.MachineDeployment) { d.Spec.Template.Annotations = nil })
	unhook := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":null}}`))
	for _, m := range c.Machines("a") {
		c.Must(client.IgnoreNotFound(c.Client.Patch(t.Context(), &m, unhook)))
	}
	c.Must(harness.Equal(c.WaitSize("a", 2), slices.Sorted(slices.Values(busy))))
	c.Must(harness.Equal(len(c.ScaleUps()), 0))
}

func TestAGroupThatIsPausedBeforeARolloutIsPassedOver(t *testing.T) {
	c := capi.New(t)
	c.AddGroups(capi.Group{Name: "paused"}, capi.Group{Name: "large", Price: 5, Hardware: capi.Hardware{CPU: "8"}})
	waitSets(c, "paused", 1)
	c.Edit("paused", func(d *clusterv1.MachineDeployment) {
		d.Spec.Paused, d.Spec.Template.Spec.InfrastructureRef.Name = new(true), "large"
	})
	c.Run()
	c.Create(harness.Deployment("big", 1, "7"))
	c.WaitRunning("big", 1)
	// This one would fit the old template, but Cluster API leaves such a group's new nodes tainted.
	c.Create(harness.Deployment("small", 1, "3"))
	c.WaitRunning("small", 1)
	hasHad(c, "paused", 0)
}

func TestNodesWhoseKubeletHasASuffixStillTellWhatTheNextWillBe(t *testing.T) {
	c := capi.New(t)
	c.AddGroups(capi.Group{Name: "a", Replicas: 1, Hardware: capi.Hardware{KubeletSuffix: "-eks-1"}})
	occupy(c, c.WaitSize("a", 1)...)
	c.Eventually("Cluster API calls the Machine updating", func() error {
		if !conditions.IsFalse(&c.Machines("a")[0], clusterv1.MachineUpToDateCondition) {
			return errors.New("it does not")
		}
		return nil
	})
	c.Run()
	c.Create(harness.Deployment("web", 1, "3", harness.Selecting(capi.UndeclaredLabel, "true")))
	c.WaitRunning("web", 1)
}
