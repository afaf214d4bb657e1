package agenda

import (
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

func TestAGroupIsAnsweredAtOnceANodeSoonAndAPodNever(t *testing.T) {
	now := time.Unix(1e9, 0)
	for name, test := range map[string]struct {
		change events.Changes
		due    time.Time
	}{
		"group": {events.Changes{NodeGroups: []events.NodeGroup{{ID: "a"}}}, now},
		"node":  {events.Changes{Nodes: []events.Node{{Name: "n"}}}, now.Add(nodesRest)},
		"pod":   {events.Changes{Shapes: []events.Shape{{ID: "s"}}, Pods: []events.Pod{{Name: "p", Shape: "s"}}}, time.Time{}},
	} {
		s, grouper, clock := state.Of(&events.Changes{}, events.At(now)), NewGrouper(now), func() time.Time { return now }
		s.Apply(grouper.Group(s, now, clock), events.At(now))
		s.Apply(&test.change, events.At(now))
		grouper.Note(s, &test.change, now)
		if got := grouper.Next(); !got.Equal(test.due) {
			t.Errorf("after a %s, a grouping is due at %s, want %s", name, got, test.due)
		}
		if grouping := grouper.Group(s, now.Add(time.Second), clock); (grouping != nil) != (name == "group") {
			t.Errorf("after a %s, the new grouping is %v", name, grouping)
		}
	}
}
