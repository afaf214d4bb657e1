package pack

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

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
	r := relaxer{s, slices.Clone(best.patterns)}
	unlimited := &packing{demand: start.demand}
	values := r.relax(unlimited, s.effort*3/5).values
	if rounded := r.round(start.clone(), values); s.better(rounded, best) {
		best = rounded
	}
	improver{s, values}.improve(best)
	return best
}

const greedySteps = 40

// estimates values each item at its part of the bin that holds it most cheaply.
func (s *solver) estimates() []fixed {
	values := make([]fixed, len(s.items))
	for i := range values {
		values[i] = unpackedCost
		for b, cost := range s.cost {
			if s.most[b][i] > 0 {
				share := slices.Max(s.share[b][i*s.dims : (i+1)*s.dims])
				values[i] = min(values[i], fixed(scale(int64(cost), share, wholeBin))+noise)
			}
		}
	}
	return values
}

// greedy finishes a packing, always with the bin that holds most value for its cost.
func (s *solver) greedy(p *packing, values []fixed) *packing {
	type option struct {
		Pattern
		yield fixed
	}
	evaluate := func(bin int) option {
		if s.affordable(p, bin, 1) == 0 {
			return option{yield: -1}
		}
		s.focus(p.demand)
		pattern, value := s.best(bin, values, s.scarcity(bin), 0, greedySteps)
		if len(pattern.Holds) == 0 {
			return option{yield: -1}
		}
		return option{pattern, value.over(s.cost[bin])}
	}
	options := make([]option, len(s.bins))
	for bin := range options {
		options[bin] = evaluate(bin)
	}
	// A bin's yield only falls as items run out, so only the leader needs a second look.
	for len(options) > 0 {
		bin := 0
		for b, o := range options {
			if o.yield > options[bin].yield {
				bin = b
			}
		}
		if options[bin].yield < 0 {
			break
		}
		s.use(p, options[bin].Pattern, s.repeatable(p, options[bin].Pattern))
		options[bin] = evaluate(bin)
	}
	return p
}
