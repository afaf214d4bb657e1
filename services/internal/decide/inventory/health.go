package inventory

import (
	"cmp"
	"maps"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

const (
	// maintenanceLead is how long before announced maintenance its notice is acted on.
	maintenanceLead = time.Hour
	// calmTime is how long after an interruption no pods are moved back to a group.
	calmTime = 30 * time.Minute
)

// Notice returns the cause for which the cloud is about to stop a node of a group, with its words, or nil.
func (n *Node) Notice(now events.Time) (cause.Cause, *events.Notice) {
	both := [...]*events.Notice{n.Member.Machine.Notice, n.Member.Notice}
	for _, notice := range both {
		if notice != nil && notice.Kind == events.SpotInterruption {
			return cause.SpotInterruption, notice
		}
	}
	for _, notice := range both {
		if notice != nil && notice.Kind == events.Maintenance && now >= notice.Deadline.Add(-maintenanceLead) {
			return cause.Maintenance, notice
		}
	}
	return "", nil
}

// Fault is something wrong with a node that calls for its repair.
type Fault struct {
	// Condition is empty if the node is not Ready.
	Condition  string
	Since, Due events.Time
}

// Fault returns the one of a registered node's faults that is due first, or nil.
func (n *Node) Fault(rules settings.Repair) (first *Fault) {
	if m := n.Member; m.Phase == groups.Unready && m.NotReadySince != 0 {
		first = &Fault{Since: m.NotReadySince, Due: m.NotReadySince.Add(rules.UnreadyTime)}
	}
	for _, c := range n.Member.Conditions {
		patience, listed := rules.Conditions[c.Type]
		if since := cmp.Or(c.Since, n.Member.Created); listed && (first == nil || since.Add(patience) < first.Due) {
			first = &Fault{Condition: c.Type, Since: since, Due: since.Add(patience)}
		}
	}
	return first
}

// followNotices marks the groups whose machines the cloud has just taken back, and those that draw on the same stock.
func (r *reading) followNotices() {
	if !r.state.Settings.Repair.Notices {
		return
	}
	for _, g := range r.Groups {
		for _, n := range g.Nodes {
			if announced := n.Member.Machine.Notice; announced != nil {
				r.Timers.Add(announced.Deadline.Add(-maintenanceLead))
			}
			if why, _ := n.Notice(r.now); why == cause.SpotInterruption && !n.Noticed() && !n.Departing() {
				r.Memory.Interrupted[cmp.Or(g.Stock(), g.ID)] = r.now
			}
		}
	}
	avoidance := r.state.Settings.Up.InitialBackoff
	maps.DeleteFunc(r.Memory.Interrupted, func(_ string, at events.Time) bool { return r.now >= at.Add(max(calmTime, avoidance)) })
	for _, at := range r.Memory.Interrupted {
		r.Timers.Add(at.Add(avoidance), at.Add(calmTime))
	}
	for _, g := range r.Groups {
		if at := r.interruptedAt(g); at != 0 && r.now < at.Add(avoidance) {
			g.OutOfStock = true
		}
	}
}

func (inv *Inventory) interruptedAt(g *Group) events.Time {
	if len(inv.Memory.Interrupted) == 0 {
		return 0
	}
	return inv.Memory.Interrupted[cmp.Or(g.Stock(), g.ID)]
}

// InterruptedLately says that the cloud has taken back a machine like the group's.
func (inv *Inventory) InterruptedLately(g *Group) bool { return inv.interruptedAt(g) != 0 }
