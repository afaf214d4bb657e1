package plan

import (
	"fmt"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// outOfResources is GKE's name for a stock-out, which people search for.
const outOfResources = "scale.up.error.out.of.resources"

// backOff notes that an attempt to grow a group, made at the given time, has failed.
func (p *planner) backOff(g *group, attempt events.Time, shortage bool, message string) {
	at := slices.IndexFunc(p.memory.Backoffs, func(b state.Backoff) bool { return b.NodeGroup == g.ID })
	if at < 0 {
		at = len(p.memory.Backoffs)
		p.memory.Backoffs = append(p.memory.Backoffs, state.Backoff{NodeGroup: g.ID})
	}
	b := &p.memory.Backoffs[at]
	if b.At != 0 && attempt < b.At {
		return // the last back-off was for the same attempt
	}
	if p.now >= b.At.Add(p.Settings.Up.BackoffReset) {
		b.Strikes = 0
	}
	if p.now >= b.Until {
		b.Strikes++
	}
	b.At, b.Until, b.Shortage, b.Message = p.now, p.now.Add(p.backoffAfter(b.Strikes)), "", message
	if shortage {
		b.Shortage, b.Message = g.stock(), message+" ("+outOfResources+")"
	}
	// The groups that this attempt stood in for stay passed over, or pods would
	// circle among the top tiers whenever a failure takes longer than a back-off.
	for i := range p.memory.Backoffs {
		if other := &p.memory.Backoffs[i]; other.At <= attempt.Add(clockSlack) && attempt < other.Until {
			other.Until = max(other.Until, p.now.Add(p.Settings.Up.InitialBackoff))
		}
	}
	p.abandonSwapOn(g)
}

// holdOff is backOff for a group that is not at fault. It does not lengthen, so that the group is back soon after the hold ends.
func (p *planner) holdOff(g *group, attempt events.Time, message string) {
	for i, b := range p.memory.Backoffs {
		if b.NodeGroup == g.ID && p.now >= b.Until {
			p.memory.Backoffs[i].Strikes = 0
		}
	}
	p.backOff(g, attempt, false, message)
}

func (p *planner) backoffAfter(strikes int) time.Duration {
	length := p.Settings.Up.InitialBackoff
	for ; strikes > 1 && length < p.Settings.Up.MaxBackoff; strikes-- {
		length *= 2
	}
	return min(length, max(p.Settings.Up.MaxBackoff, p.Settings.Up.InitialBackoff))
}

// stock names what the cloud can run out of, or nothing if the machine type is unknown.
func (g *group) stock() string {
	if g.template == nil || groups.MachineType(g.template.Labels) == "" {
		return ""
	}
	kind := "on-demand"
	if groups.Spot(g.template.Labels) {
		kind = "spot"
	}
	return fmt.Sprintf("%s %s in zone %q", kind, groups.MachineType(g.template.Labels), g.zone)
}

// applyBackoffs marks the groups that are backed off, and those that draw on the same stock.
func (p *planner) applyBackoffs() {
	p.memory.Backoffs = slices.DeleteFunc(p.memory.Backoffs, func(b state.Backoff) bool {
		return p.byID[b.NodeGroup] == nil || p.now >= max(b.Until, b.At.Add(p.Settings.Up.BackoffReset))
	})
	short := map[string]bool{}
	for _, b := range p.memory.Backoffs {
		if p.running(b.Until) {
			p.byID[b.NodeGroup].backoff, short[b.Shortage] = &b, b.Shortage != ""
		}
	}
	for _, g := range p.groups {
		g.short = len(short) > 0 && short[g.stock()]
	}
}

func (p *planner) reportBackoffs() {
	for _, g := range p.groups {
		if g.backoff != nil {
			p.plan.Backoffs = append(p.plan.Backoffs, events.Backoff{NodeGroup: g.ID, Until: g.backoff.Until, Message: g.backoff.Message})
		}
	}
}
