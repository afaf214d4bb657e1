package explain

import (
	"fmt"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

func (a *Answer) node(q *plan.Inquiry, name string) {
	n := q.Node(name)
	a.describeNode(q.State, n)
	for _, d := range q.Plan.Disruptions {
		if slices.Contains(d.Nodes, name) && (d.ID != "" || report.Replaces(d)) {
			a.fact("disruption", d.Reason.Code+", "+string(n.Removal.Stage))
			a.fact("deadline", report.Deadline(d))
		}
	}
	for _, release := range q.Plan.Release {
		if release.Node == name {
			a.tell("Why its removal is called off", release.Reason)
		}
	}
	down := slices.IndexFunc(q.Plan.ScaleDown, func(d events.ScaleDown) bool { return d.Node == name })
	staying := slices.IndexFunc(q.Plan.Staying, func(s events.Staying) bool { return s.Node == name })
	switch {
	case down >= 0:
		a.goingNode(q, q.Plan.ScaleDown[down])
	case staying >= 0:
		a.stayingNode(n, q.Plan.Staying[staying].Blockers)
	case n.Removal != nil:
		a.removedNode(n.Disruption, n.Removal)
	default:
		a.say("is being deleted")
		a.step("Wait. If this lasts, look at the finalizers and events of the node and of its Machine.")
	}
	a.blame("Warnings", list.Keep(q.Plan.Warnings, func(w events.Reason) bool { return w.Code == reason.SurgeForbidden && n.Movers > 0 })...)
}

func (a *Answer) describeNode(s *state.State, n plan.NodeView) {
	if n.Group != nil {
		a.fact("group", fmt.Sprintf("%s, of %s (minimum %d)", n.Group.ID, report.Count(n.Group.Target, "node"), n.Group.Min))
		a.fact("use", fmt.Sprintf("%s; the threshold is %g%%", n.Usage, float64(n.Threshold)/10))
	}
	a.fact("zone", groups.Zone(n.Labels))
	a.fact("pods", fmt.Sprintf("%d, of which %d would have to move", len(s.PodsOn(n.Name)), n.Movers))
	if n.UnneededSince != 0 {
		a.fact("unneeded for", a.ago(n.UnneededSince))
	}
}

func (a *Answer) goingNode(q *plan.Inquiry, down events.ScaleDown) {
	if a.say("is due to be removed"); a.TimersPassed {
		a.say("can be removed, once its waiting times have passed")
	}
	if down.Saving > 0 {
		a.fact("saving", overTime(down.Saving))
	}
	a.tell("Why it goes", down.Reasons...)
	a.order(q.State)
	if !cause.IsNotice(down.Reasons[0]) {
		a.step("To keep it, annotate it cluster-autoscaler.kubernetes.io/scale-down-disabled=true.")
	}
}

func (a *Answer) stayingNode(n plan.NodeView, blockers []events.Reason) {
	var last events.Time
	timed := len(blockers) > 0
	for _, why := range blockers {
		last, timed = max(last, why.Until), timed && why.Until != 0
	}
	price, wait := n.Price, last.Sub(a.Time)
	if a.say("stays, for %s", report.Count(len(blockers), "reason")); timed {
		a.say("stays for at least %s more, until its waiting times have passed", Span(wait))
	}
	switch {
	case price > 0 && timed:
		a.fact("waiting costs", fmt.Sprintf("%s, at %s an hour", report.Price(price*wait.Hours()), report.Price(price)))
	case price > 0:
		a.fact("keeping it costs", overTime(price))
	case n.Group != nil:
		a.fact("keeping it costs", "unknown: its group has no annotation evenkeel.dev/hourly-price, or tag evenkeel-hourly-price")
	}
	a.blame("What keeps it", blockers...)
}

func (a *Answer) removedNode(d *state.Disruption, r *state.Removal) {
	if d.Message != "" {
		a.tell("Why it goes", d.Why())
	}
	switch r.Stage {
	case state.Replacing:
		a.say("has waited %s for its replacement, and goes once that is ready", a.ago(r.At))
		a.step("Wait.")
	case state.Ordered:
		a.say("was ordered removed %s ago; no pod has been evicted yet", a.ago(r.At))
		a.step("Wait. To follow the order: evenkeel audit --follow --node %s", r.Node)
	case state.Evicting:
		a.say("has been draining for %s", a.ago(r.At))
		a.step("Wait for its pods to end. To follow the order: evenkeel audit --follow --node %s", r.Node)
	default:
		a.say("has been drained, and its machine is being deleted")
	}
}

func overTime(hourly float64) string {
	return fmt.Sprintf("%s an hour, %s a month", report.Price(hourly), report.Price(hourly*report.HoursAMonth))
}
