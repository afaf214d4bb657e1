package demo

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/simulate"
)

const (
	podMilliCPU = 1200
	// podsPerNode is how many of those a group's 4 CPUs hold.
	podsPerNode = 3
	owner       = "ReplicaSet/demo/web"

	heartbeatInterval = 10 * time.Second
)

var (
	zones = []string{"a", "b", "c"}
	web   = events.Shape{ID: "web", Rules: "web", Namespace: "demo", Requests: events.Resources{"cpu": podMilliCPU, "memory": 1 << 30}}

	// settings shorten the timers, so that nodes come and go while one watches.
	settings = events.Settings{Flags: map[string][]string{
		"scale-down-unneeded-time":            {"5s"},
		"scale-down-delay-after-add":          {"5s"},
		"node-delete-delay-after-taint":       {"500ms"},
		"max-drain-parallelism":               {"3"},
		"initial-node-group-backoff-duration": {"30s"},
	}}
	spotFirst = events.ComputeClass{
		Object: "ComputeClass.evenkeel.dev/default", Name: "default",
		Rules: []events.ClassRule{{Tier: 0, Spot: new(true)}, {Tier: 1, Spot: new(false)}},
	}
)

// cluster is a simulated one that keeps pace with the clock, and writes to the log as a watcher and an actuator would.
type cluster struct {
	*simulate.Simulation
	watcher, actuator *bus.Writer
	unpublished       []events.Body
}

func newCluster(ctx context.Context, link service.Link) (*cluster, error) {
	c := &cluster{Simulation: simulate.New(events.At(time.Now()), 1)}
	log, err := link.Create(ctx)
	if err != nil {
		return nil, err
	}
	if c.watcher, err = log.Claim(ctx, "watcher", link.Replica); err != nil {
		return nil, err
	}
	if c.actuator, err = log.Claim(ctx, "actuator", link.Replica); err != nil {
		return nil, err
	}
	objects := events.Changes{Settings: &settings, Shapes: []events.Shape{web}, ComputeClasses: []events.ComputeClass{spotFirst}}
	for _, zone := range zones {
		objects.NodeGroups = append(objects.NodeGroups, c.addGroup("spot", zone, 60_000), c.addGroup("on-demand", zone, 190_000))
	}
	c.Publish(&objects)
	first, err := c.watcher.Publish(ctx, &events.SnapshotChunk{Objects: objects})
	if err != nil {
		return nil, err
	}
	c.Follow(func(body events.Body) { c.unpublished = append(c.unpublished, body) })
	c.unpublished = append(c.unpublished, &events.SnapshotEnd{FirstSequence: first, Chunks: 1})
	c.beat()
	return c, c.catchUp(ctx)
}

func (c *cluster) addGroup(capacityType, zone string, priceMicros int64) events.NodeGroup {
	name := capacityType + "-" + zone
	group := events.NodeGroup{
		ID: name, Name: name, Max: 10, Zone: "zone-" + zone, PriceMicros: &priceMicros,
		Capacity: events.Resources{"cpu": 4000, "memory": 16 << 30, "pods": 110},
		Labels:   map[string]string{corev1.LabelTopologyZone: "zone-" + zone, "node.kubernetes.io/lifecycle": capacityType},
	}
	allocatable := events.Resources{"cpu": 3930, "memory": 15 << 30, "pods": 110}
	c.Cloud.Groups[name] = &simulate.Group{
		Node: events.Node{Labels: group.Labels, Capacity: group.Capacity, Allocatable: allocatable, Tracked: true},
		Boot: 1500 * time.Millisecond, Ready: 500 * time.Millisecond, Delete: 500 * time.Millisecond,
	}
	return group
}

func (c *cluster) beat() {
	c.Publish(&events.Heartbeat{})
	c.After(heartbeatInterval, c.beat)
}

// catchUp runs the simulation up to the present, and publishes what has happened in it.
func (c *cluster) catchUp(ctx context.Context) error {
	c.Run(time.Since(c.Now.Std()))
	for _, body := range c.unpublished {
		writer := c.watcher
		if body.Kind() == events.KindOutcome {
			writer = c.actuator
		}
		if _, err := writer.Publish(ctx, body); err != nil {
			return fmt.Errorf("publish a simulated event: %w", err)
		}
	}
	c.unpublished = nil
	return nil
}

// act carries out a plan that has just arrived.
func (c *cluster) act(plan *events.Plan) {
	c.Run(time.Since(c.Now.Std()))
	c.Actuator.Act(plan)
}

// scale sets the number of pods. Those that go are picked at random.
func (c *cluster) scale(replicas int) {
	changes := &events.Changes{Controllers: []events.Controller{{ID: owner, Replicas: replicas}}}
	pods := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Pods)), func(name string) bool { return c.Pods[name].GoneBy != 0 })
	for range replicas - len(pods) {
		changes.Pods = append(changes.Pods, events.Pod{Name: c.Workloads.NewName("demo", "web"), Shape: web.ID, Owner: owner, Created: c.Now})
	}
	for _, i := range c.Random.Perm(len(pods))[:max(len(pods)-replicas, 0)] {
		changes.Removed = append(changes.Removed, events.Ref{Field: state.FieldPods, Key: pods[i]})
	}
	c.Publish(changes)
}

// stockSpot sets how many more spot machines each zone has. Nil is any number.
func (c *cluster) stockSpot(machines *int) {
	for _, zone := range zones {
		c.Cloud.Groups["spot-"+zone].Stock = machines
	}
}
