package servicetest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
)

const podsPerNode = 30

// Cluster plays the watcher of a cluster with three zonal groups of full nodes, at 0.25 an hour.
type Cluster struct {
	Log *bus.Stream

	t       testing.TB
	watcher *bus.Writer
	objects events.Changes
	pending int
}

// NewCluster creates the link's log, and publishes a snapshot.
func NewCluster(t testing.TB, link service.Link, nodesPerZone int) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	var err error
	if c.Log, err = link.Create(t.Context()); err == nil {
		c.watcher, err = c.Log.Claim(t.Context(), "watcher", "simulated")
	}
	if err != nil {
		t.Fatal(err)
	}
	c.objects.Settings = &events.Settings{Flags: map[string][]string{"max-nodes-total": {"5000"}}}
	c.objects.Shapes = []events.Shape{
		{ID: "small", Rules: "small", Namespace: "shop", Requests: events.Resources{"cpu": 250}},
		{ID: "large", Rules: "large", Namespace: "shop", Requests: events.Resources{"cpu": 7000}},
	}
	for _, zone := range []string{"a", "b", "c"} {
		c.addGroup(zone, nodesPerZone)
	}
	c.Snapshot()
	return c
}

func (c *Cluster) addGroup(zone string, nodes int) {
	o, id := &c.objects, "MachineDeployment/default/"+zone
	size := events.Resources{"cpu": 8000, "memory": 32 << 30, "pods": 110}
	labels := map[string]string{"topology.kubernetes.io/zone": zone}
	o.NodeGroups = append(o.NodeGroups, events.NodeGroup{
		ID: id, Name: zone, Max: 1000, Target: nodes, Zone: zone, Capacity: size, Labels: labels, PriceMicros: new(int64(250_000)),
	})
	for i := range nodes {
		node := fmt.Sprint(zone, i)
		o.Machines = append(o.Machines, events.Machine{ID: "default/" + node, NodeGroup: id, Node: node})
		o.Nodes = append(o.Nodes, events.Node{Name: node, Labels: labels, Capacity: size, Allocatable: size, Ready: true})
		for j := range podsPerNode {
			name := fmt.Sprint("shop/web-", node, "x", j)
			o.Pods = append(o.Pods, events.Pod{Name: name, Shape: "small", Owner: "ReplicaSet/shop/web", Node: node})
		}
	}
}

// Publish appends one of the watcher's events.
func (c *Cluster) Publish(body events.Body) uint64 {
	c.t.Helper()
	sequence, err := c.watcher.Publish(c.t.Context(), body)
	if err != nil {
		c.t.Fatal(err)
	}
	return sequence
}

// Snapshot publishes the whole cluster.
func (c *Cluster) Snapshot() {
	c.t.Helper()
	c.Publish(&events.SnapshotEnd{FirstSequence: c.Publish(&events.SnapshotChunk{Objects: c.objects}), Chunks: 1})
}

// Demand publishes pods that need a node each, waits for the plan that orders
// those, and resizes the groups. It returns how long the plan took to arrive.
func (c *Cluster) Demand(pods int) time.Duration {
	c.t.Helper()
	var changes events.Changes
	for range pods {
		c.pending++
		name := fmt.Sprint("shop/batch-", c.pending)
		changes.Pods = append(changes.Pods, events.Pod{Name: name, Shape: "large", Owner: "Job/shop/batch", Refused: true})
	}
	c.objects.Pods = append(c.objects.Pods, changes.Pods...)
	began := time.Now()
	plan := AwaitScaleUp(c.t, c.Log, c.Publish(&changes))
	took := time.Since(began)
	for _, up := range plan.ScaleUp {
		for i, group := range c.objects.NodeGroups {
			if group.ID == up.NodeGroup {
				c.objects.NodeGroups[i].Target = up.To
			}
		}
	}
	c.Publish(&events.Changes{NodeGroups: c.objects.NodeGroups})
	return took
}

// AwaitScaleUp returns the first plan from a sequence on that grows a group.
func AwaitScaleUp(t testing.TB, log *bus.Stream, from uint64) *events.Plan {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	for m, err := range log.Read(ctx, bus.Query{From: from, Kinds: []events.Kind{events.KindPlan}, Follow: true}) {
		if err != nil {
			t.Fatalf("no scale-up was planned: %v", err)
		}
		body, _ := m.Body()
		if plan, ok := body.(*events.Plan); ok && len(plan.ScaleUp) > 0 {
			return plan
		}
	}
	return nil
}
