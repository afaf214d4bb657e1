// Package agenda decides when the grouper and the planner work, and what they publish.
// The services follow it on the clock, and the simulator on virtual time.
package agenda

import (
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// A newly pending pod starts a plan after a lull, which grows with the burst that it is part of.
	shortestLull = 25 * time.Millisecond
	lullPerPod   = 15 * time.Millisecond
	longestLull  = 400 * time.Millisecond
	longestWait  = time.Second

	// upDelay and downDelay let related changes arrive together.
	upDelay   = 250 * time.Millisecond
	downDelay = time.Second
	// grouperDelay gives the grouper time to answer a new group, and its siblings time to be created.
	grouperDelay = 200 * time.Millisecond
	// restFactor keeps plans that no pod is waiting for to a twentieth of a core.
	restFactor = 20
)

// Planner decides when the next plan is due, and of what kind. Zero times are unset.
type Planner struct {
	// known are the pending pods that a plan has been scheduled for.
	known map[string]bool
	// burst counts the newly pending pods since the last pause of longestWait.
	burst                 int
	firstNew, lastNew     time.Time
	up, whole             time.Time
	upRested, wholeRested time.Time
	notBefore             time.Time
	// lone says that nothing hints at more pods to come, and lastScaled is when a workload last changed.
	lone       bool
	lastScaled time.Time
	// retry is when to search again after giving way, and insists that the search goes before any pod.
	retry   time.Time
	insists bool
	// stale says that the last whole plan found the watcher silent.
	stale bool
	told  gist
}

// NewPlanner returns the agenda of a planner that starts now.
func NewPlanner(now time.Time) *Planner {
	return &Planner{known: map[string]bool{}, whole: now, notBefore: now.Add(grouperDelay)}
}

func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if a.IsZero() || a.After(b) {
		return a
	}
	return b
}

// Next returns when to plan, and whether to look at scale-down too. Pending pods come first.
func (a *Planner) Next() (due time.Time, whole bool) {
	if a.insists {
		return later(a.whole, a.notBefore), true
	}
	if !a.firstNew.IsZero() {
		return later(earlier(a.lastNew.Add(a.lull()), a.firstNew.Add(longestWait)), a.notBefore), false
	}
	search := later(a.whole, a.retry)
	due = earlier(a.up, search)
	return later(due, a.notBefore), due.Equal(search)
}

func (a *Planner) lull() time.Duration {
	if a.lone {
		return 0
	}
	return min(shortestLull+lullPerPod*time.Duration(a.burst-1), longestLull)
}

// RestUntil keeps changes from calling for a search for nodes to remove before then. Timers still do.
func (a *Planner) RestUntil(until time.Time) { a.wholeRested = later(until, a.wholeRested) }

// Note takes in an event that has been folded, and says whether it is the one that the next plan answers.
func (a *Planner) Note(s *state.State, body events.Body, now time.Time) (cause bool) {
	switch b := body.(type) {
	case *events.SnapshotEnd:
		a.whole, a.notBefore = earlier(a.whole, now), now.Add(grouperDelay)
	case *events.Heartbeat:
		if a.stale {
			a.whole = earlier(a.whole, now)
		}
	case *events.Grouping:
		cause = a.firstNew.IsZero()
		a.changed(s, now, shortestLull)
	case *events.Outcome:
		if b.Result != events.NotApplied {
			a.changed(s, now, shortestLull)
		}
	case *events.Changes:
		cause = a.noteChanges(s, b, now)
	}
	return cause
}

func (a *Planner) noteChanges(s *state.State, c *events.Changes, now time.Time) (cause bool) {
	delay := upDelay
	if slices.ContainsFunc(c.Machines, failed) || newNotice(s, c) {
		delay, cause = shortestLull, true
		a.up, a.upRested = earlier(a.up, now.Add(shortestLull)), now
	}
	if len(c.ProvisioningRequests) > 0 {
		a.up = earlier(a.up, later(now.Add(upDelay), a.upRested))
	}
	if slices.ContainsFunc(c.NodeGroups, func(g events.NodeGroup) bool { return !grouped(s, g.ID) }) {
		a.notBefore = now.Add(grouperDelay)
	}
	a.changed(s, now, delay)
	if len(c.Controllers) > 0 {
		a.lastScaled = now
	}
	for _, pod := range c.Pods {
		if pod.Node != "" || a.known[pod.Name] || !demand.Refused(s.Cluster, pod.Shape) {
			continue
		}
		if a.known[pod.Name] = true; now.Sub(a.lastNew) > longestWait {
			a.burst = 0
		}
		if a.firstNew.IsZero() {
			a.firstNew, cause = now, true
		}
		a.burst, a.lastNew = a.burst+1, now
		a.lone = a.burst == 1 && now.Sub(a.lastScaled) > longestWait && a.knowsAllUnbound(s)
	}
	return cause
}

// knowsAllUnbound is false while some pod has yet to be tried by the scheduler.
func (a *Planner) knowsAllUnbound(s *state.State) bool {
	for _, pods := range s.Unbound {
		for name, pod := range pods {
			if !a.known[name] && !pod.Gated && !pod.Daemon {
				return false
			}
		}
	}
	return true
}

func grouped(s *state.State, id string) bool {
	if s.Grouping == nil {
		return false
	}
	return slices.ContainsFunc(s.Grouping.Templates, func(t events.Template) bool { return t.NodeGroup == id }) ||
		slices.ContainsFunc(s.Grouping.Problems, func(p events.Problem) bool { return p.Object == id })
}

// changed schedules the plans that any change calls for.
func (a *Planner) changed(s *state.State, now time.Time, delay time.Duration) {
	if len(a.known)+len(s.Memory.ScaleUps)+len(s.Memory.Disruptions)+len(s.CapacityBuffers)+len(s.Memory.Requests) > 0 {
		a.up = earlier(a.up, later(now.Add(delay), a.upRested))
	}
	a.whole = earlier(a.whole, later(now.Add(downDelay), a.wholeRested))
}

// planned clears what a plan has answered, and sets its timer.
func (a *Planner) planned(s *state.State, p *events.Plan, began, ended time.Time) {
	rested := ended.Add(restFactor * ended.Sub(began))
	a.firstNew, a.up = time.Time{}, time.Time{}
	if p.ScaleUpOnly {
		a.up, a.upRested = p.NextAt.Std(), earlier(rested, ended.Add(longestWait))
	} else {
		a.retry = time.Time{}
		a.whole, a.wholeRested, a.stale = p.NextAt.Std(), rested, p.Time.Sub(s.Heard) > inventory.StaleAfter
	}
	// Straight after a scale-up, the next pods would be waiting for their lull anyway.
	a.insists = p.ScaleUpOnly && a.overdue(ended)
	maps.DeleteFunc(a.known, func(name string, _ bool) bool { return s.Pods[name] == nil || s.Pods[name].Node != "" })
	for shape, pods := range s.Unbound {
		if demand.Refused(s.Cluster, shape) {
			for name := range pods {
				a.known[name] = true
			}
		}
	}
}
