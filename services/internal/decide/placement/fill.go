package placement

import (
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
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
	// Listing the nodes' headroom pays once several demands go through them.
	listed := len(demands) > 1
	if listed {
		listHosts(c, nodes)
	}
	unregistered := list.Keep(nodes, func(n *inventory.Node) bool { return n.Member == nil })
	for again := true; again; {
		again = false
		for _, d := range demands {
			placed := d.Placed
			switch {
			case len(unregistered) < len(nodes) && d.Unplaced() && c.World.FitsNoRegistered(d.Class):
				FirstFitOne(c, d, unregistered)
			case listed:
				firstFitListed(c, d)
			default:
				FirstFitOne(c, d, nodes)
			}
			again = again || d.Placed > placed
		}
		demands = list.Keep(demands, MayYetFit)
	}
}

// host is a node with its headroom when it was last looked at.
type host struct {
	node     *inventory.Node
	headroom fit.Headroom
}

func listHosts(c *Cluster, nodes []*inventory.Node) {
	c.hosts = slices.Grow(c.hosts[:0], len(nodes))
	for _, n := range nodes {
		c.hosts = append(c.hosts, host{n, n.Headroom()})
	}
}

// firstFitListed is FirstFitOne on the nodes that were last listed. No pod may have left one since.
func firstFitListed(c *Cluster, d *demand.Demand) {
	if !d.Unplaced() || d.Class.Unusable() != "" {
		return
	}
	placed, roomy := d.Placed, slices.Grow(c.roomy[:0], len(c.hosts))
	c.roomy = roomy
	for i := range c.hosts {
		h := &c.hosts[i]
		if h.headroom.TooSmallFor(d.Class) {
			continue
		}
		Put(c, d, h.node, d.Waiting())
		if h.headroom = h.node.Headroom(); !d.Unplaced() {
			return
		}
		if !d.Class.Independent() {
			roomy = append(roomy, h.node)
		}
	}
	if d.Placed > placed {
		FirstFitOne(c, d, roomy)
	}
}

// MayYetFit says that a demand has pods without a place, which the placing of others could give one.
func MayYetFit(d *demand.Demand) bool { return d.Unplaced() && !d.Class.Independent() }

// FirstFitOne is FirstFit for one demand.
func FirstFitOne(c *Cluster, d *demand.Demand, nodes []*inventory.Node) {
	c.roomy = slices.Grow(c.roomy, len(nodes))
	for placed := -1; placed != d.Placed && d.Unplaced() && d.Class.Unusable() == ""; {
		placed = d.Placed
		roomy := c.roomy[:0]
		for _, n := range nodes {
			if !c.World.HasRoom(d.Class, n.Node) {
				continue
			}
			Put(c, d, n, d.Waiting())
			if !d.Unplaced() {
				return
			}
			if !d.Class.Independent() {
				roomy = append(roomy, n)
			}
		}
		nodes = roomy
	}
}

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
