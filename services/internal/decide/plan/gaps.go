package plan

import (
	"fmt"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// largestGap is the size of the largest cluster that Kubernetes supports. A group that lacks more has been set by mistake.
const largestGap = 5000

// holdIfAbsurd leaves a group alone whose target or minimum cannot be meant, and counts only the machines that it has.
func (p *planner) holdIfAbsurd(g *group, machines int) {
	var fault string
	switch believable := machines + p.unservedBins(g) + largestGap; {
	case g.Target < 0 || g.Target > believable:
		fault = fmt.Sprintf("its size is set to %d, but it has %s", g.Target, plural(machines, "machine"))
	case g.Min > believable:
		fault = fmt.Sprintf("its minimum is set to %d, but it has %s", g.Min, plural(machines, "machine"))
	default:
		return
	}
	held := *g.NodeGroup
	held.Paused = fault
	g.NodeGroup, g.from = &held, machines
	p.plan.Problems = append(p.plan.Problems, events.Problem{Object: g.ID, Message: fault + "; it is left alone until that is corrected"})
}

// unservedBins counts the nodes that were ordered from a group and have not registered.
func (p *planner) unservedBins(g *group) int {
	return len(keep(p.binsOf(g), func(bin state.PlannedNode) bool { return bin.Node == "" }))
}

// followGap counts the part of a target that has no machines yet as coming, until that is held back or has taken too long.
func (p *planner) followGap(g *group, missing int) {
	if g.HeldBack != "" {
		g.stuck = new(reason.Because(reason.HeldBack, "the group gets no machines now: %s", g.HeldBack))
	}
	if missing <= 0 || g.Paused != "" {
		return
	}
	gap, known := p.Memory.Gaps[g.ID]
	if !known || g.from > gap.Target {
		gap.Since = p.now
	}
	stillOrdered := gap.Ordered - max(gap.Target-g.from, 0)
	gap.Target, gap.Ordered = g.from, min(max(stillOrdered, p.unservedBins(g)-g.upcoming, 0), missing)
	switch limit := p.provisionTime(g); {
	case g.HeldBack != "":
		p.holdOff(g, gap.Since, g.HeldBack)
	case !p.running(gap.Since.Add(limit)):
		// A higher target would only pile more on top.
		g.stuck = new(reason.Because(reason.BackedOff, "%s did not appear within %s", plural(missing, "machine"), limit))
		p.backOff(g, gap.Since, true, g.stuck.Message)
	default:
		p.memory.Gaps[g.ID] = gap
		g.upcoming += missing
		return
	}
	g.leaving += missing
	p.memory.Gaps[g.ID] = p.takeBack(g, gap)
}

// takeBack cancels the replicas of a gap that evenkeel ordered, or they would all boot once their pods had gone elsewhere.
func (p *planner) takeBack(g *group, gap state.Gap) state.Gap {
	lowest := max(g.Target-gap.Ordered, g.Min)
	allowed := g.Retractable && g.from == g.Target && lowest < g.Target && !p.Pause.ScaleDown
	if !allowed || p.stale() != "" || p.running(gap.TakenBack.Add(cancelPause)) {
		return gap
	}
	for replica := g.Target; replica > lowest; replica-- {
		p.plan.Cancel = append(p.plan.Cancel, events.Cancel{
			Order: p.newOrder(), NodeGroup: g.ID, Machine: fmt.Sprint("unfilled-replica-", replica), Replica: replica, Reason: *g.stuck,
		})
	}
	delete(p.memory.Resizes, g.ID)
	gap.TakenBack = p.now
	p.wakeAt(p.now.Add(cancelPause))
	return gap
}
