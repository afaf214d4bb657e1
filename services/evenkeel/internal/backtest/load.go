package backtest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/history"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// successorWait is how long after an evicted pod is gone a like one counts as its successor.
const successorWait = time.Minute

// load is the pods that were wanted, over time. An evicted pod and its successor are one.
type load struct {
	opening []*replica
	// arrivals and departures are in no order.
	arrivals, departures []timed[*replica]
	// starts are from a binding until the pod ran, and stops from an eviction until it was gone.
	starts, stops []time.Duration

	pods history.Pods
	// live is by the name of the recorded pod, and evicted has those that await a successor, the oldest first.
	live    map[string]*replica
	evicted map[kind][]eviction
	// bound and ending are since when, by name.
	bound, ending map[string]events.Time
}

// replica is a wanted pod, as it was first seen.
type replica struct {
	pod   events.Pod
	shape *events.Shape
}

// kind is equal for a pod and its successor.
type kind struct{ owner, shape string }

func kindOf(pod *events.Pod) kind { return kind{pod.Owner, pod.Shape} }

type eviction struct {
	*replica
	at, deadline events.Time
}

// scripted ends the names of the recording's pods, which tells them from the successors that the simulation makes.
const scripted = ".recorded"

func newReplica(pod *state.Pod) *replica {
	r := &replica{pod.Pod, withoutDeviceClaims(pod.Spec)}
	r.pod.Refused, r.pod.Refusal, r.pod.NominatedNode, r.pod.Steered, r.pod.Unstarted, r.pod.Unready = false, "", "", false, false, false
	// A StatefulSet's pod has its successor's name, which holds its ordinal.
	if !strings.HasPrefix(pod.Owner, "StatefulSet/") {
		r.pod.Name += scripted
	}
	return r
}

func newLoad(s *state.State) *load {
	l := &load{
		live: map[string]*replica{}, evicted: map[kind][]eviction{}, bound: map[string]events.Time{}, ending: map[string]events.Time{},
	}
	for _, change := range l.pods.Changes(s, &events.SnapshotEnd{}) {
		if pod := change.After; history.Wanted(pod) {
			l.live[pod.Name] = newReplica(pod)
			l.opening = append(l.opening, l.live[pod.Name])
		} else if (pod.Daemon || pod.Mirror) && pod.Node != "" && pod.GoneBy == 0 {
			l.opening = append(l.opening, newReplica(pod))
		}
	}
	return l
}

func (l *load) add(s *state.State, body events.Body, at events.Time) {
	changes := l.pods.Changes(s, body)
	// One batch can have both a pod's end and its successor.
	for _, change := range list.Keep(changes, history.PodChange.Ends) {
		l.end(s, change, at)
	}
	for _, change := range changes {
		if change.Begins() {
			l.begin(change.After, at)
		}
		l.time(change, at)
	}
}

func (l *load) end(s *state.State, change history.PodChange, at events.Time) {
	pod := change.Before
	r := l.live[pod.Name]
	delete(l.live, pod.Name)
	if !change.Evicted(s) {
		l.departures = append(l.departures, timed[*replica]{at, r})
		return
	}
	gone := at
	if change.After != nil {
		gone = max(at, change.After.GoneBy)
	}
	l.evicted[kindOf(&pod.Pod)] = append(l.evicted[kindOf(&pod.Pod)], eviction{r, at, gone.Add(successorWait)})
	l.ending[pod.Name] = at
}

func (l *load) begin(pod *state.Pod, at events.Time) {
	key := kindOf(&pod.Pod)
	for len(l.evicted[key]) > 0 {
		first := l.evicted[key][0]
		if l.evicted[key] = l.evicted[key][1:]; at <= first.deadline {
			l.live[pod.Name] = first.replica
			return
		}
		l.departures = append(l.departures, timed[*replica]{first.at, first.replica})
	}
	l.live[pod.Name] = newReplica(pod)
	l.arrivals = append(l.arrivals, timed[*replica]{at, l.live[pod.Name]})
}

// time takes samples of how long pods take to start and to stop.
func (l *load) time(change history.PodChange, at events.Time) {
	pod := cmp.Or(change.After, change.Before)
	if change.After == nil {
		if since, evicted := l.ending[pod.Name]; evicted {
			l.stops = append(l.stops, at.Sub(since))
		}
		delete(l.ending, pod.Name)
		delete(l.bound, pod.Name)
		return
	}
	if history.Wanted(pod) && pod.Node != "" && (change.Before == nil || change.Before.Node == "") {
		l.bound[pod.Name] = at
	}
	if since, starting := l.bound[pod.Name]; starting && !pod.Unstarted && !pod.Unready {
		l.starts = append(l.starts, at.Sub(since))
		delete(l.bound, pod.Name)
	}
}

// finish takes an evicted pod that never got a successor as no longer wanted.
func (l *load) finish(end events.Time) {
	for _, all := range l.evicted {
		for _, e := range all {
			if e.deadline < end {
				l.departures = append(l.departures, timed[*replica]{e.at, e.replica})
			}
		}
	}
	slices.SortFunc(l.departures, func(a, b timed[*replica]) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.what.pod.Name, b.what.pod.Name))
	})
}
