package resume

import (
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// evacuateGoing empties the nodes that are going, and defers the pending pods that only their pods keep off every new node, as a
// zone's anti-affinity can. A node bought now could get the evicted pods instead, which would then be moved again and again.
func evacuateGoing(c *placement.Cluster, pending []*demand.Demand) (displaced []*demand.Demand) {
	going := Going(c.Inventory)
	if len(going) == 0 {
		return nil
	}
	blocked := fitNoNewNode(c, pending)
	displaced = c.Evacuate(demand.Displaced, going...)
	stillBlocked := map[*demand.Demand]bool{}
	for _, d := range fitNoNewNode(c, blocked) {
		stillBlocked[d] = true
	}
	for _, d := range blocked {
		d.Deferred = d.Deferred || !stillBlocked[d]
	}
	return displaced
}

func fitNoNewNode(c *placement.Cluster, demands []*demand.Demand) []*demand.Demand {
	if len(demands) == 0 {
		return nil
	}
	defer c.Try().Undo()
	probes := c.Probe((*supply.Offering).Open)
	return list.Keep(demands, func(d *demand.Demand) bool {
		return !slices.ContainsFunc(c.Supply.Selectable(d.Class.Shape.NodeSelector), func(o *supply.Offering) bool {
			return probes[o] != nil && c.World.Fits(d.Class, probes[o].Node)
		})
	})
}
