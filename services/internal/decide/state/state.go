// Package state is the fold of a cluster's log, with its indexes.
package state

import (
	"fmt"

	"evenkeel.dev/evenkeel/pkg/events"
)

// State is what the log says so far. It is not safe for concurrent use.
type State struct {
	*Cluster
	// Synced is false until a whole snapshot has been folded.
	Synced bool
	// Heard is the time of the watcher's last message.
	Heard events.Time
	// Grouping and Plan are the latest ones, or nil.
	Grouping *events.Grouping
	Plan     *events.Plan
	// Checkpoints holds each service's latest, by service.
	Checkpoints map[string][]byte
	// Memory is the planner's checkpoint, decoded.
	Memory Memory
	// Outcomes holds the latest word on each order that Memory has open.
	Outcomes map[string]events.Outcome

	next snapshot
}

// snapshot is one under way.
type snapshot struct {
	cluster *Cluster
	intake  *intake
	chunks  int
}

func newSnapshot() snapshot { return snapshot{cluster: newCluster(), intake: &intake{packs: true}} }

// New returns the state before any event.
func New() *State {
	return &State{Cluster: newCluster(), Checkpoints: map[string][]byte{}, Outcomes: map[string]events.Outcome{}}
}

// Of returns the state that a snapshot of these objects gives.
func Of(objects *events.Changes, at events.Time) *State {
	s := New()
	s.Apply(&events.SnapshotChunk{Objects: *objects}, at)
	s.Apply(&events.SnapshotEnd{Chunks: 1}, at)
	return s
}

// Apply folds one event, published at the given time. The state keeps the body.
func (s *State) Apply(body events.Body, at events.Time) {
	switch b := body.(type) {
	case *events.Changes:
		s.apply(b)
		s.Heard = at
	case *events.Heartbeat:
		s.Heard = at
	case *events.SnapshotChunk:
		if b.Index == 0 {
			s.next = newSnapshot()
		}
		if b.Index == s.next.chunks {
			s.next.cluster.put(&b.Objects, s.next.intake)
			s.next.chunks++
		}
	case *events.SnapshotEnd:
		s.endSnapshot(b, at)
	case *events.Grouping:
		s.Grouping = b
	case *events.Plan:
		s.Plan = b
	case *events.Checkpoint:
		s.Checkpoints[b.Service] = b.Memory
		if b.Service == Planner {
			s.recall(b.Memory)
		}
	case *events.Outcome:
		if s.Memory.Awaits(b.Order) {
			s.Outcomes[b.Order] = *b
		}
	}
}

// Undecodable notes a lost event, which stops scale-down until the next snapshot.
func (s *State) Undecodable(sequence uint64, err error) {
	s.distrust("Log", fmt.Sprintf("event %d cannot be decoded: %v", sequence, err))
}

func (s *State) endSnapshot(end *events.SnapshotEnd, at events.Time) {
	next := s.next
	s.next = snapshot{}
	if next.chunks != end.Chunks {
		s.distrust("Log", fmt.Sprintf("a snapshot has %d of its %d chunks", next.chunks, end.Chunks))
		return
	}
	if end.Chunks == 0 {
		next = newSnapshot()
	}
	s.Cluster = next.cluster
	s.makeRoom(next.intake)
	s.admit(next.intake)
	s.Synced, s.Heard = true, at
}

func (s *State) recall(encoded []byte) {
	memory, err := decodeMemory(encoded)
	if err != nil {
		s.distrust("Log", "the planner's checkpoint cannot be decoded: "+err.Error())
	}
	s.Remember(memory)
}

// Remember replaces the planner's memory, as its checkpoint does.
func (s *State) Remember(m Memory) {
	s.Memory = m
	for order := range s.Outcomes {
		if !m.Awaits(order) {
			delete(s.Outcomes, order)
		}
	}
}
