package inventory

import (
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// OutOfResources is GKE's name for a stock-out, which people search for.
const OutOfResources = "scale.up.error.out.of.resources"

// untilNextAttempt is ample time to order another group after a failure. It is short, because unrelated groups wait for it too.
const untilNextAttempt = time.Minute

// backoffs passes over the groups that have failed to grow.
type backoffs struct{ *reading }

// begin notes that an attempt to grow a group, made at the given time, has failed.
func (f backoffs) begin(g *Group, attempt events.Time, shortage bool, message string) {
	rules := f.state.Settings.Up
	at := slices.IndexFunc(f.Memory.Backoffs, func(b state.Backoff) bool { return b.NodeGroup == g.ID })
	if at < 0 {
		at = len(f.Memory.Backoffs)
		f.Memory.Backoffs = append(f.Memory.Backoffs, state.Backoff{NodeGroup: g.ID})
	}
	b := &f.Memory.Backoffs[at]
	if b.At != 0 && attempt < b.At {
		return // the last back-off was for the same attempt
	}
	if f.now >= b.At.Add(rules.BackoffReset) {
		b.Strikes = 0
	}
	if f.now >= b.Until {
		b.Strikes++
	}
	b.At, b.Until, b.Shortage, b.Message = f.now, f.now.Add(BackoffAfter(b.Strikes, rules)), "", message
	if shortage {
		b.Shortage, b.Message = g.Stock(), message+" ("+OutOfResources+")"
	}
	// The groups that this attempt stood in for stay passed over, or pods would
	// circle among the top tiers whenever a failure takes longer than a back-off.
	for i := range f.Memory.Backoffs {
		if other := &f.Memory.Backoffs[i]; other.At <= attempt.Add(clockSlack) && attempt < other.Until {
			other.Until = max(other.Until, f.now.Add(min(rules.InitialBackoff, untilNextAttempt)))
		}
	}
	for _, up := range f.ScaleUps {
		if up.NodeGroup == g.ID && !f.Delivered(up) {
			f.Failed = append(f.Failed, up.Order)
		}
	}
}

// beginFaultless is for a group that is held back. It does not lengthen, so that the group is back soon after the hold ends.
func (f backoffs) beginFaultless(g *Group, attempt events.Time, message string) {
	for i, b := range f.Memory.Backoffs {
		if b.NodeGroup == g.ID && f.now >= b.Until {
			f.Memory.Backoffs[i].Strikes = 0
		}
	}
	f.begin(g, attempt, false, message)
}

// BackoffAfter returns the length of a back-off, which doubles with each strike.
func BackoffAfter(strikes int, rules settings.Up) time.Duration {
	length := rules.InitialBackoff
	for ; strikes > 1 && length < rules.MaxBackoff; strikes-- {
		length *= 2
	}
	return min(length, max(rules.MaxBackoff, rules.InitialBackoff))
}

// apply marks the groups that are backed off, and those that draw on the same stock.
func (f backoffs) apply() {
	f.Memory.Backoffs = slices.DeleteFunc(f.Memory.Backoffs, func(b state.Backoff) bool {
		return f.byID[b.NodeGroup] == nil || f.now >= max(b.Until, b.At.Add(f.state.Settings.Up.BackoffReset))
	})
	short := map[string]bool{}
	for _, b := range f.Memory.Backoffs {
		g := f.byID[b.NodeGroup]
		g.FailedLast = !slices.ContainsFunc(g.Nodes, func(n *Node) bool { return n.Member.Created > b.At })
		if f.now < b.Until {
			g.Backoff, short[b.Shortage] = &b, b.Shortage != ""
			f.Timers.Add(b.Until)
		}
	}
	for _, g := range f.Groups {
		g.OutOfStock = len(short) > 0 && short[g.Stock()]
	}
}

// Backoffs lists those that are in force.
func (inv *Inventory) Backoffs() (all []events.Backoff) {
	for _, g := range inv.Groups {
		if g.Backoff != nil {
			all = append(all, events.Backoff{NodeGroup: g.ID, Until: g.Backoff.Until, Message: g.Backoff.Message})
		}
	}
	if b := inv.Memory.CreationBackoff; inv.Timers.Now < b.Until {
		all = append(all, events.Backoff{NodeGroup: b.NodeGroup, Until: b.Until, Message: b.Message})
	}
	return all
}

// FailedLately says that a group is backed off, or has been and is not forgiven yet.
func (inv *Inventory) FailedLately(g *Group) bool {
	return slices.ContainsFunc(inv.Memory.Backoffs, func(b state.Backoff) bool { return b.NodeGroup == g.ID })
}
