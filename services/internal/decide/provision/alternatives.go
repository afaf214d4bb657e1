package provision

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// The packer sees one node at a time, and is told beforehand how pods share out over zones. Where pods' rules
// look at each other, that can cost many nodes or leave pods over. So other purchases are tried against its own.

// mostExactOfferings bounds the offerings of which every purchase is tried.
const mostExactOfferings = 6

// outcome is a purchase, and what it achieves.
type outcome struct {
	bought  []placement.Purchase
	cost    int64
	placed  placement.Counts
	waiting int
}

// alternatives is the search for a better purchase than the packer's.
type alternatives struct {
	*placement.Cluster
	demands []*demand.Demand
	// present are the nodes that are there or coming, and assigned is what earlier orders have packed on them.
	present  []*inventory.Node
	assigned []placement.Assignment
	// usable has each demand's choices in its best tier, and those that the packer fell back on.
	usable map[*demand.Demand][]choice
	// leastSaving is the price of the cheapest node. Less is no reason to give up the packer's levelling.
	leastSaving int64
	best        outcome
	improved    bool
}

// reconsider replaces what the packer has bought, if something else places more pods or saves a node.
func (p *provisioner) reconsider(packed []placement.Purchase) {
	started := len(packed) > 0 || slices.ContainsFunc(p.buyers, (*demand.Demand).Started)
	clearlyBest := len(packed) <= 1 && demand.Waiting(p.buyers) == 0
	if !started || clearlyBest || !slices.ContainsFunc(p.buyers, (*demand.Demand).Interacts) {
		return
	}
	if !p.fillsEvenly && placement.FewPods(p.Cluster, p.buyers) == nil {
		return
	}
	a := &alternatives{Cluster: p.Cluster, demands: p.buyers}
	first := a.outcomeOf(packed)
	p.start.Undo()
	present, assigned := placement.PlaceNominees(p.Cluster, p.wanted)
	a.best, a.present, a.assigned = first, present.Nodes, assigned
	a.findUsable()
	a.tryEvenPurchases()
	a.tryAllPurchases()

	p.placeWith(a.best.bought)
	if !a.improved {
		return
	}
	bought := p.buyMissing(a.best.bought)
	if !a.beats(a.outcomeOf(bought), first) {
		p.placeWith(packed)
	}
}

// outcomeOf goes by the pods that are placed now.
func (a *alternatives) outcomeOf(bought []placement.Purchase) outcome {
	return outcome{bought, placement.CostOf(bought), placement.CountPlaced(a.demands), demand.Waiting(a.demands)}
}

func (a *alternatives) beats(o, other outcome) bool {
	more := o.placed.Compare(other.placed)
	return more > 0 || more == 0 && o.cost+a.leastSaving <= other.cost
}

// propose notes the purchase of these nodes, with the pods that are on them now, if it is the best so far.
func (a *alternatives) propose(nodes []*inventory.Node) {
	o := a.outcomeOf(a.Purchases(nodes))
	if a.beats(o, a.best) || a.improved && o.placed.Compare(a.best.placed) == 0 && o.cost < a.best.cost {
		a.best, a.improved = o, true
	}
}

func (a *alternatives) findUsable() {
	defer a.Try().Undo()
	packedOn := map[string][]*supply.Offering{}
	likePacked := map[*supply.Offering]bool{}
	for _, bought := range a.best.bought {
		for _, assigned := range bought.Assignments {
			packedOn[assigned.Key] = append(packedOn[assigned.Key], bought.Offering)
		}
		for _, o := range bought.Offering.Alike {
			likePacked[o] = true
		}
	}
	free := expanderChain(a.State.Settings.Up.Expanders).packsFreely()
	probes := a.Probe(func(o *supply.Offering) bool { return o.Open() && (free || likePacked[o]) })
	// An empty node refuses a pod that must be beside another, which may yet go there.
	couldFit := func(c *fit.PodClass, n *fit.Node) bool { return c.Accepts(n) && a.World.HasRoom(c, n) }
	a.usable = map[*demand.Demand][]choice{}
	for _, d := range a.demands {
		all := choicesFor(a.Cluster, d, a.Supply.Selectable(d.Class.Shape.NodeSelector), probes, couldFit)
		best := bestTier(a.Supply, all)
		a.usable[d] = list.Keep(all, func(c choice) bool {
			return slices.Contains(best, c) || slices.Contains(packedOn[d.Key()], c.Offering)
		})
		for _, c := range a.usable[d] {
			a.leastSaving = min(cmp.Or(a.leastSaving, c.Cost), c.Cost)
		}
	}
	a.leastSaving = max(a.leastSaving, 1)
}

func (a *alternatives) mayUse(d *demand.Demand, o *supply.Offering) bool {
	return among(a.usable[d], o)
}

// usableBy returns the offerings that some of these demands may use.
func (a *alternatives) usableBy(demands []*demand.Demand) []*supply.Offering {
	return list.Keep(a.Supply.Offerings, func(o *supply.Offering) bool {
		return slices.ContainsFunc(demands, func(d *demand.Demand) bool { return a.mayUse(d, o) })
	})
}

// countEveryZone makes each zone that could take pods which spread over zones count for that, with a node or without.
// Otherwise the cheapest purchase would be all in one zone.
func (a *alternatives) countEveryZone() {
	for _, o := range a.usableBy(list.Keep(a.demands, func(d *demand.Demand) bool { return d.Class.SpreadsWidely() })) {
		a.AddDomains(o.Group)
	}
}

// tryBuyingAll leaves out the nodes that a limit forbids.
func (a *alternatives) tryBuyingAll(offerings []*supply.Offering) (nodes []*inventory.Node) {
	for _, o := range offerings {
		if o.Open() {
			nodes = append(nodes, a.TryBuying(o))
		}
	}
	return nodes
}

// tryAllPurchases goes through the purchases for a few pods, from the cheapest.
func (a *alternatives) tryAllPurchases() {
	few := placement.FewPods(a.Cluster, a.demands)
	if few == nil {
		return
	}
	defer a.Try().Undo()
	a.countEveryZone()
	hosts, work := placement.HostsFor(a.Cluster, few, a.present), new(placement.ExactWork)
	for _, option := range a.everyPurchase(few) {
		saves := option.cost+a.leastSaving <= a.best.cost
		if *work <= 0 || !saves && a.best.waiting == 0 {
			return
		}
		trial := a.Try()
		bought := a.tryBuyingAll(option.offerings)
		if len(bought) == len(option.offerings) {
			// The counts are of all demands, so that they compare with the best purchase's.
			search := &placement.BindingSearch{Cluster: a.Cluster, Demands: a.demands, Best: a.best.placed, Work: work, MayUse: a.mayUse}
			search.TieWins = saves
			if found := search.Place(hosts, bought); found {
				a.propose(bought)
			}
		}
		trial.Undo()
	}
}

// purchaseOption has an offering once for each node.
type purchaseOption struct {
	offerings    []*supply.Offering
	cost, uneven int64
}

// everyPurchase lists the ways to buy no more nodes than there are pods: the cheapest first, then the most level.
func (a *alternatives) everyPurchase(few []*demand.Demand) []purchaseOption {
	packed := func(o *supply.Offering) bool {
		return slices.ContainsFunc(a.best.bought, func(p placement.Purchase) bool { return p.Offering == o })
	}
	candidates := a.usableBy(few)
	slices.SortStableFunc(candidates, func(x, y *supply.Offering) int {
		return cmp.Or(list.TrueFirst(packed(x), packed(y)), cmp.Compare(x.Cost, y.Cost))
	})
	options := []purchaseOption{{}}
	for _, o := range list.First(candidates, mostExactOfferings) {
		for _, option := range options {
			for count := 1; count <= o.Headroom() && len(option.offerings) < demand.Waiting(few); count++ {
				option.offerings = append(slices.Clip(option.offerings), o)
				option.cost += o.Cost
				option.uneven += int64(o.Size() + count)
				options = append(options, option)
			}
		}
	}
	slices.SortStableFunc(options, func(x, y purchaseOption) int {
		return cmp.Or(cmp.Compare(x.cost, y.cost), len(x.offerings)-len(y.offerings), cmp.Compare(x.uneven, y.uneven))
	})
	return options
}
