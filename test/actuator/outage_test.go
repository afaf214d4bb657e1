package actuator_test

import (
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

func TestAfterAnOutageTheSchedulerGetsTimeToSeeTheTaint(t *testing.T) {
	c := harness.New(t)
	g := harness.Group{Name: "a", Replicas: 2}
	nodes := populate(c, g)
	s := open(c, cast{settings: []string{"--scale-down-delay-after-outage=6s"}})
	s.expect(s.grow(g, 2, 3), events.Applied, "") // so that the actuator is at work
	c.WaitNodes("a", 3)
	s.proxy.down.Store(true)
	late, empty := s.drain(g, nodes[0]), s.drain(g, nodes[1])
	s.waitTaint(nodes[0], "ToBeDeletedByClusterAutoscaler", true)
	// A scheduler with a stale cache binds a pod in spite of the taint.
	time.Sleep(2 * time.Second)
	c.Create(harness.Pod("db", "1", harness.OnNode(nodes[0])))
	s.expect(late, events.Refused, "default/db")
	s.expect(empty, events.Applied, "")
	c.WaitRunning("db", 1)
}
