// Package resume is the stage of a plan that answers which disruptions under way go on, and which pods they displace.
package resume

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Underway is what this plan has done to the disruptions that earlier plans began.
type Underway struct {
	// Resting is until when each machine is left alone.
	Resting state.Times
	// Released are the orders that this plan calls off.
	Released []events.Release

	cluster *placement.Cluster
	now     events.Time
}

// Resumed is what goes on.
type Resumed struct {
	Underway
	// Demands are the displaced pods, the pending ones, and those of nodes that others remove.
	Demands []*demand.Demand
	// BeforeDrains is the moment before the nodes that evenkeel removes were emptied.
	BeforeDrains fit.Trial
}

// Resume calls off the removals that cannot or need not go on, and empties the nodes of the others.
func Resume(c *placement.Cluster, pending []*demand.Demand, now events.Time) Resumed {
	inv := c.Inventory
	u := Underway{Resting: inv.Resting.Clone(), cluster: c, now: now}
	for _, d := range inv.Disruptions {
		failed := slices.ContainsFunc(d.Replacements, func(order string) bool { return slices.Contains(inv.Failed, order) })
		if failed || c.State.Pause.ScaleDown && d.Cause.Rules().Pauses {
			u.Abandon(d)
		}
	}
	departing := c.Evacuate(demand.Departing, list.Keep(inv.Nodes, (*inventory.Node).Departing)...)
	for _, n := range neededAgain(c, demand.NotHeld(pending)) {
		u.callOff(n, reason.Because(reason.NeededAgain, "pods need its room, and keeping it is quicker than buying a node"))
	}
	beforeDrains := c.Try()
	displaced := c.Evacuate(demand.Displaced, list.Keep(inv.Nodes, (*inventory.Node).BeingRemoved)...)
	return Resumed{u, slices.Concat(displaced, pending, departing), beforeDrains}
}

// neededAgain returns the fewest nodes to keep, of those being removed, so that the fewest pods need a new one.
func neededAgain(c *placement.Cluster, pending []*demand.Demand) []*inventory.Node {
	going := list.Keep(c.Inventory.Nodes, (*inventory.Node).BeingRemoved)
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

// Abandon keeps those nodes of a disruption that wait for their replacements.
func (u *Underway) Abandon(d *state.Disruption) {
	for _, r := range list.Keep(d.Nodes, func(r *state.Removal) bool { return r.Stage == state.Replacing }) {
		u.callOff(u.cluster.Inventory.Node(r.Node), events.Reason{})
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
