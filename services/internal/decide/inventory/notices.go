package inventory

import (
	"cmp"
	"maps"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
)

const (
	// maintenanceLead is how long before announced maintenance its notice is acted on.
	maintenanceLead = time.Hour
	// calmTime is how long after an interruption no pods are moved back to a group.
	calmTime = 30 * time.Minute
)

// Notice returns the cause for which the cloud is about to stop a node of a group, with its words, or nil.
func (n *Node) Notice(now events.Time) (cause.Cause, *events.Notice) {
	if !n.Member.Announced {
		return "", nil
	}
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

// notices follows what the cloud has announced for its machines.
type notices struct{ *reading }

// follow marks the groups whose machines the cloud has just taken back, and those that draw on the same stock.
func (f notices) follow() {
	if !f.state.Settings.Repair.Notices {
		return
	}
	for _, g := range f.Groups {
		for _, n := range g.Nodes {
			if !n.Member.Announced {
				continue
			}
			if announced := n.Member.Machine.Notice; announced != nil {
				f.Timers.Add(announced.Deadline.Add(-maintenanceLead))
			}
			if why, _ := n.Notice(f.now); why == cause.SpotInterruption && !n.Noticed() && !n.Departing() {
				f.Memory.Interrupted[cmp.Or(g.Stock(), g.ID)] = f.now
			}
		}
	}
	avoidance := f.state.Settings.Up.InitialBackoff
	maps.DeleteFunc(f.Memory.Interrupted, func(_ string, at events.Time) bool { return f.now >= at.Add(max(calmTime, avoidance)) })
	for _, at := range f.Memory.Interrupted {
		f.Timers.Add(at.Add(avoidance), at.Add(calmTime))
	}
	for _, g := range f.Groups {
		if at := f.interruptedAt(g); at != 0 && f.now < at.Add(avoidance) {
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
