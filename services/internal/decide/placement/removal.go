package placement

import (
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Successors returns the pods that need a new home if the node goes, by name.
func (c *Cluster) Successors(n *inventory.Node) []*state.Pod {
	if pods, known := c.successorsOn[n]; known {
		return pods
	}
	running := c.State.PodsOn(n.Name)
	pods := make([]*state.Pod, 0, len(running))
	for _, pod := range running {
		if successor := c.successors.Of(pod); successor != nil {
			pods = append(pods, successor)
		}
	}
	slices.SortFunc(pods, demand.ByName)
	c.successorsOn[n] = pods
	return pods
}

// Evacuate closes nodes, and returns the pods that then need a place.
func (c *Cluster) Evacuate(source demand.Source, nodes ...*inventory.Node) []*demand.Demand {
	var pods []*state.Pod
	for _, n := range nodes {
		pods = append(pods, c.Successors(n)...)
		for _, placed := range n.Placed() {
			pods = append(pods, placed.Pod)
		}
		c.World.Close(n.Node)
		if n.AwaitsDeletion {
			c.World.Delete(n.Node)
		}
	}
	return demand.Of(c.World, pods, source)
}

// CountAsGone takes a node out of its group's size, and of what the cluster's lower bounds have to spare.
func (c *Cluster) CountAsGone(n *inventory.Node) {
	count := func(sign int) {
		n.Group.Leaving += sign
		if n.Member.Phase == groups.Unready {
			n.Group.Unready -= sign
		}
		for _, floor := range c.Supply.Floors {
			floor.Spare -= int64(sign) * floor.Amount(n)
		}
	}
	count(1)
	c.World.OnUndo(func() { count(-1) })
}
