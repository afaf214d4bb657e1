package inventory

import (
	"fmt"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// largestGap is the size of the largest cluster that Kubernetes supports. A group that lacks more has been set by mistake.
const largestGap = 5000

// holdIfAbsurd leaves a group alone whose target or minimum cannot be meant, and counts only the machines that it has.
func (f machines) holdIfAbsurd(g *Group, machines int) {
	var fault string
	switch believable := machines + scaleUps(f).unregistered(g) + largestGap; {
	case g.Target < 0 || g.Target > believable:
		fault = fmt.Sprintf("its size is set to %d, but it has %s", g.Target, reason.Count(machines, "machine"))
	case g.Min > believable:
		fault = fmt.Sprintf("its minimum is set to %d, but it has %s", g.Min, reason.Count(machines, "machine"))
	default:
		return
	}
	held := *g.NodeGroup
	held.Paused = fault
	g.NodeGroup, g.From = &held, machines
	f.Problems = append(f.Problems, events.Problem{Object: g.ID, Message: fault + "; it is left alone until that is corrected"})
}

// followGap counts the part of a target that has no machines yet as coming, until that is held back, has failed or is late.
func (f machines) followGap(g *Group, missing int) {
	if g.HeldBack != "" {
		g.Ungrowable = new(reason.Because(reason.HeldBack, "the provider creates no machines for the group now: %s", g.HeldBack))
	}
	if missing <= 0 || g.Paused != "" {
		return
	}
	gap, known := f.state.Memory.Gaps[g.ID]
	if !known || g.From > gap.Target {
		gap.Since = f.now
	}
	stillOrdered := gap.Ordered - max(gap.Target-g.From, 0)
	gap.Target, gap.Ordered = g.From, min(max(stillOrdered, scaleUps(f).unregistered(g)-g.Coming, 0), missing)
	switch limit := g.ProvisionTime; {
	case g.HeldBack != "":
		backoffs(f).beginFaultless(g, gap.Since, g.HeldBack)
	case g.Failure != nil && g.Retractable && g.From == g.Target:
		// As with a failed machine, it does not matter who asked for it.
		gap.Ordered = missing
		g.Ungrowable = new(reason.Because(reason.BackedOff, "%s cannot be created: %s", reason.Count(missing, "machine"),
			g.Failure.Message))
	case f.now >= gap.Since.Add(limit):
		// A higher target would only pile more on top.
		g.Ungrowable = new(reason.Because(reason.BackedOff, "%s did not appear within %s", reason.Count(missing, "machine"), limit))
		backoffs(f).begin(g, gap.Since, true, g.Ungrowable.Message)
	default:
		f.Memory.Gaps[g.ID] = gap
		g.Coming += missing
		f.Timers.Add(gap.Since.Add(limit))
		return
	}
	g.Leaving += missing
	f.Memory.Gaps[g.ID] = f.takeBack(g, gap)
}

// takeBack cancels the replicas of a gap that evenkeel ordered, or they would all boot once their pods had gone elsewhere.
func (f machines) takeBack(g *Group, gap state.Gap) state.Gap {
	lowest := max(g.Target-gap.Ordered, g.Min)
	allowed := g.Retractable && g.From == g.Target && lowest < g.Target && !f.state.Pause.ScaleDown
	if !allowed || f.Stale != "" {
		return gap
	}
	if until := gap.TakenBack.Add(cancelPause); f.now < until {
		f.Timers.Add(until)
		return gap
	}
	for replica := g.Target; replica > lowest; replica-- {
		f.Cancels = append(f.Cancels, events.Cancel{
			NodeGroup: g.ID, Machine: fmt.Sprint("unfilled-replica-", replica), Replica: replica, Reason: *g.Ungrowable,
		})
	}
	delete(f.Memory.Resizes, g.ID)
	gap.TakenBack = f.now
	f.Timers.Add(f.now.Add(cancelPause))
	return gap
}
