package simulate

import (
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Timeline is a simulation's clock and log, with the state that the log has led to.
type Timeline struct {
	*state.State
	Now    events.Time
	Random *rand.Rand

	timers  []timer // by time, and then in the order in which they were set
	readers []func(events.Body)
}

type timer struct {
	at  events.Time
	run func()
}

func newTimeline(start events.Time, seed uint64) *Timeline {
	return &Timeline{State: state.Of(&events.Changes{}, start), Now: start, Random: rand.New(rand.NewPCG(seed, 0))}
}

// After calls run once so much time has passed.
func (t *Timeline) After(delay time.Duration, run func()) {
	at := t.Now.Add(max(delay, 0))
	place := sort.Search(len(t.timers), func(i int) bool { return t.timers[i].at > at })
	t.timers = slices.Insert(t.timers, place, timer{at, run})
}

// Run lets time pass.
func (t *Timeline) Run(length time.Duration) {
	end := t.Now.Add(max(length, 0))
	for len(t.timers) > 0 && t.timers[0].at <= end {
		next := t.timers[0]
		t.timers, t.Now = t.timers[1:], next.at
		next.run()
	}
	t.Now = end
}

// Follow shows read every later event, once it is folded. A reader that has something to publish sets a timer for that.
func (t *Timeline) Follow(read func(events.Body)) { t.readers = append(t.readers, read) }

func (t *Timeline) followChanges(read func(*events.Changes)) {
	t.Follow(func(body events.Body) {
		if changes, ok := body.(*events.Changes); ok {
			read(changes)
		}
	})
}

// Publish folds an event, and shows it to the readers.
func (t *Timeline) Publish(body events.Body) {
	t.Apply(body, t.Now)
	for _, read := range t.readers {
		read(body)
	}
}

// Remove publishes that an object is gone.
func (t *Timeline) Remove(field, key string) {
	t.Publish(&events.Changes{Removed: []events.Ref{{Field: field, Key: key}}})
}

func (t *Timeline) putPod(pod events.Pod) { t.Publish(&events.Changes{Pods: []events.Pod{pod}}) }

// editNode publishes a changed copy of a node, unless that is gone.
func (t *Timeline) editNode(name string, edit func(*events.Node)) {
	if t.Nodes[name] == nil {
		return
	}
	node := *t.Nodes[name]
	node.Taints = slices.Clone(node.Taints)
	edit(&node)
	t.Publish(&events.Changes{Nodes: []events.Node{node}})
}

// alarm is a timer that can be moved.
type alarm struct {
	timeline *Timeline
	ring     func()
	at       events.Time
}

// set replaces the alarm's time. Zero turns it off.
func (a *alarm) set(at events.Time) {
	if at == a.at {
		return
	}
	if a.at = at; at == 0 {
		return
	}
	a.timeline.After(at.Sub(a.timeline.Now), func() {
		if a.at == at {
			a.at = 0
			a.ring()
		}
	})
}

// podsIn names the pods that have changed or are gone.
func podsIn(changes *events.Changes) (names []string) {
	for _, pod := range changes.Pods {
		names = append(names, pod.Name)
	}
	for _, gone := range changes.Removed {
		if gone.Field == state.FieldPods {
			names = append(names, gone.Key)
		}
	}
	return names
}

func hasTaint(node *events.Node, key string) bool {
	return node != nil && slices.ContainsFunc(node.Taints, func(t events.Taint) bool { return t.Key == key })
}

func untaint(node *events.Node, key string) {
	node.Taints = slices.DeleteFunc(node.Taints, func(t events.Taint) bool { return t.Key == key })
}
