package fit

import "slices"

// Fits says whether the scheduler would let a pod of this class onto the node.
func (w *World) Fits(c *PodClass, n *Node) bool { return w.fitsWithin(c, n, host|wide) }

// FitsHost is Fits without the rules that look beyond the node.
func (w *World) FitsHost(c *PodClass, n *Node) bool { return w.fitsWithin(c, n, host) }

func (w *World) fitsWithin(c *PodClass, n *Node, r reach) bool {
	if n.closed || !w.HasRoom(c, n) || !c.topologyAllows(n, r) || !w.profiles.accepts(c, n) {
		return false
	}
	if len(c.Shape.HostPorts) == 0 {
		return true
	}
	_, taken := portTaken(w.cluster, c, n)
	return !taken
}

// HasRoom applies the limits on resources, volumes and devices alone.
func (w *World) HasRoom(c *PodClass, n *Node) bool {
	if !c.plainRoom {
		_, short := w.resources.shortOf(c, n)
		return !short && w.devices.fit(c, n)
	}
	for _, r := range c.requests {
		if r.amount > n.free[r.dim] {
			return false
		}
	}
	return true
}

// Holds returns how many pods of a class the node's room would take.
func (w *World) Holds(c *PodClass, n *Node) int {
	if !c.plainRoom && !w.HasRoom(c, n) {
		return 0
	}
	most := int64(unlimited)
	for _, r := range c.own {
		most = min(most, max(n.free[r.dim], 0)/r.amount)
	}
	return w.devices.holds(c, n, int(most))
}

// Size returns what each pod of a class takes, in the order of Room. It leaves out the volumes that they share.
func (w *World) Size(c *PodClass) []int64 {
	size := make([]int64, len(w.resources.dims))
	for _, r := range c.own {
		size[r.dim] = r.amount
	}
	return append(size, w.devices.size(c)...)
}

// Room returns what is free on a node, for each resource that a class asks for.
func (w *World) Room(n *Node) []int64 {
	room := slices.Clone(n.free)
	for d := range room {
		room[d] = max(room[d], 0)
	}
	return append(room, w.devices.room(n)...)
}

// FitsNoRegistered says that no registered node can take a pod of the class, whatever the plan
// does. It may miss that, and is meant to be asked before they are all tried.
func (w *World) FitsNoRegistered(c *PodClass) bool { return w.profiles.refuseAll(c) }

// FillsHostsEvenly says that the class spreads over nodes, and that every node which counts has one of its pods or can take one.
// How many a new node may then hold depends on the other new nodes, and PerNode is only a guess.
func (w *World) FillsHostsEvenly(c *PodClass) bool {
	return slices.ContainsFunc(c.spread, func(s spreadRule) bool {
		staysEmpty := func(n *Node) bool {
			return s.counts.of(s.domainOf(n)) == 0 && s.scope.includes(n) && (n.closed || !w.HasRoom(c, n) || !w.profiles.accepts(c, n))
		}
		return host.covers(s.counter) && s.self == 1 && !slices.ContainsFunc(w.nodes.all, staysEmpty)
	})
}
