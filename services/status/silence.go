package status

import (
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Only the watcher has a heartbeat, and a reader may not see the leases. So a service counts as silent when it owes the log something.

const (
	// overdue is many times what a plan or an outcome takes.
	overdue = 15 * time.Second
	// creationOverdue is for the first scale-up of a new group, which has its outcome only after the cloud has made the group.
	creationOverdue = 15 * time.Minute
	// replanPeriod spaces the plans that the page makes, to see whether the planner owes one.
	replanPeriod = 5 * time.Second
)

// plannerWatch notices that the planner leaves pods waiting for an order.
type plannerWatch struct {
	checked events.Time
	// owedSince is since when a plan would have given an order, with last as the planner's latest.
	owedSince events.Time
	last      *events.Plan
}

func (w *plannerWatch) isSilent(s *state.State, now events.Time) bool {
	if s.Plan != w.last {
		*w = plannerWatch{last: s.Plan, checked: now}
	}
	if now.Sub(w.checked) >= replanPeriod {
		w.checked = now
		if !owesOrder(s, now) {
			w.owedSince = 0
		} else if w.owedSince == 0 {
			w.owedSince = now
		}
	}
	return w.owedSince != 0 && now.Sub(w.owedSince) >= overdue
}

func owesOrder(s *state.State, now events.Time) bool {
	// A dry run would give the same orders for ever, and publishes them once.
	if s.Settings.DryRun || s.Grouping == nil || len(census.Waiting(s.Cluster)) == 0 {
		return false
	}
	made, _ := plan.Make(s, now, plan.Options{ScaleUpOnly: true})
	return len(made.ScaleUp)+len(made.Cancel) > 0
}

// actuatorIsSilent says that a scale-up has long had no outcome, and no later order has one.
func actuatorIsSilent(p past, now events.Time) bool {
	for _, o := range slices.Backward(p.orders) {
		if o.Result != "" {
			return false
		}
		creates := func(c order) bool {
			return c.Verb == createGroup && c.NodeGroup == o.NodeGroup && now.Sub(c.At) < creationOverdue
		}
		if o.Verb == grow && now.Sub(o.At) >= overdue && !slices.ContainsFunc(p.orders, creates) {
			return true
		}
	}
	return false
}

// silence names a service that has gone silent, and what follows from that.
type silence struct{ Service, Effect string }

func (v *view) silences(now events.Time) (all []silence) {
	s := v.log.State()
	if now.Sub(s.Heard) > inventory.StaleAfter {
		return []silence{{"watcher", "This page is out of date, and nothing is removed."}}
	}
	if v.planner.isSilent(s, now) {
		all = append(all, silence{"planner", "Pods need nodes, and it has ordered none."})
	}
	// A history that is half read may end between an order and its outcome.
	if v.past.since != 0 && actuatorIsSilent(v.past, now) {
		all = append(all, silence{"actuator", "Nodes were ordered, and it has not asked the cloud for them."})
	}
	return all
}
