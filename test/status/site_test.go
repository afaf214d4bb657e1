package status_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

const spot, onDemand = "MachineDeployment/default/spot", "MachineDeployment/default/on-demand"

// site is `evenkeel status` on a log that the test writes, with no control plane and no other service.
type site struct {
	c       *harness.Cluster
	conn    *bus.Conn
	objects events.Changes
	server  *harness.Process
}

// newSite has two empty groups, whose nodes cost 0.10 and 0.25 an hour.
func newSite(t *testing.T) *site {
	s := &site{c: &harness.Cluster{T: t}}
	var err error
	s.conn, err = bus.Connect(s.c.NATSURL())
	s.c.Must(err)
	t.Cleanup(s.conn.Close)
	_, err = s.conn.Create(t.Context(), "default", 1)
	s.c.Must(err)
	size := events.Resources{"cpu": 8000, "memory": 32 << 30, "pods": 110}
	s.objects.NodeGroups = []events.NodeGroup{
		{ID: spot, Name: "spot", Max: 50, Capacity: size, PriceMicros: new(int64(100_000))},
		{ID: onDemand, Name: "on-demand", Max: 50, Capacity: size, PriceMicros: new(int64(250_000))},
	}
	s.objects.Shapes = []events.Shape{
		{ID: "web", Rules: "web", Namespace: "shop", Requests: events.Resources{"cpu": 7000}},
		{ID: "gpu", Rules: "gpu", Namespace: "shop", Requests: events.Resources{"cpu": 100, "nvidia.com/gpu": 1}},
	}
	return s
}

// addNodes adds ready ones to the group on-demand, and returns the last.
func (s *site) addNodes(names ...string) *events.Node {
	o, g := &s.objects, &s.objects.NodeGroups[1]
	for _, name := range names {
		g.Target++
		o.Machines = append(o.Machines, events.Machine{ID: "default/" + name, NodeGroup: g.ID, Node: name})
		o.Nodes = append(o.Nodes, events.Node{Name: name, Capacity: g.Capacity, Allocatable: g.Capacity, Ready: true})
	}
	return &o.Nodes[len(o.Nodes)-1]
}

// addPod adds one that the scheduler has refused, unless it has a node.
func (s *site) addPod(name, owner, node string) {
	s.objects.Pods = append(s.objects.Pods, events.Pod{Name: name, Shape: "web", Owner: owner, Node: node, Refused: node == ""})
}

// writeAt appends an event with any time, which no bus.Writer does.
func (s *site) writeAt(at events.Time, service string, body events.Body) {
	e, err := events.Encode(body, "1", "/test", at.Std())
	s.c.Must(err)
	_, err = s.conn.JetStream().PublishMsg(s.c.T.Context(), &nats.Msg{
		Subject: bus.Subject("default", service, body.Kind()), Data: e.Data(),
		Header: nats.Header{
			"ce-specversion": {e.SpecVersion()}, "ce-id": {e.ID()}, "ce-source": {e.Source()}, "ce-type": {e.Type()},
			"ce-time": {e.Time().UTC().Format(time.RFC3339Nano)}, "ce-datacontenttype": {e.DataContentType()},
		},
	})
	s.c.Must(err)
}

func (s *site) plan(p events.Plan) { s.writeAt(p.Time, "planner", &p) }

func (s *site) applied(orders ...string) {
	for _, order := range orders {
		s.writeAt(ago(0), "actuator", &events.Outcome{Order: order, Result: events.Applied})
	}
}

// snapshot is dated ahead, so that the watcher stays heard however long the test takes.
func (s *site) snapshot() {
	s.writeAt(ago(-time.Hour), "watcher", &events.SnapshotChunk{Objects: s.objects})
	log, err := s.conn.Open(s.c.T.Context(), "default")
	s.c.Must(err)
	info, err := log.Info(s.c.T.Context())
	s.c.Must(err)
	s.writeAt(ago(-time.Hour), "watcher", &events.SnapshotEnd{FirstSequence: info.State.LastSeq, Chunks: 1})
}

// open serves the page, and shows it once it has read the log.
func (s *site) open(browser chromium) tab {
	address := s.c.FreeAddress()
	s.server = s.c.Start("status", "--nats-url", s.c.NATSURL(), "--cluster-name", "default", "--status-address", address)
	s.server.WaitFor("serving the status page")
	b := openTab(s.c, browser, address)
	b.holds("the log has been read", `document.querySelector("#nodes .chart")`)
	return b
}

func ago(d time.Duration) events.Time { return events.At(time.Now().Add(-d)) }

func because(code, message string) []events.Reason {
	return []events.Reason{{Code: code, Message: message}}
}
