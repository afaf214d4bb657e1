package actuator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

func movable(name, node string, options ...harness.PodOption) *corev1.Pod {
	return harness.Pod(name, "100m", append(options, harness.OnNode(node), harness.Annotated(safeToEvict, "true"))...)
}

func TestWhatHappensAfterThePlanKeepsTheNode(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a", Replicas: 4}
	nodes := populate(c, g)
	c.Create(movable("planned", nodes[1]))
	s := open(c, cast{})
	for i, change := range []struct {
		words string
		make  func(node string)
	}{
		{"pod default/protected", func(node string) {
			c.Create(harness.Pod("protected", "100m", harness.OnNode(node), harness.Annotated(safeToEvict, "false")))
		}},
		{"do-not-disrupt", func(string) { s.patch("Pod", "planned", annotation("karpenter.sh/do-not-disrupt", "true")) }},
		{"no room for it", func(node string) { c.Create(movable("unplanned", node)) }},
		{"scale-down-disabled", func(node string) {
			s.patch("Node", node, annotation("cluster-autoscaler.kubernetes.io/scale-down-disabled", "true"))
		}},
	} {
		s.proxy.holdNext("/nodes/")
		order := s.drain(g, nodes[i])
		taint := s.heldWrite()
		change.make(nodes[i])
		taint.pass()
		s.expect(order, events.Refused, change.words)
	}
	s.expectIntact("a", nodes...)
	c.Must(harness.Equal(s.proxy.written("/eviction"), nil))
}

func TestAnEvictionThatArrivesLateTakesOnlyThePodThatWasChecked(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a", Replicas: 2}
	nodes := populate(c, g)
	c.Create(movable("protected", nodes[0]), movable("relabelled", nodes[1]))
	c.WaitRunning("", 2)
	s := open(c, cast{})
	drainAndAnnotate := func(node, pod, key string) string {
		s.proxy.holdNext("/eviction")
		order := s.drain(g, node)
		eviction := s.heldWrite()
		s.patch("Pod", pod, annotation(key, "true"))
		eviction.pass()
		return order
	}
	s.expect(drainAndAnnotate(nodes[0], "protected", "karpenter.sh/do-not-disrupt"), events.Refused, "do-not-disrupt")
	s.expect(drainAndAnnotate(nodes[1], "relabelled", "example.com/harmless"), events.Applied, "")
	c.WaitRunning("protected", 1)
}

func TestAWaitingDrainIsReleased(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a", Replicas: 2}
	nodes := populate(c, g)
	s := open(c, cast{settings: []string{"--node-delete-delay-after-taint=1h"}})
	begin := func(node string) string {
		order := s.drain(g, node)
		s.waitTaint(node, hardTaint, true)
		return order
	}

	order := begin(nodes[0])
	c.Must(harness.Equal(s.node(nodes[0]).Spec.Unschedulable, true))
	other := harness.Group{Name: "b"}
	c.AddGroups(other)
	s.expect(s.grow(other, 0, 1), events.Applied, "")
	s.publish(events.Plan{Release: []events.Release{{Order: order, Node: nodes[0], Reason: events.Reason{Message: "needed again"}}}})
	s.expect(order, events.Released, "needed again")
	s.expectIntact("a", nodes...)

	order = begin(nodes[0])
	// The taint can show before its answer reaches the actuator, and a stop in between leaves the outcome to the next leader.
	s.expect(s.grow(other, 1, 2), events.Applied, "")
	s.actuator.Stop()
	s.expect(order, events.Refused, "stopped")
	s.expectIntact("a", nodes...)
	s.actuator.Restart()

	// Someone else's cordon and taint outlast our drain, and our restart.
	s.patch("Node", nodes[0], `{"spec":{"unschedulable":true}}`)
	s.patch("Node", nodes[1], fmt.Sprintf(`{"spec":{"taints":[{"key":%q,"value":"1","effect":"NoSchedule"}]}}`, hardTaint))
	s.actuator.Restart()
	s.expect(s.drain(g, nodes[1]), events.Refused, "already being removed")
	order = begin(nodes[0])
	c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: evenkeel, namespace: kube-system}, data: {pauseScaleDown: "true"}}`)
	s.expect(order, events.Released, "paused")
	s.expect(s.drain(g, nodes[0]), events.Refused, "paused")
	ours := s.node(nodes[0])
	c.Must(harness.Equal([]bool{tainted(ours, hardTaint), ours.Spec.Unschedulable, tainted(s.node(nodes[1]), hardTaint)},
		[]bool{false, true, true}))
}

// The third drain is refused, and must not hold the others up.
func TestAPlansDrainsEvictRoundByRound(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a", Replicas: 3}
	nodes := populate(c, g)
	c.Create(movable("large", nodes[0]), movable("small", nodes[0]), movable("middling", nodes[1]), movable("small-too", nodes[1]),
		harness.Pod("protected", "100m", harness.OnNode(nodes[2]), harness.Annotated(safeToEvict, "false")))
	s := open(c, cast{settings: []string{"--max-drain-parallelism=1"}})
	orders := []events.ScaleDown{s.removal(g, nodes[0]), s.removal(g, nodes[1]), s.removal(g, nodes[2])}
	orders[0].Ahead = []events.Round{{Pods: []string{"default/large"}}, {}}
	orders[1].Ahead = []events.Round{{}, {Pods: []string{"default/middling"}}}
	orders[2].Ahead = []events.Round{{}, {}}
	s.publish(events.Plan{ScaleDown: orders})
	s.expect(orders[2].Order, events.Refused, "pod default/protected")
	s.expect(orders[0].Order, events.Applied, "")
	s.expect(orders[1].Order, events.Applied, "")
	var evicted []string
	for _, write := range s.proxy.written("/eviction") {
		evicted = append(evicted, strings.TrimSuffix(strings.Split(write, "/")[6], "-too"))
	}
	c.Must(harness.Equal(evicted, []string{"large", "middling", "small", "small"}))
}

func TestADrainGoesByTiersAndWaitsForHolds(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a", Replicas: 1}
	node := populate(c, g)[0]
	priority := func(value int32) harness.PodOption {
		return func(p *corev1.PodTemplateSpec) { p.Spec.Priority = &value }
	}
	c.Create(movable("high", node, priority(2000)), movable("low", node), movable("expendable", node, priority(-100)),
		harness.DaemonSet("agent", "10m", priority(1000)),
		harness.DaemonSet("kept", "10m", harness.Annotated("cluster-autoscaler.kubernetes.io/enable-ds-eviction", "false")))
	agent := c.WaitRunning("", 5)[0].Name
	s := open(c, cast{settings: []string{"--drain-priority-config=0:5,1000:5,2000:5"}})
	const hold = "delay-deletion.cluster-autoscaler.kubernetes.io/backup"
	s.patch("Node", node, annotation(hold, "yes"))
	order := s.drain(g, node)
	c.WaitRunning("high", 0)
	var evicted []string
	for _, write := range s.proxy.written("/eviction") {
		evicted = append(evicted, strings.Split(write, "/")[6])
	}
	c.Must(harness.Equal(evicted, []string{"low", agent, "high"}))
	c.Consistently(time.Second, "the hold keeps the machine", func() error { return harness.Equal(s.proxy.written("/machines/"), nil) })

	c.Create(movable("late", node))
	s.patch("Node", node, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, hold))
	s.expect(order, events.Refused, "pod default/late")
	s.expectIntact("a", node)

	// A node that has been emptied can still be released.
	s.patch("Node", node, annotation(hold, "yes"))
	order = s.drain(g, node)
	c.WaitRunning("late", 0)
	s.publish(events.Plan{Release: []events.Release{{Order: order, Node: node, Reason: events.Reason{Message: "needed again"}}}})
	s.expect(order, events.Released, "needed again")
	s.expectIntact("a", node)
	s.patch("Node", node, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, hold))
	s.expect(s.drain(g, node), events.Applied, "")
}

// guarded runs one pod of an app on each node, under a budget that lets one go.
func guarded(c *harness.Cluster, app string, pods int32) {
	c.T.Helper()
	c.Create(harness.Deployment(app, pods, "100m", harness.SpreadOver(corev1.LabelHostname)), harness.Budget(app, pods-1))
	c.WaitRunning(app, int(pods))
	c.Eventually("the budget allows a disruption", func() error {
		budget, err := c.Kube.PolicyV1().PodDisruptionBudgets(harness.Namespace).Get(c.T.Context(), app, metav1.GetOptions{})
		c.Must(err)
		return harness.Equal(budget.Status.DisruptionsAllowed, 1)
	})
}

func TestAPlanThatOverspendsABudgetCannotBreakIt(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a", Replicas: 3}
	nodes := populate(c, g)
	guarded(c, "web", 3)
	s := open(c, cast{settings: []string{"--max-drain-parallelism=3", "--max-pod-eviction-time=1s"}})
	var plan events.Plan
	for _, node := range nodes {
		plan.ScaleDown = append(plan.ScaleDown, s.removal(g, node))
	}
	// The spread leaves an evicted pod's successor nowhere to go while the first node is only tainted.
	s.proxy.holdNext("/machines/")
	s.publish(plan)
	removal := s.heldWrite()
	for _, down := range plan.ScaleDown {
		if !strings.HasSuffix(removal.request.URL.Path, down.Node) && !strings.Contains(s.outcome(down.Order).Message, "disruption budget") {
			t.Errorf("the outcome is %+v", s.outcome(down.Order))
		}
	}
	running := slices.DeleteFunc(c.Pods("web"), func(p corev1.Pod) bool {
		return p.Status.Phase != corev1.PodRunning || p.DeletionTimestamp != nil
	})
	c.Must(harness.Equal(len(running), 2))
	removal.pass()
	s.expectIntact("a", slices.DeleteFunc(nodes, func(node string) bool { return strings.HasSuffix(removal.request.URL.Path, node) })...)
}

func TestAKilledActuatorLeavesNothingBehind(t *testing.T) {
	c := harness.New(t)
	steps := []string{"/nodes/", "/eviction", "/machines/", "/scale"}
	fates := []string{"lost", "made", "late"}
	for i := range len(steps) * len(fates) {
		c.AddGroups(harness.Group{Name: fmt.Sprint("g", i), Replicas: 2})
	}
	whole := open(c, cast{})
	for i := range len(steps) * len(fates) {
		g, step, fate := harness.Group{Name: fmt.Sprint("g", i)}, steps[i/len(fates)], fates[i%len(fates)]
		t.Run(strings.Trim(step, "/")+" "+fate, func(t *testing.T) {
			s := whole.in(t)
			nodes := nodesOf(s.Cluster, g.Name, 2)
			s.Create(movable(g.Name, nodes[1]))
			s.proxy.holdNext(step)
			order := s.drain(g, nodes[1])
			write := s.heldWrite()
			s.actuator.Kill()
			if fate == "made" {
				write.deliver()
			}
			s.actuator.Restart()
			outcome := s.outcome(order)
			if fate == "late" {
				write.deliver()
			}
			if outcome.Result == string(events.Applied) {
				nodes = nodes[:1]
			} else {
				s.expect(order, events.Refused, "interrupted")
			}
			s.expectIntact(g.Name, nodes...)
		})
	}
}

// markLongAgo leaves on a node's Machine the mark of a removal that was interrupted years ago.
func (s *stage) markLongAgo(g harness.Group, node string) {
	s.patch("Machine", node, annotation("cluster.x-k8s.io/delete-machine", "2020-01-01T00:00:00Z"))
	s.patch("Machine", node, annotation("evenkeel.dev/removal",
		fmt.Sprintf(`{"group":%q,"generation":1,"replicas":2,"time":"2020-01-01T00:00:00Z","node":%q}`, g.ID(), node)))
}

// taintFor writes what an earlier actuator would have for an order.
func (s *stage) taintFor(order string, g harness.Group, node string) {
	mark := fmt.Sprintf(`{"plan":"p","order":%q,"nodeGroup":%q,"machine":"default/%s","taint":"1","cordoned":true}`, order, g.ID(), node)
	s.patch("Node", node, fmt.Sprintf(`{"metadata":{"annotations":{"evenkeel.dev/drain":%q}},
		"spec":{"unschedulable":true,"taints":[{"key":%q,"value":"1","effect":"NoSchedule"}]}}`, mark, hardTaint))
}

func TestATaintSeenWhileAnOldMarkIsUndoneDeletesNothing(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a", Replicas: 2}
	nodes := populate(c, g)
	s := open(c, cast{})
	s.actuator.Kill()
	s.markLongAgo(g, nodes[1])
	s.proxy.holdNext("/machines/")
	s.actuator.Restart()
	unmarking := s.heldWrite()
	s.taintFor("old", g, nodes[1])
	time.Sleep(time.Second) // for the actuator to see the taint; it is right to do nothing
	unmarking.pass()
	s.expect("old", events.Refused, "interrupted")
	s.expectIntact("a", nodes...)
}

func TestOldAndLateMarksAreUndone(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a", Replicas: 2}
	nodes := populate(c, g)
	s := open(c, cast{})
	s.actuator.Kill()
	s.markLongAgo(g, nodes[1])
	s.taintFor("old", g, nodes[1])
	// The undo meets an API server that does not answer.
	s.proxy.holdNext("/nodes/")
	s.actuator.Restart()
	s.heldWrite().timeOut()
	s.expect("old", events.Refused, "interrupted")
	s.expectIntact("a", nodes...)

	s.taintFor("late", g, nodes[1])
	s.expect("late", events.Refused, "interrupted")
	s.expectIntact("a", nodes...)

	// Only the watcher's next snapshot shows this one.
	s.watcher.Stop()
	s.taintFor("unwatched", g, nodes[0])
	s.watcher.Restart()
	s.expect("unwatched", events.Refused, "interrupted")
	s.expectIntact("a", nodes...)
}
