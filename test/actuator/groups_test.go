package actuator_test

import (
	"crypto/rand"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

// openWithModel returns a stage whose actuator may create groups, with one to copy.
func openWithModel(t *testing.T, settings ...string) (*stage, harness.Group) {
	c, model := harness.New(t), harness.Group{Name: "model", Template: "model"}
	c.AddTemplate("model", "small")
	c.AddGroups(model)
	return open(c, cast{settings: settings, rules: append(harness.AutoscalerRules(), harness.CreationRules()...)}), model
}

// creation is a plan that creates a group and buys one node in it.
func creation(model harness.Group, name string) events.Plan {
	g := harness.Group{Name: name}
	return events.Plan{ScaleUp: []events.ScaleUp{growth(g, 0, 1)}, CreateGroups: []events.CreateGroup{{
		Order: rand.Text(), NodeGroup: g.ID(), Name: name, Model: model.ID(), MachineType: "large", Max: 3,
		GroupOrigin: events.GroupOrigin{Offering: name}, Capacity: events.Resources{"cpu": 16000, "memory": 1 << 36},
	}}}
}

func (s *stage) deleteGroup(name string) (order string) {
	deletion := events.DeleteGroup{Order: rand.Text(), NodeGroup: harness.Group{Name: name}.ID()}
	s.publish(events.Plan{DeleteGroups: []events.DeleteGroup{deletion}})
	return deletion.Order
}

func TestGroupsAreCreatedGrownAndDeleted(t *testing.T) {
	s, model := openWithModel(t)
	t.Run("a slow creation holds up only its own scale-up", func(t *testing.T) {
		s, plan := s.in(t), creation(model, "slow")
		plan.Time = events.At(time.Now().Add(-15 * time.Second))
		s.proxy.holdNext("POST /apis/cluster.x-k8s.io")
		s.publish(plan)
		held := s.heldWrite()
		s.publish(events.Plan{CreateGroups: plan.CreateGroups})
		s.expect(s.grow(model, 0, 1), events.Applied, "")
		time.Sleep(time.Until(plan.Time.Std().Add(21 * time.Second))) // past the life of an order
		held.pass()
		s.expect(plan.CreateGroups[0].Order, events.Applied, "large")
		s.expect(plan.ScaleUp[0].Order, events.Applied, "")
		s.Must(harness.Equal(len(s.proxy.written("POST /apis/cluster.x-k8s.io")), 1))
		s.expect(s.deleteGroup("slow"), events.Refused, "not empty")
		s.expect(s.deleteGroup("model"), events.Refused, "did not create")
	})
	t.Run("an old order waits for a repeat", func(t *testing.T) {
		s, plan := s.in(t), creation(model, "late")
		plan.Time = events.At(time.Now().Add(-time.Minute))
		s.publish(plan)
		s.Consistently(time.Second, "nothing is created", func() error { return harness.Equal(s.Created(), []string{"slow", "slow"}) })
		s.publish(events.Plan{CreateGroups: plan.CreateGroups})
		s.expect(plan.ScaleUp[0].Order, events.Applied, "")
	})
	t.Run("a failed creation refuses its scale-up", func(t *testing.T) {
		s, plan := s.in(t), creation(harness.Group{Name: "absent"}, "failed")
		s.publish(plan)
		s.expect(plan.CreateGroups[0].Order, events.Refused, "absent does not exist")
		s.expect(plan.ScaleUp[0].Order, events.Refused, "not created")
	})
	t.Run("a resize stops a deletion that is on its way", func(t *testing.T) {
		s, plan := s.in(t), creation(model, "raced")
		s.publish(events.Plan{CreateGroups: plan.CreateGroups})
		s.expect(plan.CreateGroups[0].Order, events.Applied, "")
		s.proxy.holdNext("DELETE")
		order := s.deleteGroup("raced")
		held := s.heldWrite()
		s.patch("MachineDeployment", "raced", `{"spec":{"replicas":1}}`)
		held.pass()
		s.expect(order, events.Refused, "not empty")
	})
	t.Run("an empty group goes with its template", func(t *testing.T) {
		s, plan, before := s.in(t), creation(model, "brief"), s.Created()
		s.publish(events.Plan{CreateGroups: plan.CreateGroups})
		s.expect(plan.CreateGroups[0].Order, events.Applied, "")
		s.expect(s.deleteGroup("brief"), events.Applied, "")
		s.Must(harness.Equal(s.Created(), before))
		for _, reason := range []string{"CreatedNodeGroup", "FailedToCreateNodeGroup", "DeletedNodeGroup"} {
			s.Eventually("there is an Event "+reason, func() error {
				found, err := s.Kube.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
				s.Must(err)
				return harness.Equal(len(found.Items) > 0, true)
			})
		}
	})
}

func TestADryRunCreatesAndDeletesNothing(t *testing.T) {
	s, model := openWithModel(t, "--dry-run")
	plan := creation(model, "new")
	s.publish(plan)
	s.expect(plan.CreateGroups[0].Order, events.NotApplied, "")
	s.expect(s.deleteGroup("new"), events.NotApplied, "")
	s.Must(harness.Equal(len(s.proxy.written("")), 0))
}
