package service

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Pods says which pods a service's state holds: they are most of a cluster's weight.
// The planner's memory, which means nothing without them, comes only with all.
type Pods int

const (
	// AllPods is what a plan needs.
	AllPods Pods = iota
	// ResidentPods are those that come with a node: of DaemonSets, and static ones.
	ResidentPods
	// NoPods leaves out their shapes too.
	NoPods
)

// narrow returns an event without what s is not to hold, or nil. It leaves the given one as it is.
func (p Pods) narrow(body events.Body, s *state.State) events.Body {
	if p == AllPods {
		return body
	}
	switch whole := body.(type) {
	case *events.SnapshotChunk:
		return &events.SnapshotChunk{Index: whole.Index, Objects: *p.narrowChanges(whole.Objects, s)}
	case *events.Changes:
		return p.narrowChanges(*whole, s)
	case *events.Checkpoint:
		if whole.Service == state.Planner {
			return nil
		}
	}
	return body
}

func (p Pods) narrowChanges(c events.Changes, s *state.State) *events.Changes {
	pods := c.Pods
	if c.Pods = nil; p == NoPods {
		c.Shapes = nil
		return &c
	}
	c.Removed = slices.Clip(c.Removed)
	for i := range pods {
		if pod := &pods[i]; pod.Daemon || pod.Mirror {
			c.Pods = append(c.Pods, *pod)
		} else if s.Pods[pod.Name] != nil { // it was a resident until now
			c.Removed = append(c.Removed, events.Ref{Field: state.FieldPods, Key: pod.Name})
		}
	}
	return &c
}
