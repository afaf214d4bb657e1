// Package inventory is the first stage of a plan. It answers what is there, coming and going, and what became of earlier orders.
package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/timer"
)

// Inventory is a cluster's groups and nodes as one plan sees them.
type Inventory struct {
	Groups []*Group // by ID
	Nodes  []*Node  // registered, by name
	// Members are those of Nodes.
	Members []groups.Member
	// World has the registered nodes, each as it will soon be.
	World     *fit.World
	Published Published
	// Stale is why the state may not show everything that protects a pod, if that is so.
	Stale string

	// ScaleUps and Disruptions are the earlier ones that have not ended. Later stages move the disruptions on.
	ScaleUps    []state.ScaleUp
	Disruptions []*state.Disruption
	// Failed has the orders of the scale-ups that will not deliver all their nodes.
	Failed []string
	// Resting is until when each machine is left alone.
	Resting state.Times
	// NeededAgain is the last plan's, and must not be changed.
	NeededAgain map[string]state.NeededAgain
	// Cancels are for machines that will never have a node. They have no order ID yet.
	Cancels  []events.Cancel
	Problems []events.Problem
	// Creations are the ordered groups that are still followed, Recreates the orders to repeat, and Uncreated the groups given up.
	Creations []state.Creation
	Recreates []events.CreateGroup
	Uncreated []string

	Memory state.InventoryMemory
	Timers timer.Set

	byID map[string]*Group
}

// Group returns the group of an ID, or nil.
func (inv *Inventory) Group(id string) *Group { return inv.byID[id] }

// Node returns the registered node of a name, or nil.
func (inv *Inventory) Node(name string) *Node {
	at, found := slices.BinarySearchFunc(inv.Nodes, name, func(n *Node, name string) int { return strings.Compare(n.Name, name) })
	if !found {
		return nil
	}
	return inv.Nodes[at]
}

// Add takes in a group that does not exist yet, as one of the zonal groups of its copy.
func (inv *Inventory) Add(g *Group) {
	key, _ := groups.CreatedAs(g.NodeGroup)
	for _, other := range inv.Groups {
		if otherKey, created := groups.CreatedAs(other.NodeGroup); created && otherKey.AnyZone() == key.AnyZone() {
			g.Similar = append(slices.Clip(other.Similar), g)
			break
		}
	}
	for _, sibling := range g.Similar {
		sibling.Similar = g.Similar
	}
	inv.Groups, inv.byID[g.ID] = append(inv.Groups, g), g
}

// Delivered says whether all the nodes of a scale-up are ready.
func (inv *Inventory) Delivered(up state.ScaleUp) bool {
	return !slices.ContainsFunc(up.Nodes, func(planned state.PlannedNode) bool {
		n := inv.Node(planned.Node)
		return n == nil || !n.Ready()
	})
}

// Begin adds a disruption whose drains are not ordered yet. It has no ID until the plan is concluded.
func (inv *Inventory) Begin(why events.Reason, now events.Time, old ...*Node) *state.Disruption {
	d := &state.Disruption{Cause: cause.Cause(why.Code), Message: why.Message, At: now}
	for _, n := range old {
		n.Disruption, n.Removal = d, &state.Removal{
			Node: n.Name, NodeGroup: n.Group.ID, Machine: n.Member.Machine.ID, Stage: state.Replacing, At: now, Cordoned: n.Member.Cordoned,
		}
		d.Nodes = append(d.Nodes, n.Removal)
	}
	inv.Disruptions = append(inv.Disruptions, d)
	return d
}

// reading is an inventory in the making.
type reading struct {
	*Inventory
	state *state.State
	now   events.Time
}

// Take reads a state that has a grouping. Stale is as WhyStale or WhyIncomplete gives it.
func Take(s *state.State, now events.Time, stale string) *Inventory {
	r := &reading{state: s, now: now, Inventory: &Inventory{
		World: fit.NewWorld(s.Cluster), Stale: stale, Timers: timer.Set{Now: now},
		ScaleUps: slices.Clone(s.Memory.ScaleUps), Resting: s.Memory.Resting.Clone(), Memory: recall(s.Memory.InventoryMemory),
		NeededAgain: s.Memory.NeededAgain,
	}}
	r.joinGroups()
	creations{r}.follow()
	r.joinNodes()
	r.Published = publishedIn(s.Cluster)
	r.Published.awaitDrivers(r.Nodes, now)
	r.followOutage()
	removals{r}.follow()
	scaleUps{r}.follow()
	machines{r}.follow()
	resizes{r}.follow()
	backoffs{r}.apply()
	notices{r}.follow()
	scaleUps{r}.matchNodes()
	scaleUps{r}.noteArrivals()
	worldNodes{r}.add()
	return r.Inventory
}

// recall copies a memory deeply enough for a plan to change it.
func recall(m state.InventoryMemory) state.InventoryMemory {
	resizes := map[string]state.Resize{}
	maps.Copy(resizes, m.Resizes)
	m.Backoffs, m.Resizes, m.Deleted, m.Failed = slices.Clone(m.Backoffs), resizes, m.Deleted.Clone(), m.Failed.Clone()
	m.Interrupted, m.Surges.Failed = m.Interrupted.Clone(), m.Surges.Failed.Clone()
	m.Nodeless, m.Gaps, m.Waits = state.Times{}, map[string]state.Gap{}, map[string]state.Waits{}
	return m
}

// followOutage notes when contact with the API server came back. The scheduler's caches can be stale for a while after that.
func (r *reading) followOutage() {
	switch outage := &r.Memory.Outage; {
	case r.state.Problems[state.APIServer] != nil:
		outage.Lasts = true
	case outage.Lasts:
		*outage = state.Outage{Ended: r.now}
	}
}

// heardAfter says that the watcher has spoken since a time. Its clock may be ahead, so the planner's must have passed that time too.
func (r *reading) heardAfter(at events.Time) bool { return min(r.state.Heard, r.now) > at }

// StaleAfter is how long the watcher may be silent before nothing is removed.
const StaleAfter = 45 * time.Second

// WhyStale says why a live state cannot be trusted to show everything that protects a pod, if that is so.
func WhyStale(s *state.State, now events.Time) string {
	if now.Sub(s.Heard) > StaleAfter {
		return fmt.Sprintf("the watcher has been silent for more than %s", StaleAfter)
	}
	return WhyIncomplete(s.Cluster)
}

// WhyIncomplete is WhyStale for a state whose age does not matter.
func WhyIncomplete(c *state.Cluster) string {
	for _, object := range slices.Sorted(maps.Keys(c.Problems)) {
		if problem := c.Problems[object]; problem.StopsScaleDown {
			return object + ": " + problem.Message
		}
	}
	return ""
}
