package provision

import (
	"cmp"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// podBatch is some of a demand's pods, and the offerings that they may go to.
type podBatch struct {
	*demand.Demand
	count   int
	choices []choice
	// usable has the offerings of the choices, once those are settled.
	usable map[*supply.Offering]bool
}

// zoneBatch is a batch that is bound to one zone, or to one value of each of its pods' topology keys.
type zoneBatch struct {
	podBatch
	probe *inventory.Node
	// room is how many of the pods its offerings could hold.
	room int
	// best is the choice that is cheapest for each pod, and size the nodes of all its choices.
	best       choice
	costPerPod int64
	size       int
}

// wholeNode is the unit in which a zone's load is counted.
const wholeNode = 1000

// share is the part of a node that one pod takes.
func (z *zoneBatch) share() int { return wholeNode / min(max(z.best.perNode, 1), wholeNode) }

// splitByZone settles the rules that look beyond one node, so that the packer need not know them. It uses the choices up.
func splitByZone(r *buyer, demands []*demand.Demand, choices [][]choice, offerings []*supply.Offering) []*podBatch {
	defer r.Try().Undo()
	classes := make([]*fit.PodClass, len(demands))
	wanted := map[*supply.Offering]bool{}
	for i, d := range demands {
		classes[i] = d.Class
		if len(d.Class.WideKeys()) > 0 {
			for _, c := range choices[i] {
				wanted[c.Offering] = true
			}
		}
	}
	// These nodes make every zone that could get one count for spread.
	probes := r.prober.Probe(list.Keep(offerings, func(o *supply.Offering) bool { return wanted[o] }))
	zones := make([][]*zoneBatch, len(demands))
	for i, interdependent := range fit.ZonesInterdependent(classes) {
		if interdependent {
			zones[i] = zoneBatches(r.Cluster, demands[i], choices[i], probes)
		}
	}
	shareOut(r, demands, zones)

	var batches []*podBatch
	for i, d := range demands {
		for _, z := range zones[i] {
			batches = append(batches, &z.podBatch)
		}
		if zones[i] == nil {
			open := slices.DeleteFunc(choices[i], func(c choice) bool {
				return probes[c.Offering] != nil && !d.Class.FitsDomain(probes[c.Offering].Node)
			})
			batches = append(batches, &podBatch{Demand: d, count: d.Waiting(), choices: bestTier(r.Supply, open)})
		}
	}
	return list.Keep(batches, func(b *podBatch) bool { return b.count > 0 && len(b.choices) > 0 })
}

// zoneBatches splits a demand's choices by their domains. The batches have no pods yet.
func zoneBatches(cluster *placement.Cluster, d *demand.Demand, choices []choice, probes placement.Probes) []*zoneBatch {
	zones, byDomains, keys := []*zoneBatch{}, map[string]*zoneBatch{}, d.Class.WideKeys()
	zoneOf, counts, domains := make([]*zoneBatch, len(choices)), map[*zoneBatch]int{}, make([]string, len(keys))
	for i, c := range choices {
		for k, key := range keys {
			domains[k], _ = probes[c.Offering].Domain(key)
		}
		name := strings.Join(domains, " ")
		if byDomains[name] == nil {
			byDomains[name] = &zoneBatch{podBatch: podBatch{Demand: d}, probe: probes[c.Offering]}
			zones = append(zones, byDomains[name])
		}
		zoneOf[i] = byDomains[name]
		counts[zoneOf[i]]++
	}
	for _, z := range zones {
		z.choices = make([]choice, 0, counts[z])
	}
	for i, c := range choices {
		z := zoneOf[i]
		z.choices = append(z.choices, c)
		z.room += min(c.Headroom(), d.Waiting()) * min(c.perNode, d.Waiting())
	}
	costPerPod := func(c choice) int64 { return c.Cost / int64(max(min(c.perNode, d.Waiting()), 1)) }
	ahead := func(c choice) bool { return isAhead(cluster, c.Offering) }
	for _, z := range zones {
		z.choices = bestTier(cluster.Supply, z.choices)
		z.best = slices.MinFunc(z.choices, func(a, b choice) int { return cmp.Compare(costPerPod(a), costPerPod(b)) })
		z.costPerPod = costPerPod(z.best)
		for _, c := range z.choices {
			z.size += c.Size()
		}
		// The pods that the scheduler leaves over are often all of one zone. Sharing
		// them among the sizes keeps each size level, unless that costs too much.
		behind := func(c choice) bool { return !ahead(c) && costPerPod(c) <= 4*z.costPerPod }
		if slices.ContainsFunc(z.choices, ahead) && slices.ContainsFunc(z.choices, behind) {
			z.choices = list.Keep(z.choices, behind)
		}
	}
	return zones
}

// shareOut places pods one by one on the zones' probes, as if those had no limit.
func shareOut(r *buyer, demands []*demand.Demand, zones [][]*zoneBatch) {
	given, roomy := make([]int, len(demands)), make([][]*inventory.Node, len(demands))
	for i, d := range demands {
		if len(zones[i]) > 0 {
			roomy[i] = firstTakers(r, d)
		}
	}
	load := map[string]int{} // by zone, in parts of a wholeNode
	for again := true; again; {
		again = false
		for i, d := range demands {
			for ; given[i] < d.Waiting(); given[i]++ {
				var home *inventory.Node
				if at := slices.IndexFunc(roomy[i], func(n *inventory.Node) bool { return r.World.Fits(d.Class, n.Node) }); at >= 0 {
					home = roomy[i][at]
				} else if z := nextZone(r.Cluster, d, zones[i], load); z != nil {
					home, z.count, load[z.best.Zone] = z.probe, z.count+1, load[z.best.Zone]+z.share()
				} else {
					break
				}
				r.World.Place(d.Pods[d.Placed+given[i]], home.Node)
				again = true
			}
		}
	}
}

// firstTakers returns the first of the bought and present nodes that could take a demand's pod, zones aside.
func firstTakers(r *buyer, d *demand.Demand) (takers []*inventory.Node) {
	for _, nodes := range [][]*inventory.Node{r.bought, r.Present} {
		for _, n := range nodes {
			if len(takers) == placement.SmallCluster {
				return takers
			}
			if r.World.FitsHost(d.Class, n.Node) && d.MayMoveTo(n) {
				takers = append(takers, n)
			}
		}
	}
	return takers
}

// nextZone picks, of the zones that the rules allow, the best tier and price; then one with a node begun, and then the smallest.
func nextZone(c *placement.Cluster, d *demand.Demand, zones []*zoneBatch, load map[string]int) *zoneBatch {
	open := list.Keep(zones, func(z *zoneBatch) bool { return z.count < z.room && d.Class.FitsDomain(z.probe.Node) })
	if len(open) == 0 {
		return nil
	}
	nodes := func(parts int) int { return (parts + wholeNode - 1) / wholeNode }
	begun := func(z *zoneBatch) bool { return nodes(load[z.best.Zone]+z.share()) == nodes(load[z.best.Zone]) }
	size := func(z *zoneBatch) int { return z.size + nodes(load[z.best.Zone]) }
	// Pods that seek each other go where the first does, so that must hold them all.
	holds := func(z *zoneBatch) int { return min(z.room, d.Waiting()) * min(len(d.Class.Shape.Affinity), 1) }
	return slices.MinFunc(open, func(a, b *zoneBatch) int {
		return cmp.Or(holds(b)-holds(a), a.best.rank.Compare(b.best.rank), c.Supply.CheaperFirst(a.costPerPod, b.costPerPod),
			b.best.preference-a.best.preference, list.TrueFirst(begun(a), begun(b)), size(a)-size(b))
	})
}
