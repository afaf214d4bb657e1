// Package pack finds cheap bins for many items of few sizes: a cutting-stock
// problem in several dimensions, with bins of several kinds.
//
// It starts from a greedy packing, solves the linear relaxation by column
// generation, rounds that, and then repacks the worst bins by exact search. All
// arithmetic is in integers and all searches are bounded by work done, so the
// same problem always has the same answer.
package pack

import "slices"

// Item is a number of equal things to pack.
type Item struct {
	Size  []int64
	Count int
	// PerBin caps how many go in one bin; 0 is no cap.
	PerBin int
	// Allowed says, for each kind of bin, whether it may hold the item.
	Allowed []bool
}

// Bin is a kind of bin.
type Bin struct {
	Room []int64
	Cost int64
	// Uses is what one such bin takes of the problem's limits, by their index.
	Uses map[int]int64
}

// Problem is what to pack, and into what.
type Problem struct {
	Items  []Item
	Bins   []Bin
	Limits []int64
	// Conflict, if set, says whether two items must not share a bin.
	Conflict func(a, b int) bool
	// Effort bounds the search, in steps of a few nanoseconds. At 0 the packing is greedy.
	Effort int
}

// Pattern is one way to fill a kind of bin, and how often it is used.
type Pattern struct {
	Bin   int
	Holds []Holding
	Times int
}

// Holding is how many of one item a bin holds.
type Holding struct{ Item, Count int }

// batchSize is the most items solved together; the relaxation is cubic in it.
const (
	batchBits = 7
	batchSize = 1 << batchBits
)

// Solve packs as many items as the limits allow, as cheaply as it can. Of two
// packings with one cost, it prefers the one with fewer bins.
func Solve(p Problem) []Pattern {
	// Taking the items in turn, by size, gives every batch large ones and small ones to fill the gaps.
	order := make([]int, len(p.Items))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return slices.Compare(p.Items[b].Size, p.Items[a].Size) })
	batches := (len(order) + batchSize - 1) / batchSize
	limits, draws := slices.Clone(p.Limits), drawsOf(&p)
	var all []Pattern
	for b := range batches {
		var items []int
		for i := b; i < len(order); i += batches {
			items = append(items, order[i])
		}
		s := newSolver(&p, draws, items, p.Effort/batches)
		solved := s.solve(limits)
		limits = solved.limits
		for _, pattern := range solved.patterns {
			pattern.Holds = slices.Clone(pattern.Holds)
			for i := range pattern.Holds {
				pattern.Holds[i].Item = items[pattern.Holds[i].Item]
			}
			all = append(all, pattern)
		}
	}
	return all
}
