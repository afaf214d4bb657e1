package scenario

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Size names a generated cluster of Scale times 500 nodes.
type Size struct {
	Scale int
	// Stateful gives every pod a shape and a volume of its own, as StatefulSets do.
	Stateful bool
}

// Largest has 50,000 nodes, and a million pods of 19,000 shapes.
var Largest = Size{Scale: 100}

// EachSize runs a benchmark for each kind of cluster, and for one ten times its size.
func EachSize(b *testing.B, run func(*testing.B, Size)) {
	for _, shapes := range []string{"shared", "own"} {
		for _, scale := range []int{1, 10} {
			b.Run(fmt.Sprintf("shapes=%s/nodes=%d", shapes, 500*scale), func(b *testing.B) { run(b, Size{scale, shapes == "own"}) })
		}
	}
}

// AtScale is EachSize on clusters that were folded from their logs, and so lie in memory as a service's do.
func AtScale(b *testing.B, run func(b *testing.B, c *Cluster, scale int)) {
	EachSize(b, func(b *testing.B, size Size) {
		c := New(1)
		c.State = Fold(b, size.Log(b))
		run(b, c, size.Scale)
	})
}

// Measure is a benchmark's loop. It adds the process's CPU time, which a busy machine distorts less than the clock's.
func Measure(b *testing.B, operation func()) {
	b.ReportAllocs()
	runtime.GC()
	began := CPUTime()
	for b.Loop() {
		operation()
	}
	b.ReportMetric((CPUTime()-began).Seconds()*1000/float64(b.N), "cpu-ms/op")
}

// CPUTime is what this process has used so far.
func CPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Fold decodes a log and folds it.
func Fold(t TB, log []event.Event) *state.State {
	s := state.New()
	for _, e := range log {
		body, err := events.Decode(e)
		if err != nil {
			t.Fatalf("%v", err)
		}
		s.Apply(body, Start)
	}
	return s
}

// Generate returns the cluster.
func (s Size) Generate(t TB) *Cluster {
	if s == Largest {
		return generate(t, 50_000, 19_000, 20)
	}
	c := Generate(t, 500*s.Scale, 300*s.Scale)
	if s.Stateful {
		c.makeStateful()
	}
	return c
}

var logs = map[Size][]event.Event{}

// Log returns the cluster's snapshot, with its objects in no order, and its grouping.
func (s Size) Log(t TB) []event.Event {
	if logs[s] != nil {
		return logs[s]
	}
	c := s.Generate(t)
	chunks := c.Snapshot()
	var bodies []events.Body
	for i, chunk := range chunks {
		bodies = append(bodies, &events.SnapshotChunk{Index: i, Objects: *chunk})
	}
	for _, body := range append(bodies, &events.SnapshotEnd{Chunks: len(chunks)}, c.Grouping) {
		e, err := events.Encode(body, "id", "scenario", Start.Std())
		if err != nil {
			t.Fatalf("%v", err)
		}
		logs[s] = append(logs[s], e)
	}
	return logs[s]
}

// Snapshot returns, in chunks, the kinds of object that a generated cluster has. Pods get names and UIDs as long as real ones.
func (c *Cluster) Snapshot() []*events.Changes {
	return slices.Concat(
		chunked(c.Shapes, func(to *events.Changes, o *events.Shape) { to.Shapes = append(to.Shapes, *o) }),
		chunked(c.Pods, func(to *events.Changes, o *state.Pod) {
			pod := o.Pod
			pod.UID = string(uuid.NewUUID())
			pod.Name += "-" + pod.UID[:18]
			to.Pods = append(to.Pods, pod)
		}),
		chunked(c.Nodes, func(to *events.Changes, o *events.Node) { to.Nodes = append(to.Nodes, *o) }),
		chunked(c.Machines, func(to *events.Changes, o *events.Machine) { to.Machines = append(to.Machines, *o) }),
		chunked(c.NodeGroups, func(to *events.Changes, o *events.NodeGroup) { to.NodeGroups = append(to.NodeGroups, *o) }),
		chunked(c.DaemonSets, func(to *events.Changes, o *events.DaemonSet) { to.DaemonSets = append(to.DaemonSets, *o) }),
		chunked(c.Controllers, func(to *events.Changes, o *events.Controller) { to.Controllers = append(to.Controllers, *o) }),
		chunked(c.Volumes, func(to *events.Changes, o *events.Volume) { to.Volumes = append(to.Volumes, *o) }),
		chunked(c.VolumeClaims, func(to *events.Changes, o *events.VolumeClaim) { to.VolumeClaims = append(to.VolumeClaims, *o) }))
}

func chunked[T any](objects map[string]*T, add func(*events.Changes, *T)) (chunks []*events.Changes) {
	const objectsPerChunk = 2000
	for part := range slices.Chunk(slices.Collect(maps.Values(objects)), objectsPerChunk) {
		chunk := &events.Changes{}
		for _, o := range part {
			add(chunk, o)
		}
		chunks = append(chunks, chunk)
	}
	return chunks
}

// makeStateful labels each pod with its name, and gives it a volume in its node's zone.
func (c *Cluster) makeStateful() {
	var changes events.Changes
	for _, p := range c.Pods {
		if p.Daemon {
			continue
		}
		pod, shape := p.Pod, *p.Spec
		shape.ID, shape.Labels = pod.Name, maps.Clone(shape.Labels)
		shape.Labels["statefulset.kubernetes.io/pod-name"] = pod.Name
		pod.Shape, pod.Claims = shape.ID, []string{pod.Name}
		zone := inZone(corev1.LabelTopologyZone, groups.Zone(c.Nodes[pod.Node].Labels))
		changes.Shapes, changes.Pods = append(changes.Shapes, shape), append(changes.Pods, pod)
		changes.Volumes = append(changes.Volumes, events.Volume{Name: pod.Name, Driver: driver, NodeAffinity: zone, Claim: pod.Name})
		changes.VolumeClaims = append(changes.VolumeClaims, events.VolumeClaim{Name: pod.Name, Volume: pod.Name})
	}
	c.apply(changes)
}
