package provision

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/pack"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// nodeKind is offerings that the packer need not tell apart: one kind of bin.
type nodeKind struct {
	// peers are kept level; members are those of them that can be bought.
	peers, members []*supply.Offering
	room           []int64
	cost           int64
	levelled       bool
}

// item is a demand's batches that the packer need not tell apart.
type item struct {
	batches []*podBatch
	allowed []bool // by kind
	perNode int
}

func (it *item) class() *fit.PodClass { return it.batches[0].Class }

func (it *item) sharesOffering(other *podBatch) bool {
	return slices.ContainsFunc(it.batches, func(own *podBatch) bool {
		return slices.ContainsFunc(other.choices, func(c choice) bool { return own.usable[c.Offering] })
	})
}

// packing is one problem for the packer, and how to read its answer.
type packing struct {
	*buyer
	kinds []*nodeKind
	items []*item
}

// newPacking works out which offerings can take which pods.
func newPacking(b *buyer, demands []*demand.Demand) *packing {
	perNode, selectors := map[*demand.Demand]int{}, make([]map[string]string, len(demands))
	for i, d := range demands {
		perNode[d], selectors[i] = d.Class.PerNode(), d.Class.Shape.NodeSelector
	}
	trial := b.Try()
	offerings := list.Keep(b.Supply.SelectableSets(selectors), b.open)
	probes := b.prober.Probe(offerings)
	choices := make([][]choice, len(demands))
	for i, d := range demands {
		choices[i] = choicesFor(b.Cluster, d, b.Supply.Selectable(selectors[i]), probes, b.World.FitsHost)
	}
	addSpareRoom(b.Cluster, demands, choices, offerings, probes)
	p := &packing{buyer: b, kinds: nodeKinds(b.Cluster, demands, offerings, probes)}
	trial.Undo()

	type itemKey struct {
		demand  *demand.Demand
		allowed string
	}
	items, kindOf := map[itemKey]*item{}, make(map[*supply.Offering]int, len(probes))
	for i, kind := range p.kinds {
		for _, o := range kind.members {
			kindOf[o] = i
		}
	}
	for _, batch := range splitByZone(b, demands, choices, offerings) {
		usable, allowed := make(map[*supply.Offering]bool, len(batch.choices)), make([]bool, len(p.kinds))
		for _, c := range batch.choices {
			usable[c.Offering], allowed[kindOf[c.Offering]] = true, true
		}
		batch.usable = usable
		key := itemKey{batch.Demand, keyOf(allowed)}
		if items[key] == nil {
			items[key] = &item{allowed: allowed, perNode: perNode[batch.Demand]}
			p.items = append(p.items, items[key])
		}
		items[key].batches = append(items[key].batches, batch)
	}
	return p
}

// addSpareRoom lets pods fill the room on the accelerated nodes that a created group buys for others.
func addSpareRoom(c *placement.Cluster, demands []*demand.Demand, choices [][]choice, probed []*supply.Offering, probes placement.Probes) {
	for _, o := range probed {
		if o.Origin == nil || !slices.ContainsFunc(choices, func(of []choice) bool { return among(of, o) }) {
			continue
		}
		for i, d := range demands {
			if node := probes[o].Node; c.Supply.MayFill(d.Class.Shape, o) && o.Group != d.Avoids && c.World.FitsHost(d.Class, node) {
				rank, _ := c.Supply.Rank(d.Class.Shape, o)
				choices[i] = append(choices[i], choice{o, rank, d.Class.Preference(node), c.World.Holds(d.Class, node)})
			}
		}
	}
}

func keyOf(flags []bool) string {
	text := make([]byte, len(flags))
	for i, flag := range flags {
		if flag {
			text[i] = 1
		}
	}
	return string(text)
}

// nodeKinds splits each similar set by tier and price band.
func nodeKinds(c *placement.Cluster, demands []*demand.Demand, offerings []*supply.Offering, probes placement.Probes) (kinds []*nodeKind) {
	// A pod that fits only the larger groups of a set cannot be packed on its smallest.
	roomFor, fits := make(map[*supply.Offering]string, len(probes)), make([]bool, len(demands))
	for o, probe := range probes {
		if len(o.Alike) == 1 {
			continue
		}
		for i, d := range demands {
			fits[i] = c.World.HasRoom(d.Class, probe.Node)
		}
		roomFor[o] = keyOf(fits)
	}
	byPrice := slices.Clone(offerings)
	slices.SortStableFunc(byPrice, func(a, b *supply.Offering) int { return cmp.Compare(a.Price, b.Price) })
	taken := make(map[*supply.Offering]bool, len(probes))
	for _, cheapest := range byPrice {
		if taken[cheapest] {
			continue
		}
		key := c.Supply.BalanceKey(cheapest)
		kind := &nodeKind{levelled: c.Supply.Levelled(cheapest), room: c.World.Room(probes[cheapest].Node)}
		kind.peers = list.Keep(cheapest.Alike, func(o *supply.Offering) bool {
			return !taken[o] && c.Supply.PriceAlike(cheapest, o) && c.Supply.BalanceKey(o) == key
		})
		kind.members = list.Keep(kind.peers, func(o *supply.Offering) bool { return probes[o] != nil && roomFor[o] == roomFor[cheapest] })
		for _, o := range kind.members {
			taken[o] = true
			kind.cost += o.Cost
			for dim, room := range c.World.Room(probes[o].Node) {
				kind.room[dim] = min(kind.room[dim], room)
			}
		}
		kind.cost /= int64(len(kind.members))
		kinds = append(kinds, kind)
	}
	return kinds
}

// problem states the packing for the packer, with only the given kinds open.
func (p *packing) problem(open []*nodeKind) pack.Problem {
	problem := pack.Problem{Effort: p.effort, Conflict: p.conflict}
	for _, it := range p.items {
		packed := pack.Item{Size: p.World.Size(it.class()), Allowed: it.allowed}
		for _, batch := range it.batches {
			packed.Count, packed.PerBin = packed.Count+batch.count, max(packed.PerBin, batch.count)
		}
		packed.PerBin = min(packed.PerBin, cmp.Or(it.perNode, packed.PerBin))
		problem.Items = append(problem.Items, packed)
	}
	rows, isOpen := map[*supply.Limit]int{}, make(map[*nodeKind]bool, len(open))
	for _, kind := range open {
		isOpen[kind] = true
	}
	for _, kind := range p.kinds {
		// The members' own bounds and reservations add up; other limits are shared.
		var own int64
		if isOpen[kind] {
			for _, o := range kind.members {
				own += int64(o.Headroom())
			}
		}
		uses := map[int]int64{len(problem.Limits): 1}
		problem.Limits = append(problem.Limits, own)
		for _, d := range kind.members[0].SharedDraws() {
			// A quota may select only some of the members, whose headroom then stands for it.
			if d.Quota != "" && slices.ContainsFunc(kind.members, func(o *supply.Offering) bool { return o.DrawOn(d.Limit) == 0 }) {
				continue
			}
			if _, known := rows[d.Limit]; !known {
				rows[d.Limit], problem.Limits = len(problem.Limits), append(problem.Limits, d.Left)
			}
			uses[rows[d.Limit]] = d.Amount
		}
		problem.Bins = append(problem.Bins, pack.Bin{Room: kind.room, Cost: kind.cost, Uses: uses})
	}
	return problem
}

func (p *packing) conflict(a, b int) bool {
	x, y := p.items[a], p.items[b]
	return fit.Conflict(x.class(), y.class()) || !slices.ContainsFunc(x.batches, y.sharesOffering)
}
