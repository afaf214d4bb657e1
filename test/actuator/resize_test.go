package actuator_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

func TestEveryKindGrowsAndShrinksInBothVersions(t *testing.T) {
	for version, verbs := range map[string]string{"v1beta2": "get patch", "v1beta1": "get update"} {
		t.Run(version+" with "+verbs, func(t *testing.T) {
			c := harness.New(t, "--cluster-api-version", version)
			rules := harness.AutoscalerRules()
			for i, rule := range rules {
				if strings.HasSuffix(rule.Resources[0], "/scale") {
					rules[i].Verbs = strings.Fields(verbs)
				}
			}
			groups := []harness.Group{{Name: "deployment"}, {Name: "set", Kind: "MachineSet"}, {Name: "pool", Kind: "MachinePool"}}
			c.AddGroups(groups...)
			s := open(c, cast{rules: rules})
			var up, down events.Plan
			for _, g := range groups {
				up.ScaleUp = append(up.ScaleUp, growth(g, 0, 2), growth(g, 2, 3))
			}
			s.publish(up)
			for _, order := range up.ScaleUp {
				s.expect(order.Order, events.Applied, "")
			}
			nodes := map[string][]string{}
			for _, g := range groups {
				nodes[g.Name] = nodesOf(c, g.Name, 3)
				down.ScaleDown = append(down.ScaleDown, s.removal(g, nodes[g.Name][2]))
			}
			s.publish(down)
			for i, g := range groups {
				s.expect(down.ScaleDown[i].Order, events.Applied, "")
				s.expectIntact(g.Name, nodes[g.Name][:2]...)
			}
		})
	}
}

func TestOrdersAreCheckedAgainstTheLiveObjects(t *testing.T) {
	c := harness.New(t)
	a, b := harness.Group{Name: "a", Min: 1, Max: 3, Replicas: 1}, harness.Group{Name: "b", Replicas: 1}
	paused := harness.Group{Name: "paused", Annotations: map[string]string{"cluster.x-k8s.io/paused": ""}}
	unmanaged := harness.Group{
		Name: "unmanaged", Annotations: map[string]string{"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "0"},
	}
	foreign := harness.Group{Name: "foreign"}
	c.AddGroups(paused, unmanaged, foreign, b)
	inA, inB := populate(c, a), nodesOf(c, "b", 1)
	s := open(c, cast{actuator: []string{"--node-group-auto-discovery=clusterapi:clusterName=test"}})
	s.patch("MachineDeployment", "foreign", `{"spec":{"clusterName":"another"}}`)

	s.expect(s.grow(a, 2, 3), events.Refused, "is 1, not 2")
	s.expect(s.grow(a, 1, 4), events.Refused, "over the maximum")
	s.expect(s.grow(a, 1, 0), events.Refused, "no growth")
	s.expect(s.grow(paused, 0, 1), events.Refused, "paused")
	s.expect(s.grow(unmanaged, 0, 1), events.Refused, "max-size")
	s.expect(s.grow(foreign, 0, 1), events.Refused, "--node-group-auto-discovery")
	s.expect(s.grow(harness.Group{Name: "missing"}, 0, 1), events.Refused, "does not exist")
	old := growth(a, 1, 2)
	s.publish(events.Plan{Time: events.At(time.Now().Add(-time.Minute)), ScaleUp: []events.ScaleUp{old}})
	s.expect(old.Order, events.Refused, "old")

	s.expect(s.drain(a, inA[0]), events.Refused, "minimum")
	s.expect(s.drain(b, inA[0]), events.Refused, "is not a Machine of")
	crossed := s.removal(b, inB[0])
	crossed.Node = inA[0]
	cancel := events.Cancel{Order: rand.Text(), NodeGroup: b.ID(), Machine: crossed.Machine}
	s.publish(events.Plan{ScaleDown: []events.ScaleDown{crossed}, Cancel: []events.Cancel{cancel}})
	s.expect(crossed.Order, events.Refused, "as its node")
	s.expect(cancel.Order, events.Refused, "has a node")
	c.Must(harness.Equal(slices.Concat(s.proxy.written("x-k8s.io"), s.proxy.written("/nodes")), nil))
}

func TestGrowthRaces(t *testing.T) {
	c := harness.New(t, "--boot-time=1h")
	g := harness.Group{Name: "a"}
	c.AddGroups(g)
	s := open(c, cast{})
	begin := func(from, to int) (string, *heldWrite) {
		s.proxy.holdNext("/scale")
		order := s.grow(g, from, to)
		return order, s.heldWrite()
	}

	order, write := begin(0, 1)
	s.patch("MachineDeployment", "a", `{"status":{"phase":"Churning"}}`, "status")
	write.pass()
	s.expect(order, events.Applied, "")
	c.Must(harness.Equal(len(s.proxy.written("/scale")), 1))

	order, write = begin(1, 2)
	write.deliver()
	write.timeOut()
	s.expect(order, events.Applied, "")
	c.Must(harness.Equal(len(s.proxy.written("/scale")), 2))

	order, write = begin(2, 3)
	c.Resize("a", 5)
	write.pass()
	s.expect(order, events.Refused, "is 5, not")

	// One order is made but not reported, and the next is never seen.
	order, write = begin(5, 6)
	s.actuator.Kill()
	write.deliver()
	next := s.grow(g, 6, 7)
	s.publish(events.Plan{})
	s.actuator.Restart()
	s.expect(order, events.Applied, "")
	s.expect(next, events.Applied, "")
	c.WaitSizes(map[string]int{"a": 7})
	c.Must(harness.Equal(len(c.Outcomes()), 5))
}

func TestAScaleUpThatLostItsAnswerIsNotMadeTwice(t *testing.T) {
	c := harness.New(t, "--boot-time=1h")
	g := harness.Group{Name: "a"}
	c.AddGroups(g)
	s := open(c, cast{})
	s.proxy.holdNext("/scale")
	order, write := s.grow(g, 0, 1), s.heldWrite()
	write.deliver()
	c.Eventually("there is a machine", func() error { return harness.Equal(len(c.Machines("a")), 1) })
	cancel := events.Cancel{Order: rand.Text(), NodeGroup: g.ID(), Machine: harness.Namespace + "/" + c.Machines("a")[0].Name}
	s.publish(events.Plan{Cancel: []events.Cancel{cancel}})
	c.Consistently(2*time.Second, "the machine stays", func() error { return harness.Equal(c.Sizes()["a"], 1) })
	s.expect(cancel.Order, events.Refused, "may have a node by now")
	write.timeOut()
	s.expect(order, events.Applied, "")
	c.Must(harness.Equal(len(s.proxy.written("/scale")), 1))

	// Someone else takes the growth back before the retry looks.
	s.proxy.holdNext("/scale")
	order, write = s.grow(g, 1, 2), s.heldWrite()
	write.deliver()
	c.Resize("a", 1)
	write.timeOut()
	s.expect(order, events.Failed, "may have grown and shrunk")
	c.Must(harness.Equal(c.Sizes()["a"], 1))
}

func TestDeletionRaces(t *testing.T) {
	c := harness.New(t)
	var groups []harness.Group
	for i := range 8 {
		groups = append(groups, harness.Group{Name: fmt.Sprint("g", i), Replicas: 3})
	}
	c.AddGroups(groups...)
	whole := open(c, cast{})
	// Each race is over the third node, which is the last that the controller would pick by itself.
	race := func(name string, run func(s *stage, g harness.Group, nodes []string)) {
		g := groups[0]
		groups = groups[1:]
		t.Run(name, func(t *testing.T) {
			s := whole.in(t)
			run(s, g, nodesOf(s.Cluster, g.Name, 3))
		})
	}
	untilDecrement := func(s *stage, g harness.Group, node string) (string, *heldWrite) {
		s.proxy.holdNext("/scale")
		order := s.drain(g, node)
		return order, s.heldWrite()
	}

	race("the answer to the decrement is lost", func(s *stage, g harness.Group, nodes []string) {
		order, write := untilDecrement(s, g, nodes[2])
		write.deliver()
		write.timeOut()
		s.expect(order, events.Applied, "")
		s.expectIntact(g.Name, nodes[:2]...)
	})
	race("the decrement arrives after its retry", func(s *stage, g harness.Group, nodes []string) {
		order, write := untilDecrement(s, g, nodes[2])
		write.timeOut()
		s.expect(order, events.Applied, "")
		s.expectIntact(g.Name, nodes[:2]...)
		s.Resize(g.Name, 3)
		write.deliver()
		s.Must(harness.Equal(s.Sizes()[g.Name], 3))
	})
	race("the status changes", func(s *stage, g harness.Group, nodes []string) {
		order, write := untilDecrement(s, g, nodes[2])
		s.patch("MachineDeployment", g.Name, `{"status":{"phase":"Churning"}}`, "status")
		write.pass()
		s.expect(order, events.Applied, "")
		s.expectIntact(g.Name, nodes[:2]...)
	})
	race("someone else adds replicas", func(s *stage, g harness.Group, nodes []string) {
		order, write := untilDecrement(s, g, nodes[2])
		s.Resize(g.Name, 5)
		all := nodesOf(s.Cluster, g.Name, 5)
		write.pass()
		s.expect(order, events.Applied, "")
		s.expectIntact(g.Name, slices.DeleteFunc(all, func(name string) bool { return name == nodes[2] })...)
	})
	race("another deletion absorbs the decrement", func(s *stage, g harness.Group, nodes []string) {
		s.SetCloud(g.Name, "delete-time", "1h")
		s.proxy.holdNext("/machines/")
		order := s.drain(g, nodes[2])
		write := s.heldWrite()
		s.Must(s.ClusterAPI("Machine").Delete(s.T.Context(), nodes[0], metav1.DeleteOptions{}))
		write.pass()
		s.expect(order, events.Failed, "did not delete")
		s.SetCloud(g.Name, "delete-time", "")
		s.expectIntact(g.Name, nodes[1:]...)
	})
	race("someone else has marked a machine", func(s *stage, g harness.Group, nodes []string) {
		s.patch("Machine", nodes[0], annotation("cluster.x-k8s.io/delete-machine", "yes"))
		s.expect(s.drain(g, nodes[2]), events.Refused, nodes[0])
		s.Must(harness.Equal(s.Machines(g.Name)[0].Marked, true))
	})
	race("a rollout is under way", func(s *stage, g harness.Group, nodes []string) {
		s.Apply(fmt.Sprintf(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, spec: {replicas: 0}, metadata: {name: %[1]s-next,
  labels: {cluster.x-k8s.io/cluster-name: test, %s: %[1]s}, annotations: {machinedeployment.clusters.x-k8s.io/revision: "2"},
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, name: %[1]s, uid: any, controller: true}]}}`,
			g.Name, harness.GroupLabel))
		s.expect(s.drain(g, nodes[2]), events.Refused, "rolling out")
		s.expectIntact(g.Name, nodes...)
	})
	race("many cancellations meet the minimum", func(s *stage, g harness.Group, nodes []string) {
		s.SetCloud(g.Name, "stock", "3")
		s.patch("MachineDeployment", g.Name, `{"spec":{"replicas":33},"metadata":{"annotations":{
			"cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size":"4","cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size":"40"}}}`)
		s.WaitSizes(map[string]int{g.Name: 33})
		var plan events.Plan
		for _, m := range s.Machines(g.Name) {
			if m.Node == "" {
				plan.Cancel = append(plan.Cancel, events.Cancel{Order: rand.Text(), NodeGroup: g.ID(), Machine: harness.Namespace + "/" + m.Name})
			}
		}
		s.publish(plan)
		for _, cancel := range plan.Cancel {
			if s.outcome(cancel.Order).Result != string(events.Applied) {
				s.expect(cancel.Order, events.Refused, "minimum")
				nodes = append(nodes, strings.TrimPrefix(cancel.Machine, harness.Namespace+"/"))
			}
		}
		s.Must(harness.Equal(len(nodes), 4))
		s.expectIntact(g.Name, slices.Sorted(slices.Values(nodes))...)
		if writes := s.proxy.written(g.Name + "/scale"); len(writes) > 10 {
			s.T.Errorf("30 cancellations took %d resizes", len(writes))
		}
	})
}

func TestAResizeEndsBeforeThePlannerGivesItsOrderUp(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a"}
	c.AddGroups(g)
	s := open(c, cast{})
	s.expect(s.grow(g, 0, 1), events.Applied, "")
	s.proxy.holdNext("/scale")
	up := growth(g, 1, 2)
	s.publish(events.Plan{Time: events.At(time.Now().Add(-16 * time.Second)), ScaleUp: []events.ScaleUp{up}})
	// The held write times out after 10 s, and a second one would be let through.
	if outcome := s.outcome(up.Order); outcome.Result == string(events.Applied) || c.Sizes()["a"] != 1 {
		t.Error("the group grew late: ", outcome)
	}
}

func TestTheLeaseIsClusterAutoscalers(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a"}
	c.AddGroups(g)
	const lease = `{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: cluster-autoscaler, namespace: kube-system},
  spec: {holderIdentity: %q, leaseDurationSeconds: 600}}`
	c.Apply(fmt.Sprintf(lease, "the-peer"))
	s := open(c, cast{actuator: []string{"--leader-elect", "--leader-elect-retry-period=100ms"}})
	s.actuator.WaitFor("the-peer")
	order := s.grow(g, 0, 1)
	c.Consistently(time.Second, "nothing is written", func() error { return harness.Equal(s.proxy.written(""), nil) })
	c.Apply(fmt.Sprintf(lease, ""))
	s.expect(order, events.Applied, "")

	s.actuator.Stop()
	released, err := c.Kube.CoordinationV1().Leases("kube-system").Get(t.Context(), "cluster-autoscaler", metav1.GetOptions{})
	c.Must(err)
	c.Must(harness.Equal(*released.Spec.HolderIdentity, ""))
}

func TestADryRunWritesNothing(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a", Replicas: 1}
	nodes := populate(c, g)
	s := open(c, cast{settings: []string{"--dry-run"}, actuator: []string{"--leader-elect"}})
	s.patch("Node", nodes[0], annotation("evenkeel.dev/drain", `{"order":"earlier"}`))
	up, down, cancel := growth(g, 1, 2), s.removal(g, nodes[0]), events.Cancel{Order: rand.Text(), NodeGroup: g.ID(), Machine: "default/m"}
	s.publish(events.Plan{
		ScaleUp: []events.ScaleUp{up}, ScaleDown: []events.ScaleDown{down}, Cancel: []events.Cancel{cancel}, Unneeded: nodes,
	})
	for _, order := range []string{up.Order, down.Order, cancel.Order} {
		s.expect(order, events.NotApplied, "")
	}
	s.actuator.Stop()
	c.Must(harness.Equal(s.proxy.written(""), nil))
}
