package ahead

import (
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/schedule"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// bootsKept is how many of a group's orders its boot time is judged by.
	bootsKept = 5
	// bootMargin is added to a quarter more than the slowest of them.
	bootMargin = 15 * time.Second
)

// followSchedule says whether a buffer asks for its room now. It does from the moment that any group's nodes would have to be ordered.
func (b *buffer) followSchedule(g *gathering, s *events.Schedule) (active bool) {
	if s == nil {
		return true
	}
	from, until := schedule.Period(*s, g.Now)
	if b.status.Until = until; g.Now >= from {
		g.result.Timers.Add(until)
		return true
	}
	var lead time.Duration
	for _, group := range g.Inventory.Groups {
		lead = max(lead, leadTime(group, g.result.Memory.Boots))
	}
	g.result.Timers.Add(from.Add(-lead), from)
	if b.status.Until = from; g.Now < from.Add(-lead) {
		b.status.Message = "its schedule starts at " + clock(from)
		return false
	}
	b.startsAt = from
	return true
}

// leadTime is how long before they are needed a group's nodes are ordered. Until one has been timed, that is the most that it may take.
func leadTime(g *inventory.Group, boots map[string][]time.Duration) time.Duration {
	if len(boots[g.ID]) == 0 {
		return g.ProvisionTime
	}
	return (slices.Max(boots[g.ID])*5/4 + bootMargin).Round(time.Second)
}

// measureBoots adds the orders whose last node has just become ready.
func measureBoots(in Input) map[string][]time.Duration {
	boots := map[string][]time.Duration{}
	maps.Copy(boots, in.State.Memory.Boots)
	maps.DeleteFunc(boots, func(id string, _ []time.Duration) bool { return in.Inventory.Group(id) == nil })
	starting := map[string]bool{}
	for _, up := range in.State.Memory.ScaleUps {
		starting[up.Order] = slices.ContainsFunc(up.Nodes, notReady)
	}
	for _, up := range in.Inventory.ScaleUps {
		if g := in.Inventory.Group(up.NodeGroup); starting[up.Order] && len(up.Nodes) > 0 && !slices.ContainsFunc(up.Nodes, notReady) {
			all := append(slices.Clone(boots[g.ID]), min(in.Now.Sub(up.At), g.ProvisionTime+g.StartupTime))
			boots[g.ID] = all[max(len(all)-bootsKept, 0):]
		}
	}
	return boots
}

func notReady(planned state.PlannedNode) bool { return !planned.Ready }

func clock(t events.Time) string { return t.Std().Format(time.RFC3339) }
