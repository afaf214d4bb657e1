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
	draws     draws
	holdable  [][]int   // by bin: the items that fit in an empty one
	cost      []fixed   // by bin, the costliest being maxCost
	most      [][]int   // by bin and item: how many fit in an empty bin
	share     [][]int64 // by bin, then item and dimension: its part of the room, of wholeBin
	conflicts []itemSet
	sizes     sizeIndex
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

func newSolver(p *Problem, draws draws, items []int, effort int) *solver {
	s := &solver{
		bins: p.Bins, draws: draws, holdable: make([][]int, len(p.Bins)), conflicts: make([]itemSet, len(items)),
		effort: effort, random: rand.New(rand.NewPCG(1, 1)),
	}
	for i, a := range items {
		s.items = append(s.items, p.Items[a])
		s.dims = len(p.Items[a].Size)
		for j, b := range items[:i] {
			if p.Conflict != nil && p.Conflict(a, b) {
				s.conflicts[i], s.conflicts[j] = s.conflicts[i].union(setOf(j)), s.conflicts[j].union(setOf(i))
			}
		}
	}
	s.blend, s.sizes = make([]int64, s.dims), indexSizes(s.items, s.dims)
	var costliest int64 = 1
	for _, bin := range p.Bins {
		costliest = max(costliest, bin.Cost)
	}
	none, noShare := make([]int, len(items)), make([]int64, len(items)*s.dims)
	s.most, s.share = slices.Repeat([][]int{none}, len(p.Bins)), slices.Repeat([][]int64{noShare}, len(p.Bins))
	for _, bin := range p.Bins {
		// The small extra makes fewer bins win a tie, and no bin free.
		s.cost = append(s.cost, fixed(scale(bin.Cost, int64(maxCost), costliest))+one>>10)
	}
	for i, item := range s.items {
		for b, allowed := range item.Allowed {
			if allowed {
				s.measure(i, b)
			}
		}
	}
	return s
}

// measure notes how an item fits a bin. Bins share their tables of zeros until they hold something.
func (s *solver) measure(i, bin int) {
	item, room := &s.items[i], s.bins[bin].Room
	most := fitting(item.Size, room, cmp.Or(item.PerBin, item.Count))
	if most <= 0 {
		return
	}
	if len(s.holdable[bin]) == 0 {
		s.most[bin], s.share[bin] = make([]int, len(s.items)), make([]int64, len(s.items)*s.dims)
	}
	s.holdable[bin], s.most[bin][i] = append(s.holdable[bin], i), most
	for d, size := range item.Size {
		if size > 0 {
			s.share[bin][i*s.dims+d] = scale(size, wholeBin, room[d])
		}
	}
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
	for _, items := range s.holdable {
		for _, i := range items {
			start.demand[i] = s.items[i].Count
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
	values := slices.Repeat([]fixed{unpackedCost}, len(s.items))
	for b, cost := range s.cost {
		for _, i := range s.holdable[b] {
			share := slices.Max(s.share[b][i*s.dims : (i+1)*s.dims])
			values[i] = min(values[i], fixed(scale(int64(cost), share, wholeBin))+noise)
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
		pattern, value := s.best(bin, values, s.scarcity(bin), 0, greedySteps)
		if len(pattern.Holds) == 0 {
			return option{yield: -1}
		}
		return option{pattern, value.over(s.cost[bin])}
	}
	var options []option
	s.focus(p.demand)
	for bin := range s.bins {
		if o := evaluate(bin); o.yield >= 0 {
			options = append(options, o)
		}
	}
	// A bin's yield only falls as items run out, so only the leader needs a second look.
	for len(options) > 0 {
		leader := &options[0]
		for i := range options {
			if options[i].yield > leader.yield {
				leader = &options[i]
			}
		}
		if leader.yield < 0 {
			break
		}
		s.use(p, leader.Pattern, s.repeatable(p, leader.Pattern))
		s.focus(p.demand)
		*leader = evaluate(leader.Bin)
	}
	return p
}
