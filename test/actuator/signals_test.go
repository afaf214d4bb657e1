package actuator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

func TestSoftTaintsFollowThePlansAndSpareOthers(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a", Replicas: 3}
	nodes := populate(c, g)
	s := open(c, cast{})
	s.patch("Node", nodes[0], fmt.Sprintf(`{"spec":{"taints":[{"key":%q,"value":"1","effect":"PreferNoSchedule"}]}}`, softTaint))
	s.publish(events.Plan{Unneeded: nodes[:2]})
	s.waitTaint(nodes[1], softTaint, true)

	up := growth(g, 3, 4)
	s.publish(events.Plan{ScaleUpOnly: true, ScaleUp: []events.ScaleUp{up}})
	s.expect(up.Order, events.Applied, "")
	c.Must(harness.Equal(tainted(s.node(nodes[1]), softTaint), true))

	s.actuator.Kill()
	s.publish(events.Plan{Unneeded: nodes[2:]})
	s.actuator.Restart()
	s.waitTaint(nodes[2], softTaint, true)
	s.waitTaint(nodes[1], softTaint, false)
	c.Must(harness.Equal(tainted(s.node(nodes[0]), softTaint), true))
}

func TestComputeClassesGetConditions(t *testing.T) {
	c := harness.New(t)
	c.ApplyFiles("deploy/crds/*.yaml")
	c.Apply(`{apiVersion: evenkeel.dev/v1alpha1, kind: ComputeClass, metadata: {name: cheap},
  spec: {priorities: [{spot: true}, {machineFamily: n9}]}}`)
	s := open(c, cast{
		rules: append(harness.AutoscalerRules(), harness.Allow("get list watch update", "evenkeel.dev", "computeclasses computeclasses/status")),
	})
	waitStatus := func(want string) {
		c.Eventually("the status says "+want, func() error {
			class, err := c.Dynamic.Resource(schema.GroupVersionResource{Group: "evenkeel.dev", Version: "v1alpha1",
				Resource: "computeclasses"}).Get(t.Context(), "cheap", metav1.GetOptions{})
			c.Must(err)
			return contains(fmt.Sprint(class.Object["status"]), want)
		})
	}
	const own = "ComputeClass.evenkeel.dev/cheap"
	s.publish(events.Plan{
		Classes:  []events.ClassStatus{{Object: own, IdleRules: []int{1}}, {Object: "ComputeClass.cloud.google.com/cheap", SpotOnly: true}},
		Problems: []events.Problem{{Object: own, Message: "a field is not acted on"}},
	})
	waitStatus("message:spec.priorities[1] matches no node group reason:NoMatchingNodeGroup status:True type:RuleMisconfigured")
	waitStatus("message:a field is not acted on reason:BadField status:True type:CrdMisconfigured")
	s.publish(events.Plan{Classes: []events.ClassStatus{{Object: own}}})
	waitStatus("status:True type:Health")
	c.Must(harness.Equal(len(s.proxy.written("computeclasses")), 2))
}

func contains(text, want string) error {
	if !strings.Contains(text, want) {
		return fmt.Errorf("%q is not in\n%s", want, text)
	}
	return nil
}

func TestEventsAndTheStatusConfigMap(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a", Replicas: 2}
	nodes := populate(c, g)
	c.Create(harness.Deployment("big", 1, "100"), harness.Pod("huge", "1000"), movable("moved", nodes[1]))
	c.WaitUnschedulable("big", 1)
	s := open(c, cast{})
	configMaps := c.Kube.CoreV1().ConfigMaps("kube-system")
	c.Eventually("the status is written", func() error {
		status, err := configMaps.Get(t.Context(), "cluster-autoscaler-status", metav1.GetOptions{})
		if err != nil {
			return err
		}
		return contains(strings.Join(strings.Fields(status.Data["status"]), " "),
			"minSize: 0 nodeCounts: longUnregistered: 0 registered: beingDeleted: 0 notStarted: 0 ready: 2")
	})

	up := growth(g, 2, 3)
	up.For = []events.Demand{{Owner: "ReplicaSet/default/" + c.Pods("big")[0].OwnerReferences[0].Name, Count: 1}}
	unplaced := []events.Unplaced{
		{Pods: []string{"default/huge"}, Reasons: []events.Reason{{NodeGroup: g.ID(), Code: "AtMaximum", Message: "it is full"}}},
	}
	s.publish(events.Plan{ScaleUp: []events.ScaleUp{up}, Unplaced: unplaced})
	s.publish(events.Plan{Unplaced: unplaced})
	c.WaitNodes("a", 3)
	s.expect(s.drain(g, nodes[1]), events.Applied, "")
	c.Eventually("the Events are there, once each", func() error {
		list, err := c.Kube.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "source=cluster-autoscaler"})
		c.Must(err)
		var got []string
		for _, e := range list.Items {
			if got = append(got, fmt.Sprint(e.InvolvedObject.Kind, " ", e.Reason, " ", e.Count)); strings.Contains(e.Reason, "Trigger") {
				got = append(got, e.Message)
			}
		}
		slices.Sort(got)
		return harness.Equal(got, []string{
			"ConfigMap ScaleDown 1", "ConfigMap ScaledUpGroup 1", "Node ScaleDown 1", "Pod NotTriggerScaleUp 1", "Pod ScaleDown 1",
			"Pod TriggeredScaleUp 1",
			"pod didn't trigger scale-up: 1 max node group size reached; MachineDeployment/default/a: it is full",
			"pod triggered scale-up: [{MachineDeployment/default/a 2->3 (max: 10)}]",
		})
	})
	s.actuator.Stop()
	if _, err := configMaps.Get(t.Context(), "cluster-autoscaler-status", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("after a clean stop, reading the status gives %v", err)
	}
}
