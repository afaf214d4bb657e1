package disrupt

import (
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/shortlist"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

const (
	// mostShortlisted is how many nodes' pods stand for all when machine types are chosen.
	mostShortlisted = 100
	// spotSwing is how far a spot price may move, in percent, without a node being replaced for it.
	spotSwing = 20
)

// offerTypesFor adds the groups that are worth creating for the pods of some nodes to the supply. Only one that is bought from is created.
func offerTypesFor(cluster *placement.Cluster, nodes []*candidate) {
	mayCreate := func(pod *state.Pod) bool { return shortlist.MayCreate(cluster, pod.Spec) }
	nodes = list.Keep(nodes, func(c *candidate) bool { return slices.ContainsFunc(c.pods, mayCreate) })
	if len(nodes) == 0 || len(cluster.State.MachineTypes) == 0 {
		return
	}
	defer cluster.Try().Undo()
	shortlist.Offer(cluster, cluster.Evacuate(demand.Displaced, nodesOf(list.First(nodes, mostShortlisted))...), shortlist.Quick)
}

// spotRisk is how much of a saving would be lost if each spot price swung against it. A group's old and new nodes swing together.
func (p *replacement) spotRisk() (risk int64) {
	net := map[*inventory.Group]int64{}
	for _, c := range p.old {
		net[c.Group] -= c.offering.Price
	}
	for _, bought := range p.bought {
		net[bought.Offering.Group] += bought.Offering.Cost
	}
	for g, cost := range net {
		if g.Spot() && g.PriceMicros != nil {
			risk += max(cost, -cost) * spotSwing / 100
		}
	}
	return risk
}

// keepsSpotSpread says that a replacement does not undo the spread of created spot groups over several types.
func (p *replacement) keepsSpotSpread(offered *supply.Supply) bool {
	before, change := map[string]int64{}, map[string]int64{}
	count := func(cores map[string]int64, o *supply.Offering, nodes int) {
		if o.Origin != nil && o.Spot() && o.Template != nil && nodes != 0 {
			cores[o.MachineType] += int64(nodes) * o.Template.Capacity["cpu"]
		}
	}
	for _, o := range offered.Listed {
		count(before, o, o.Size())
	}
	for _, c := range p.old {
		count(change, c.offering, -1)
	}
	for _, bought := range p.bought {
		count(change, bought.Offering, 1)
	}
	return shortlist.StaysSpread(before, change)
}
