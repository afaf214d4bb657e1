package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
)

func values[T any](table map[string]*T) (all []T) {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		all = append(all, *table[key])
	}
	return all
}

// Objects returns the cluster's, in one batch.
func (c *Cluster) Objects() *events.Changes {
	s := &events.Changes{
		Settings: &c.flags, Pause: new(c.Pause), Nodes: values(c.Nodes), Machines: values(c.Machines), NodeGroups: values(c.NodeGroups),
		Shapes: values(c.Shapes), Controllers: values(c.Controllers), DaemonSets: values(c.DaemonSets), Budgets: values(c.Budgets),
		MachineTypes: values(c.MachineTypes), Commitments: values(c.Commitments), ComputeClasses: values(c.ComputeClasses),
		Volumes: values(c.Volumes), VolumeClaims: values(c.VolumeClaims), StorageClasses: values(c.StorageClasses),
		Deployments: values(c.Deployments), NodeBudgets: new(c.NodeBudgets),
	}
	for _, pod := range values(c.Pods) {
		s.Pods = append(s.Pods, pod.Pod)
	}
	return s
}

// Log is the messages that a bus would hold of a cluster.
type Log struct {
	Messages []bus.Message
	next     uint64
	cluster  *Cluster
	t        TB
}

// Record begins a log with a snapshot at a sequence, and adds every later event to it.
func (c *Cluster) Record(t TB, first uint64) *Log {
	l := &Log{next: first, cluster: c, t: t}
	l.Snapshot()
	c.Follow(l.Add)
	return l
}

// Snapshot adds one.
func (l *Log) Snapshot() {
	l.Add(&events.SnapshotChunk{Objects: *l.cluster.Objects()})
	l.Add(&events.SnapshotEnd{FirstSequence: l.next - 1, Chunks: 1})
}

// Add appends an event as its service would, at the cluster's time.
func (l *Log) Add(body events.Body) {
	services := map[events.Kind]string{
		events.KindGrouping: "grouper", events.KindPlan: "planner", events.KindCheckpoint: "planner", events.KindOutcome: "actuator",
	}
	sequence, now := l.next, l.cluster.Now.Std()
	l.next++
	e, err := events.Encode(body, fmt.Sprint(sequence), "/scenario", now)
	if err != nil {
		l.t.Fatalf("%v", err)
	}
	l.Messages = append(l.Messages, bus.Message{
		Sequence: sequence, Subject: bus.Subject("test", cmp.Or(services[body.Kind()], "watcher"), body.Kind()), Data: e.Data(),
		Attributes: map[string]string{
			"specversion": e.SpecVersion(), "id": e.ID(), "source": e.Source(), "type": e.Type(),
			"datacontenttype": e.DataContentType(), "time": now.Format(time.RFC3339Nano),
		},
	})
}

// All yields the messages so far.
func (l *Log) All(yield func(bus.Message, error) bool) {
	for _, m := range l.Messages {
		if !yield(m, nil) {
			return
		}
	}
}
