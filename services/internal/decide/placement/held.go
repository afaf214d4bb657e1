package placement

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Held is the room on ready nodes that buffers, requests and gangs have. The scheduler knows nothing of it.
type Held struct {
	// Demands have the pods that it is for, none of them placed, and Assignments say where it is.
	Demands     []*demand.Demand
	Assignments []Assignment
	// Why has a reason for each buffer and request with room on a node.
	Why map[*inventory.Node][]events.Reason
	// Yielded are the empty nodes that buffers have given up, so that a limit lets pending pods have theirs.
	Yielded map[*inventory.Node]bool
}

// WithComing returns a placement's nodes, and adds the coming ones that it had no pods for.
func (p Placement) WithComing(c *Cluster) []*inventory.Node {
	nodes, added := slices.Clone(p.Nodes), map[*inventory.Group]int{}
	for _, n := range nodes {
		if n.Member == nil {
			added[n.Group]++
		}
	}
	for _, g := range c.Inventory.Groups {
		for ; g.Template != nil && added[g] < g.Coming+g.Ordered; added[g]++ {
			nodes = append(nodes, c.AddNode(g))
		}
	}
	return nodes
}

// Packings returns what each node from WithComing was ordered for, up to the plan in which it is ready.
func Packings(c *Cluster, nodes []*inventory.Node) map[*inventory.Node][]state.Assignment {
	packings, coming := map[*inventory.Node][]state.Assignment{}, map[string][]*inventory.Node{}
	for _, n := range nodes {
		if n.Member == nil {
			coming[n.Group.ID] = append(coming[n.Group.ID], n)
		}
	}
	for _, up := range c.Inventory.ScaleUps {
		for _, planned := range up.Nodes {
			if n := c.Inventory.Node(planned.Node); n != nil {
				packings[n] = planned.Assignments
			} else if next := coming[up.NodeGroup]; len(next) > 0 {
				packings[next[0]], coming[up.NodeGroup] = planned.Assignments, next[1:]
			}
		}
	}
	return packings
}
