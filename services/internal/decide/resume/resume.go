// Package resume is the stage of a plan that answers which disruptions under way go on, and which pods they displace.
package resume

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/budget"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/timer"
)

// Underway is what this plan has done to the disruptions that earlier plans began.
type Underway struct {
	// Resting is until when each machine is left alone.
	Resting state.Times
	// NeededAgain is by machine.
	NeededAgain map[string]state.NeededAgain
	// Released are the orders that this plan calls off.
	Released []events.Release
	// Retryable are machines whose replacement was called off before it cost anything.
	Retryable []string

	cluster *placement.Cluster
	now     events.Time
}

// Resumed is what goes on.
type Resumed struct {
	Underway
	// Demands are the displaced pods, those of nodes with a notice, the pending ones, and those of nodes that others remove.
	Demands []*demand.Demand
	// BeforeDrains is the moment before the nodes that evenkeel removes by its own choice were emptied.
	BeforeDrains fit.Trial
	// NewNotice says that the plan is the first to act on one.
	NewNotice bool
	Warnings  []events.Reason
	Timers    timer.Set
}

// Resume calls off the disruptions that cannot or need not go on, begins those of new notices, and empties the nodes of all.
func Resume(c *placement.Cluster, pending []*demand.Demand, now events.Time) Resumed {
	inv, budgets := c.Inventory, budget.Read(c.State, c.Supply, c.Inventory, now)
	r := Resumed{Underway: Underway{Resting: inv.Resting.Clone(), cluster: c, now: now}, Warnings: budgets.Warnings, Timers: budgets.Timers}
	r.NeededAgain = recallNeededAgain(inv.NeededAgain, now)
	if inv.Memory.Surges.Forbidden != 0 {
		r.Warnings = append(r.Warnings, reason.Because(reason.SurgeForbidden,
			"the actuator was not allowed to start a pod's successor first"))
	}
	for _, d := range inv.Disruptions {
		r.review(d, budgets)
	}
	r.NewNotice = r.beginNotices()
	departing := c.Evacuate(demand.Departing, list.Keep(inv.Nodes, (*inventory.Node).Departing)...)
	noticed := c.Evacuate(demand.Noticed, list.Keep(inv.Nodes, (*inventory.Node).Noticed)...)
	for _, n := range neededAgain(c, slices.Concat(noticed, demand.NotHeld(pending))) {
		if n.Removal.Stage == state.Evicting {
			r.NeededAgain[n.Removal.Machine] = onceMore(r.NeededAgain[n.Removal.Machine], c.State.Settings.Down.Recheck, now)
		}
		r.callOff(n, reason.Because(reason.NeededAgain, "pods need its room, and keeping it is quicker than buying a node"))
	}
	r.BeforeDrains = c.Try()
	displaced := evacuateGoing(c, pending)
	r.Demands = slices.Concat(displaced, noticed, pending, departing)
	return r
}

// Going returns the nodes that evenkeel removes, but for those with a notice.
func Going(inv *inventory.Inventory) []*inventory.Node {
	return list.Keep(inv.Nodes, func(n *inventory.Node) bool { return n.BeingRemoved() && !n.Noticed() })
}

// review calls off what has lost its replacement or its cause, or must not go on now.
func (u *Underway) review(d *state.Disruption, budgets *budget.Budgets) {
	inv := u.cluster.Inventory
	failed := slices.ContainsFunc(d.Replacements, func(order string) bool { return slices.Contains(inv.Failed, order) })
	if (failed || u.cluster.State.Pause.ScaleDown) && !d.Cause.Rules().Notice {
		u.Abandon(d)
	}
	for _, r := range d.Nodes {
		n := inv.Node(r.Node)
		if n == nil || r.Stage == state.Deleting || r.Stage == state.Undoing {
			continue
		}
		if why := cmp.Or(budgets.Quiet(d.Cause, n), u.whyRecovered(d.Cause, n)); why != nil {
			u.callOff(n, *why)
		}
	}
}

func (u *Underway) whyRecovered(why cause.Cause, n *inventory.Node) *events.Reason {
	rules := u.cluster.State.Settings.Repair
	switch _, notice := n.Notice(u.now); {
	case why == cause.Repair && n.Fault(rules) == nil:
		return new(reason.Because(reason.Recovered, "the node is healthy again"))
	case why.Rules().Notice && (notice == nil || !rules.Notices):
		return new(reason.Because(reason.Recovered, "its notice has ended"))
	}
	return nil
}

// Abandon keeps those nodes of a disruption that wait for their replacements.
func (u *Underway) Abandon(d *state.Disruption) {
	inv := u.cluster.Inventory
	spent := slices.ContainsFunc(inv.ScaleUps, func(up state.ScaleUp) bool {
		return slices.Contains(d.Replacements, up.Order) && len(up.Nodes) > 0
	})
	for _, r := range list.Keep(d.Nodes, func(r *state.Removal) bool { return r.Stage == state.Replacing }) {
		u.callOff(inv.Node(r.Node), events.Reason{})
		// A saving is not worth trying a group again and again.
		if !spent && d.Cause != cause.Replacement {
			u.Retryable = append(u.Retryable, r.Machine)
		}
	}
}

// callOff releases a node that is to be drained, or that waits for its replacement.
func (u *Underway) callOff(n *inventory.Node, why events.Reason) {
	r := n.Removal
	n.Group.Leaving--
	if r.Stage != state.Ordered {
		u.Resting[r.Machine] = u.now.Add(u.cluster.State.Settings.Down.Recheck)
	}
	if r.Stage == state.Replacing {
		n.Disruption.Nodes = list.Keep(n.Disruption.Nodes, func(other *state.Removal) bool { return other != r })
		n.Disruption, n.Removal = nil, nil
		return
	}
	u.Released = append(u.Released, events.Release{Order: r.Order, Node: n.Name, Reason: why})
	r.Stage, r.At = state.Undoing, u.now
}
