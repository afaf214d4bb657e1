package placement

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Placement is the nodes that are there or coming, on which pods have been placed.
type Placement struct {
	Nodes []*inventory.Node
	// Spares are those of them that were ordered for what the scheduler will leave over.
	Spares []*inventory.Node
	// Binding is set beside spares, while the scheduler has pods to bind on the ready nodes.
	Binding bool
	// Vacant is the moment at which the coming nodes were added, and no pod was placed yet.
	Vacant fit.Trial
}

// PlaceAll places pods on the nodes that are there or coming: first as they
// were packed when those nodes were ordered, then wherever they fit.
func PlaceAll(c *Cluster, demands []*demand.Demand) Placement {
	p, assignments := PlaceNominees(c, demands)
	if len(demands) == 0 {
		return p
	}
	if placed := placeAsSimulated(c, demands, p.Nodes); placed {
		return p
	}
	blocked := fillInOrder(c, assignments, demands)
	unblock(c, blocked, p.Nodes)
	trial, waiting := c.Try(), demand.Waiting(demands)
	placeAround(c, blocked, demands, p.Nodes)
	if left := demand.Waiting(demands); left > 0 && left < waiting && max(waiting, len(p.Nodes)) <= SmallCluster {
		// Filling nodes one by one can leave a pod over that an even spread has room for.
		trial.Undo()
		Evenly(c, demands, p.Nodes)
		if demand.Waiting(demands) >= left {
			trial.Undo()
			placeAround(c, blocked, demands, p.Nodes)
		}
	}
	return p
}

// PlaceNominees returns the nodes that are there or coming with only our nominees on them, and what else is assigned to them.
func PlaceNominees(c *Cluster, demands []*demand.Demand) (Placement, []Assignment) {
	nodes := list.Keep(c.Inventory.Nodes, (*inventory.Node).Usable)
	slices.SortStableFunc(nodes, func(a, b *inventory.Node) int { return list.TrueFirst(a.Ready(), b.Ready()) })
	if len(demands) == 0 {
		return Placement{Nodes: nodes, Vacant: c.Try()}, nil
	}
	assigner := NewAssigner(demands)
	nominated := assigner.assignNominees(c, demands)
	nominees, planned := len(assigner.All), plannedNodes(c)
	var spares []*inventory.Node
	for _, g := range c.Inventory.Groups {
		if g.Template == nil || g.FailedLast && c.retriesFail {
			continue
		}
		expected := 0
		for _, one := range planned[g.ID] {
			n := c.Inventory.Node(one.Node)
			if n == nil {
				n = c.AddNode(g)
				nodes, expected = append(nodes, n), expected+1
			}
			if n.Member != nil && !n.Usable() {
				continue
			}
			assigner.Assign(n, stillToCome(c, n, one.Assignments, nominated[n]))
			if one.Spare {
				spares = append(spares, n)
			}
		}
		for ; expected < g.Coming+g.Ordered; expected++ {
			nodes = append(nodes, c.AddNode(g))
		}
	}
	p := Placement{Nodes: nodes, Spares: spares, Binding: len(spares) > 0 && bindsNow(c, demands, nodes), Vacant: c.Try()}
	Fill(c, assigner.All[:nominees])
	return p, assigner.All[nominees:]
}

// fillInOrder is Fill for one demand after the other. A node that turns out a little smaller than
// its packing then loses its smallest pods, which fit anywhere, and not one that needs a node of its own.
func fillInOrder(c *Cluster, assignments []Assignment, demands []*demand.Demand) (blocked []Assignment) {
	byDemand := map[*demand.Demand][]Assignment{}
	for _, a := range assignments {
		byDemand[a.Demand] = append(byDemand[a.Demand], a)
	}
	for _, d := range demands {
		waiting := Fill(c, byDemand[d])
		blocked = append(blocked, waiting...)
	}
	return Fill(c, blocked)
}

// bindsNow says that a ready node would take some pending pod as things are.
func bindsNow(c *Cluster, demands []*demand.Demand, nodes []*inventory.Node) bool {
	return slices.ContainsFunc(demands, func(d *demand.Demand) bool {
		return d.IsPending() && slices.ContainsFunc(nodes, func(n *inventory.Node) bool { return n.Ready() && c.World.Fits(d.Class, n.Node) })
	})
}

// plannedNodes returns the packings that earlier orders, and this plan's, were made for, by group.
func plannedNodes(c *Cluster) map[string][]state.PlannedNode {
	byGroup := map[string][]state.PlannedNode{}
	for _, up := range c.ScaleUps {
		byGroup[up.NodeGroup] = append(byGroup[up.NodeGroup], up.Nodes...)
	}
	for _, p := range c.orders {
		byGroup[p.Offering.ID] = append(byGroup[p.Offering.ID], state.PlannedNode{Assignments: p.Assignments})
	}
	return byGroup
}

// unblock places the pods whose assignments wait for a spread's other zones, which had room and so got no node.
// If other pods came first they would take the assigned room, and that zone would be bought for again and again.
func unblock(c *Cluster, blocked []Assignment, nodes []*inventory.Node) {
	var demands []*demand.Demand
	assigned := map[*demand.Demand][]*inventory.Node{}
	for _, a := range blocked {
		if assigned[a.Demand] == nil {
			demands = append(demands, a.Demand)
		}
		assigned[a.Demand] = append(assigned[a.Demand], a.Node)
	}
	for _, d := range demands {
		FirstFitOne(c, d, Plain(append(assigned[d], nodes...)))
	}
}

// placeAround is FirstFit, but first fills the assignments that wait for other demands, as where volumes tie a workload's pods to zones.
func placeAround(c *Cluster, blocked []Assignment, demands []*demand.Demand, nodes []*inventory.Node) {
	blocked = list.Keep(blocked, func(a Assignment) bool { return a.Demand.Unplaced() })
	held := map[*inventory.Node]bool{}
	for _, a := range blocked {
		held[a.Node] = true
	}
	for waiting := -1; len(blocked) > 0 && waiting != demand.Waiting(demands); {
		waiting = demand.Waiting(demands)
		FirstFit(c, demands, list.Keep(nodes, func(n *inventory.Node) bool { return !held[n] }))
		blocked = Fill(c, blocked)
	}
	FirstFit(c, demands, nodes)
}

// placeAsSimulated places all pods the scheduler's way, the largest first, or none. Halfway through
// a replacement the packing that it was bought for no longer holds, and must not call it off.
func placeAsSimulated(c *Cluster, demands []*demand.Demand, nodes []*inventory.Node) (placed bool) {
	const tries = 4
	halfway := func(n *inventory.Node) bool {
		return n.Removal != nil && n.Removal.Stage == state.Evicting && n.Removal.InRounds
	}
	if tries*demand.Waiting(demands)*len(nodes) > SimulationWork || !slices.ContainsFunc(c.Inventory.Nodes, halfway) {
		return false
	}
	queue := QueueOf(demands)
	slices.SortStableFunc(queue, func(a, b *demand.Demand) int { return cmp.Compare(b.Weight, a.Weight) })
	scheduler, trial := NewDrainScheduler(c, nodes, rand.New(rand.NewPCG(1, 1))), c.Try()
	for range tries {
		if pending := scheduler.BindAll(queue); len(pending) == 0 {
			return true
		}
		trial.Undo()
	}
	return false
}
