package agenda

import (
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// searchPatience is how long the search for nodes to remove gives way to
// scale-ups. After that one search runs to its end, or no node would ever go
// from a cluster in which pods keep turning pending.
const searchPatience = time.Minute

// Meanwhile is what happens while a plan is being made.
type Meanwhile struct {
	Clock func() time.Time
	// Arrived returns the events that have come since it was last asked.
	Arrived func() []events.Body
}

// Plan makes the plan that is due. It returns none if an event or a timer must not wait for the search.
func (a *Planner) Plan(s *state.State, began time.Time, id string, meanwhile Meanwhile) (*events.Plan, state.Memory) {
	_, whole := a.Next()
	made, memory := a.attempt(s, began, plan.Options{ID: id, ScaleUpOnly: !whole}, meanwhile)
	if made == nil {
		a.gaveWay(began, meanwhile.Clock())
	} else {
		a.planned(s, made, began, meanwhile.Clock())
	}
	return made, memory
}

func (a *Planner) attempt(s *state.State, began time.Time, o plan.Options, meanwhile Meanwhile) (*events.Plan, state.Memory) {
	if a.overdue(began) {
		return plan.Make(s, events.At(began), o)
	}
	return plan.Attempt(s, events.At(began), o, func(timer events.Time) bool {
		return timer != 0 && events.At(meanwhile.Clock()) >= timer ||
			slices.ContainsFunc(meanwhile.Arrived(), func(body events.Body) bool { return a.urgent(s, body) })
	})
}

func (a *Planner) overdue(now time.Time) bool {
	return !a.whole.IsZero() && now.Sub(a.whole) >= searchPatience
}

// urgent says whether an event that is not folded yet may call for a scale-up, or move one on.
func (a *Planner) urgent(s *state.State, body events.Body) bool {
	switch b := body.(type) {
	case *events.SnapshotEnd:
		return true
	case *events.Outcome:
		return len(s.Memory.ScaleUps) > 0 && (b.Result == events.Failed || b.Result == events.OutOfStock || b.Result == events.Refused)
	case *events.Changes:
		pending := func(pod events.Pod) bool {
			return pod.Node == "" && !pod.Daemon && !a.known[pod.Name] &&
				(pod.Refused || len(s.Settings.Up.BypassedSchedulers) > 0 || demand.Refused(s.Cluster, pod.Shape))
		}
		arrives := len(s.Memory.ScaleUps) > 0 && len(s.Unbound) > 0 && len(b.Nodes) > 0
		return arrives || slices.ContainsFunc(b.Pods, pending) || slices.ContainsFunc(b.Machines, failed) || newNotice(s, b)
	}
	return false
}

func failed(m events.Machine) bool { return m.Failure != "" && !m.Deleting }

// newNotice says that a batch has a notice for a node that is not being replaced for one.
func newNotice(s *state.State, c *events.Changes) bool {
	isNew := func(notice *events.Notice, node string) bool {
		return notice != nil && notice.Kind != events.Rebalance &&
			!slices.ContainsFunc(s.Memory.Disruptions, func(d *state.Disruption) bool {
				return d.Cause.Rules().Notice && d.Nodes[0].Node == node
			})
	}
	return slices.ContainsFunc(c.Nodes, func(n events.Node) bool { return isNew(n.Notice, n.Name) }) ||
		slices.ContainsFunc(c.Machines, func(m events.Machine) bool { return !m.Deleting && isNew(m.Notice, m.Node) })
}

// gaveWay asks for a scale-up's plan, and puts the search off with a rest for the work that was lost.
func (a *Planner) gaveWay(began, ended time.Time) {
	a.up = earlier(a.up, ended.Add(shortestLull))
	a.retry = earlier(ended.Add(restFactor*ended.Sub(began)), a.whole.Add(searchPatience))
}
