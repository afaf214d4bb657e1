package resume

import (
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// A drain can strand its own pods where the scheduler does otherwise than simulated, and would then do so each time.
const (
	// waitFactor lengthens a machine's wait each time that it is needed again.
	waitFactor = 6
	// longestWait is also how long the count outlasts a wait.
	longestWait = 24 * time.Hour
)

// neededAgain returns the fewest nodes to keep, of those being removed, so that the fewest pods need a new one.
func neededAgain(c *placement.Cluster, pending []*demand.Demand) []*inventory.Node {
	going := Going(c.Inventory)
	unplacedWith := func(kept []*inventory.Node) int {
		defer c.Try().Undo()
		gone := list.Keep(going, func(n *inventory.Node) bool { return !slices.Contains(kept, n) })
		demands := append(c.Evacuate(demand.Displaced, gone...), pending...)
		placement.PlaceAll(c, demands)
		return demand.Waiting(demands)
	}
	kept := list.Keep(going, func(n *inventory.Node) bool {
		return n.Disruption.Cause.Rules().Voluntary && n.Ready() && n.Removal.Stage != state.Deleting
	})
	if len(kept) == 0 {
		return nil
	}
	without := unplacedWith(nil)
	if without == 0 {
		return nil
	}
	least := unplacedWith(kept)
	if least >= without {
		return nil
	}
	for _, n := range slices.Clone(kept) {
		if fewer := list.Keep(kept, func(other *inventory.Node) bool { return other != n }); unplacedWith(fewer) <= least {
			kept = fewer
		}
	}
	return kept
}

func onceMore(earlier state.NeededAgain, first time.Duration, now events.Time) state.NeededAgain {
	wait := first
	for range earlier.Count {
		wait = min(wait*waitFactor, longestWait)
	}
	return state.NeededAgain{Count: earlier.Count + 1, Until: now.Add(wait)}
}

func recallNeededAgain(earlier map[string]state.NeededAgain, now events.Time) map[string]state.NeededAgain {
	recent := map[string]state.NeededAgain{}
	maps.Copy(recent, earlier)
	maps.DeleteFunc(recent, func(_ string, n state.NeededAgain) bool { return now >= n.Until.Add(longestWait) })
	return recent
}
