package placement

import (
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
)

// SmallCluster is the most nodes, or pods, for which a second way of placing is tried.
const SmallCluster = 200

// Assignment is room that a packing has set aside on a node.
type Assignment struct {
	Node   *inventory.Node
	Demand *demand.Demand
	Count  int
}

// Put places up to so many of a demand's pods on a node, and returns how many fitted.
func Put(c *Cluster, d *demand.Demand, n *inventory.Node, most int) (placed int) {
	for placed < most && d.Unplaced() && c.World.Fits(d.Class, n.Node) && d.MayMoveTo(n) {
		c.World.Place(d.Pods[d.Placed], n.Node)
		d.Placed++
		placed++
	}
	if count := placed; count > 0 { // a copy, or every call would allocate for the closure
		c.World.OnUndo(func() { d.Placed -= count })
	}
	return placed
}

// Evenly places each pod on the emptiest node that takes it, as the scheduler does.
func Evenly(c *Cluster, demands []*demand.Demand, nodes []*inventory.Node) {
	for again := true; again; {
		again = false
		for _, d := range demands {
			for d.Unplaced() {
				fitting := list.Keep(nodes, func(n *inventory.Node) bool { return c.World.Fits(d.Class, n.Node) && d.MayMoveTo(n) })
				if len(fitting) == 0 {
					break
				}
				emptiest := slices.MaxFunc(fitting, func(a, b *inventory.Node) int {
					return c.World.Holds(d.Class, a.Node) - c.World.Holds(d.Class, b.Node)
				})
				Put(c, d, emptiest, 1)
				again = true
			}
		}
	}
}

// FirstFit places pods on the first nodes that take them. Spread and affinity can
// open a node that refused a pod before, so those pods go round until none moves.
func FirstFit(c *Cluster, demands []*demand.Demand, nodes []*inventory.Node) {
	if !slices.ContainsFunc(demands, (*demand.Demand).Unplaced) {
		return
	}
	hosts := Plain(nodes)
	if len(demands) > 1 {
		hosts = Indexed(nodes, &c.room)
	}
	unregistered := list.Keep(nodes, func(n *inventory.Node) bool { return n.Member == nil })
	for again := true; again; {
		again = false
		for _, d := range demands {
			placed := d.Placed
			if len(unregistered) < len(nodes) && d.Unplaced() && c.World.FitsNoRegistered(d.Class) {
				FirstFitOne(c, d, Plain(unregistered))
			} else {
				FirstFitOne(c, d, hosts)
				c.room.Settle()
			}
			again = again || d.Placed > placed
		}
		demands = list.Keep(demands, MayYetFit)
	}
}

// MayYetFit says that a demand has pods without a place, which the placing of others could give one.
func MayYetFit(d *demand.Demand) bool { return d.Unplaced() && !d.Class.Independent() }

// Fill places pods as they are assigned, as far as the rules allow. It returns the assignments that placing other pods may yet open.
func Fill(c *Cluster, assignments []Assignment) []Assignment {
	assignments = slices.Clone(assignments)
	for again := true; again; {
		again = false
		for i := range assignments {
			a := &assignments[i]
			placed := Put(c, a.Demand, a.Node, a.Count)
			a.Count -= placed
			again = again || placed > 0
		}
		assignments = slices.DeleteFunc(assignments, func(a Assignment) bool { return a.Count == 0 || !MayYetFit(a.Demand) })
	}
	return assignments
}
