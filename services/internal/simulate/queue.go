package simulate

import (
	"cmp"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const initialBackoff, maxBackoff = time.Second, 10 * time.Second

// queue is the scheduler's. A pod that was refused waits there for a change that may help it.
type queue struct {
	t       *Timeline
	waiting map[string]*queued
	seen    progress
	// nodes counts them, and updated has those that have changed since the last pass.
	nodes   int
	updated []events.Node
}

// progress counts the changes that may help any pod, and the bindings, which help only a pod with a spread or an affinity.
type progress struct{ changes, bindings int }

type queued struct {
	*state.Pod
	// since is when it was added or last refused. draw orders those of one instant, which real controllers create side by side.
	since events.Time
	draw  uint64

	refusals  int
	refusedAt progress
}

func newQueue(t *Timeline) *queue { return &queue{t: t, waiting: map[string]*queued{}} }

func (q *queue) note(c *events.Changes) {
	if len(q.t.Nodes) != q.nodes || len(c.AttachLimits)+len(c.Volumes)+len(c.VolumeClaims)+len(c.StorageClasses)+len(c.Namespaces) > 0 {
		q.seen.changes++
	}
	if q.nodes = len(q.t.Nodes); len(q.waiting) > 0 {
		q.updated = append(q.updated, c.Nodes...)
	}
}

// track takes in a change to a pod. Either side is nil if the pod is not there.
func (q *queue) track(name string, before, after *state.Pod) {
	switch {
	case after == nil || after.Node != "" || after.Gated:
		delete(q.waiting, name)
	case q.waiting[name] == nil || q.waiting[name].Shape != after.Shape:
		q.waiting[name] = &queued{Pod: after, since: q.t.Now, draw: q.t.Random.Uint64()}
	default:
		q.waiting[name].Pod = after
	}
	if held := roomHeld(before); held != "" && held != roomHeld(after) {
		q.seen.changes++
	}
	if after != nil && after.Node != "" && (before == nil || before.Node == "" || before.GoneBy != after.GoneBy) {
		q.seen.bindings++
	}
}

// roomHeld names the node on which a pod takes room, if there is one.
func roomHeld(pod *state.Pod) string {
	if pod == nil {
		return ""
	}
	return cmp.Or(pod.Node, pod.NominatedNode)
}

func (q *queue) refuse(pod *state.Pod) {
	entry := q.waiting[pod.Name]
	entry.since, entry.refusedAt = q.t.Now, q.seen
	entry.refusals++
}

// takeDue returns the pods to try, by priority and then by age. Those that back off come last, but they come:
// a scheduler that has nothing else to do does not wait for a back-off to end.
func (q *queue) takeDue() []*state.Pod {
	var entries []*queued
	for _, e := range q.waiting {
		if e.refusals == 0 || q.mayFitNow(e) {
			entries = append(entries, e)
		}
	}
	q.updated = nil
	slices.SortFunc(entries, func(a, b *queued) int {
		return cmp.Or(
			cmp.Compare(max(a.backoffEnd(), q.t.Now), max(b.backoffEnd(), q.t.Now)),
			cmp.Compare(priority(b.Pod), priority(a.Pod)),
			cmp.Compare(a.since, b.since),
			cmp.Compare(a.draw, b.draw))
	})
	pods := make([]*state.Pod, len(entries))
	for i, e := range entries {
		pods[i] = e.Pod
	}
	return pods
}

// mayFitNow stands for the scheduler's queueing hints. They matter, because a try in vain clears a pod's nomination.
func (q *queue) mayFitNow(e *queued) bool {
	open := func(node events.Node) bool {
		_, tainted := selector.Untolerated(node.Taints, e.Spec.Tolerations)
		return !tainted
	}
	if len(e.Spec.Spread)+len(e.Spec.Affinity) > 0 {
		return e.refusedAt != q.seen || len(q.updated) > 0
	}
	return e.refusedAt.changes != q.seen.changes || slices.ContainsFunc(q.updated, open)
}

func (e *queued) backoffEnd() events.Time {
	if e.refusals == 0 {
		return 0
	}
	return e.since.Add(min(initialBackoff<<min(e.refusals-1, 4), maxBackoff))
}
