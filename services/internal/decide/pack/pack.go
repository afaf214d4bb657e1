// Package pack finds cheap bins for many items of few sizes: a cutting-stock
// problem in several dimensions, with bins of several kinds.
//
// It starts from a greedy packing, solves the linear relaxation by column
// generation, rounds that, and then repacks the worst bins by exact search. All
// arithmetic is in integers and all searches are bounded by work done, so the
// same problem always has the same answer.
package pack

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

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
	// Uses is what one such bin takes of each of the problem's limits.
	Uses []int64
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
const batchSize = 128

// Solve packs as many items as the limits allow, as cheaply as it can. Of two
// packings with one cost, it prefers the one with fewer bins.
func Solve(p Problem) []Pattern {
	// Dealing the items out by size gives every batch large ones and small ones to fill the gaps.
	order := make([]int, len(p.Items))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return slices.Compare(p.Items[b].Size, p.Items[a].Size) })
	batches := (len(order) + batchSize - 1) / batchSize
	limits := slices.Clone(p.Limits)
	var all []Pattern
	for b := range batches {
		var items []int
		for i := b; i < len(order); i += batches {
			items = append(items, order[i])
		}
		s := newSolver(&p, items, p.Effort/batches)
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

// solver packs one batch. Its items are numbered from 0.
type solver struct {
	items     []Item
	bins      []Bin
	cost      []fixed   // by bin, the costliest being maxCost
	most      [][]int   // by bin and item: how many fit in an empty bin
	share     [][]int64 // by bin, then item and dimension: its part of the room, of wholeBin
	conflicts []itemSet
	dims      int
	effort    int // what is left
	random    *rand.Rand
	// demand is what bins are being filled from, and wanted the items of which it has any.
	demand, wanted []int
	filler         filler
	blend          []int64
}

const (
	maxCost  = 1024 * one
	wholeBin = 1 << 20
	// unpackedCost is above any bin's, so that the relaxation leaves an item out only at a limit.
	unpackedCost = 8 * maxCost
)

type itemSet [batchSize / 64]uint64

func (s itemSet) has(i int) bool { return s[i/64]>>(i%64)&1 == 1 }

func (s itemSet) union(o itemSet) itemSet {
	for i := range s {
		s[i] |= o[i]
	}
	return s
}

func newSolver(p *Problem, items []int, effort int) *solver {
	s := &solver{bins: p.Bins, effort: effort, conflicts: make([]itemSet, len(items)), random: rand.New(rand.NewPCG(1, 1))}
	for i, a := range items {
		s.items = append(s.items, p.Items[a])
		s.dims = len(p.Items[a].Size)
		for j, b := range items[:i] {
			if p.Conflict != nil && p.Conflict(a, b) {
				s.conflicts[i][j/64] |= 1 << (j % 64)
				s.conflicts[j][i/64] |= 1 << (i % 64)
			}
		}
	}
	s.blend = make([]int64, s.dims)
	var costliest int64 = 1
	for _, bin := range p.Bins {
		costliest = max(costliest, bin.Cost)
	}
	for b, bin := range p.Bins {
		// The small extra makes fewer bins win a tie, and no bin free.
		s.cost = append(s.cost, fixed(scale(bin.Cost, int64(maxCost), costliest))+one>>10)
		most, share := make([]int, len(items)), make([]int64, len(items)*s.dims)
		for i, item := range s.items {
			if item.Allowed[b] {
				most[i] = fitting(item.Size, bin.Room, cmp.Or(item.PerBin, item.Count))
			}
			for d, size := range item.Size {
				if most[i] > 0 && size > 0 {
					share[i*s.dims+d] = scale(size, wholeBin, bin.Room[d])
				}
			}
		}
		s.most, s.share = append(s.most, most), append(s.share, share)
	}
	return s
}

// fitting returns how many of a size fit in a room, up to most.
func fitting(size, room []int64, most int) int {
	for d, amount := range size {
		if amount > room[d] {
			return 0
		}
	}
	for d, amount := range size {
		if amount > 0 && most > 1 {
			most = int(min(int64(most), room[d]/amount))
		}
	}
	return most
}

func (s *solver) solve(limits []int64) *packing {
	start := &packing{limits: limits, demand: make([]int, len(s.items))}
	for i, item := range s.items {
		if slices.ContainsFunc(s.most, func(most []int) bool { return most[i] > 0 }) {
			start.demand[i] = item.Count
		}
	}
	best := s.greedy(start.clone(), s.estimates())
	if s.effort <= 0 || len(best.patterns) == 0 {
		return best
	}
	pool := slices.Clone(best.patterns)
	unlimited := &packing{demand: start.demand}
	values := s.relax(unlimited, &pool, s.effort*3/5).values
	if rounded := s.dive(start.clone(), &pool, values); s.better(rounded, best) {
		best = rounded
	}
	s.improve(best, values)
	return best
}
