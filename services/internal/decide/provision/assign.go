package provision

import (
	"cmp"
	"iter"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/pack"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// plannedNodes is a packing made real: nodes of particular offerings, with pods assigned to them.
type plannedNodes struct {
	// trial is from before the nodes were added.
	trial       fit.Trial
	nodes       []*inventory.Node
	assignments []placement.Assignment
}

// countZonesToCome keeps pods that spread over zones from crowding into the first zones that get a node.
func (p *packing) countZonesToCome() {
	counted := map[*inventory.Group]bool{}
	for _, it := range p.items {
		for _, batch := range it.batches {
			if g := batch.choices[0].Group; batch.Class.SpreadsWidely() && len(g.Nodes) == 0 && !counted[g] {
				counted[g] = true
				p.AddDomains(g)
			}
		}
	}
}

// assignGroups gives each of the packer's bins to one offering of its kind.
func (p *packing) assignGroups(patterns []pack.Pattern) plannedNodes {
	// Bins whose pods are tied to some groups go first, so that the others can level what they leave.
	slices.SortStableFunc(patterns, func(a, b pack.Pattern) int { return cmp.Compare(p.tiedWeight(b), p.tiedWeight(a)) })
	planned := plannedNodes{trial: p.Try()}
	wasAhead := map[*supply.Offering]bool{}
	for _, kind := range p.kinds {
		for _, o := range kind.members {
			wasAhead[o] = isAhead(p.Cluster, o)
		}
	}
	// An offering that has pulled ahead leaves the rest to the next packing.
	unchanged := func(o *supply.Offering) bool { return o.Open() && (wasAhead[o] || !isAhead(p.Cluster, o)) }
	for _, pattern := range patterns {
		kind := p.kinds[pattern.Bin]
		for range pattern.Times {
			o := p.pick(kind, list.Keep(kind.members, unchanged), pattern.Holds)
			if o == nil || !p.isAskedFor(o, pattern.Holds) {
				break
			}
			// A bin whose pods have turned out to be of several zones is left to the next packing, which may find smaller ones.
			if len(planned.nodes) > 0 && 3*p.weightFor(o, pattern.Holds) < 2*p.weightOf(pattern.Holds) {
				break
			}
			n := p.TryBuying(o)
			planned.nodes = append(planned.nodes, n)
			for batch, count := range p.shareOf(o, pattern.Holds) {
				batch.count -= count
				planned.assignments = append(planned.assignments, placement.Assignment{Node: n, Demand: batch.Demand, Count: count})
			}
		}
	}
	return planned
}

func (p *packing) tiedWeight(pattern pack.Pattern) (tied int64) {
	for _, h := range pattern.Holds {
		batch := p.items[h.Item].batches[0]
		if slices.ContainsFunc(p.kinds[pattern.Bin].members, func(o *supply.Offering) bool { return !batch.usable[o] }) {
			tied += batch.Weight * int64(h.Count)
		}
	}
	return tied
}

// shareOf yields the pods of a bin that may go to an offering.
func (p *packing) shareOf(o *supply.Offering, holds []pack.Holding) iter.Seq2[*podBatch, int] {
	return func(yield func(*podBatch, int) bool) {
		for _, h := range holds {
			for _, batch := range p.items[h.Item].batches {
				count := min(h.Count, batch.count)
				if count <= 0 || !batch.usable[o] {
					continue
				}
				h.Count -= count
				if !yield(batch, count) {
					return
				}
			}
		}
	}
}

// isAskedFor says that a bin has more than pods which fill its spare room.
func (p *packing) isAskedFor(o *supply.Offering, holds []pack.Holding) bool {
	return slices.ContainsFunc(holds, func(h pack.Holding) bool { return p.Supply.Unasked(p.items[h.Item].class().Shape, o) == "" })
}

// weightOf is that of all the pods of a bin, and weightFor that of those which may go to an offering.
func (p *packing) weightOf(holds []pack.Holding) (weight int64) {
	for _, h := range holds {
		weight += p.items[h.Item].batches[0].Weight * int64(h.Count)
	}
	return weight
}

func (p *packing) weightFor(o *supply.Offering, holds []pack.Holding) (weight int64) {
	for batch, count := range p.shareOf(o, holds) {
		weight += batch.Weight * int64(count)
	}
	return weight
}

// pick chooses the offering for a bin by the location policy, among those that can take much of it.
func (p *packing) pick(kind *nodeKind, open []*supply.Offering, holds []pack.Holding) *supply.Offering {
	takes := map[*supply.Offering]int64{}
	var most int64
	for _, o := range open {
		takes[o] = p.weightFor(o, holds)
		most = max(most, takes[o])
	}
	if most == 0 {
		return nil
	}
	// The pods that must go elsewhere will find the room that others leave there.
	open = list.Keep(open, func(o *supply.Offering) bool { return 2*takes[o] >= most })
	smaller := supply.SmallerFirst(kind.peers)
	return slices.MinFunc(open, func(a, b *supply.Offering) int {
		if !kind.levelled {
			return cmp.Or(cmp.Compare(lastObtained(b.Group), lastObtained(a.Group)), b.Tried-a.Tried, smaller(a, b))
		}
		return cmp.Or(smaller(a, b), cmp.Compare(takes[b], takes[a]), cmp.Compare(a.Price, b.Price))
	})
}

// lastObtained is when the cloud last gave a group a node.
func lastObtained(g *inventory.Group) (last events.Time) {
	for _, n := range g.Nodes {
		last = max(last, n.Member.Created)
	}
	return last
}
