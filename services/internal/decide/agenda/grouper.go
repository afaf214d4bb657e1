package agenda

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// grouperRestFactor keeps grouping to a tenth of a core while nodes keep changing.
	grouperRestFactor = 10
	// nodesRest spaces the groupings that only nodes call for, since those change in crowds and seldom move a template.
	nodesRest = 500 * time.Millisecond
)

// Grouper decides when the next grouping is due. Zero times are unset.
type Grouper struct{ outdated, rested, nodesRested time.Time }

// NewGrouper returns the agenda of a grouper that starts now.
func NewGrouper(now time.Time) *Grouper { return &Grouper{outdated: now} }

// Next returns when to group.
func (a *Grouper) Next() time.Time { return later(later(a.outdated, a.rested), a.nodesRested) }

// Note takes in an event that has been folded, and says whether it calls for a grouping.
func (a *Grouper) Note(s *state.State, body events.Body, now time.Time) (cause bool) {
	when := regroupAfter(s, body)
	if when != state.NoRegroup {
		a.outdated = earlier(a.outdated, now)
	}
	if when == state.RegroupNow {
		a.nodesRested = time.Time{}
	}
	return when != state.NoRegroup
}

// Group returns the cluster's grouping, or nil if that is the same as the last.
func (a *Grouper) Group(s *state.State, began time.Time, clock func() time.Time) *events.Grouping {
	grouping := groups.Compute(s, events.At(began))
	a.outdated, a.rested, a.nodesRested = time.Time{}, began.Add(grouperRestFactor*clock().Sub(began)), began.Add(nodesRest)
	if s.Grouping != nil && alike(*s.Grouping, *grouping) {
		return nil
	}
	grouping.Time = events.At(began)
	return grouping
}

// alike compares as JSON, which does not tell an empty list from none. When a grouping was made is no difference.
func alike(last, next events.Grouping) bool {
	next.Time, next.InputSequence = last.Time, last.InputSequence
	was, _ := json.Marshal(last) // plain data always encodes
	is, _ := json.Marshal(next)
	return bytes.Equal(was, is)
}

// regroupAfter says when an event calls for a new grouping. Of the pods, only those that come with a node do.
func regroupAfter(s *state.State, body events.Body) state.Regroup {
	switch b := body.(type) {
	case *events.SnapshotEnd:
		return state.RegroupNow
	case *events.Changes:
		if slices.ContainsFunc(b.Pods, func(p events.Pod) bool { return (p.Daemon || p.Mirror) && s.Nodes[p.Node] != nil }) {
			return max(state.RegroupAfter(b), state.RegroupSoon)
		}
		return state.RegroupAfter(b)
	}
	return state.NoRegroup
}
