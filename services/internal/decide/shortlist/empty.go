package shortlist

import (
	"cmp"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/timer"
)

// emptyAtLimit is how long a group must be empty while no other can be created for want of room.
const emptyAtLimit = 10 * time.Minute

// Emptied is the created groups that have no machine.
type Emptied struct {
	// Deletes have no order ID yet.
	Deletes []events.DeleteGroup
	// Since is when each became empty, and Deletions when each was last ordered deleted.
	Since, Deletions state.Times
	Timers           timer.Set
}

// FindEmpty goes by what the plan has ordered. It also clears away what a failed creation may have left.
func FindEmpty(c *placement.Cluster, since, deletions state.Times, now events.Time) Emptied {
	found := Emptied{Since: state.Times{}, Deletions: state.Times{}, Timers: timer.Set{Now: now}}
	for _, id := range c.Inventory.Uncreated {
		why := reason.Because(reason.EmptyGroup, "its creation failed")
		found.Deletes = append(found.Deletes, events.DeleteGroup{NodeGroup: id, Reason: why})
	}
	created := list.Keep(c.Inventory.Groups, func(g *inventory.Group) bool { return g.Origin != nil && c.State.NodeGroups[g.ID] != nil })
	if len(created) == 0 {
		return found
	}
	length := c.State.Settings.Create.EmptyTime
	if len(created) >= c.State.Settings.Create.MaxGroups {
		length = min(length, emptyAtLimit)
	}
	hasMachines := map[string]bool{}
	for _, m := range c.State.Machines {
		hasMachines[m.NodeGroup] = true
	}
	for _, g := range created {
		if hasMachines[g.ID] || g.From+g.Ordered+g.Min > 0 || g.Paused != "" {
			continue
		}
		found.Since[g.ID] = cmp.Or(since[g.ID], now)
		due := found.Since[g.ID].Add(length)
		// The memory of a stock-out goes with its group.
		if g.Backoff != nil {
			due = max(due, g.Backoff.Until)
		}
		if last := deletions[g.ID]; last != 0 {
			found.Deletions[g.ID], due = last, max(due, last.Add(inventory.DeletionTime))
		}
		found.Timers.Add(due)
		if now >= due && !c.State.Pause.ScaleDown && c.Inventory.Stale == "" {
			why := reason.Because(reason.EmptyGroup, "evenkeel created the group, and it has been empty for %s", length)
			found.Deletes, found.Deletions[g.ID] = append(found.Deletes, events.DeleteGroup{NodeGroup: g.ID, Reason: why}), now
			found.Timers.Add(now.Add(inventory.DeletionTime))
		}
	}
	return found
}
