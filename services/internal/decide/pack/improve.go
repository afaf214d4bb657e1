package pack

import (
	"cmp"
	"slices"
	"sync"
)

const (
	// repackSteps bounds the search for a cheaper way to hold the items of a few bins.
	repackSteps  = 3000
	mostRepacked = 6
)

// improver makes a finished packing cheaper.
type improver struct {
	*solver
	// values is what one more of each item would cost.
	values []fixed
}

// improve repacks a few bins at a time, favouring those that hold least for
// their cost, until that has stopped helping.
func (s improver) improve(p *packing) {
	waste := func(pattern Pattern) fixed { return s.cost[pattern.Bin] - worth(pattern.Holds, s.values) }
	sorted, r := false, &repacker{solver: s.solver, values: s.values, stacks: spareStacks.Get().(*stacks)}
	defer spareStacks.Put(r.stacks)
	for failures := 0; s.effort > 0 && failures < 4*len(p.patterns); failures++ {
		if !sorted {
			slices.SortStableFunc(p.patterns, func(a, b Pattern) int { return cmp.Compare(waste(b), waste(a)) })
			s.effort -= 100 * len(p.patterns)
		}
		if waste(p.patterns[0]) <= noise {
			return
		}
		picks := s.pick(p.patterns, failures)
		part := &packing{demand: make([]int, len(s.items)), limits: slices.Clone(p.limits)}
		var cost fixed
		for _, i := range picks {
			s.charge(part, p.patterns[i], -1)
			cost += s.cost[p.patterns[i].Bin]
		}
		r.part, r.toBeat, r.steps, r.found = part, cost, repackSteps, nil
		r.complete(0)
		if sorted = r.found == nil; sorted {
			continue
		}
		for _, i := range picks {
			p.patterns[i].Times--
		}
		for _, pattern := range r.found {
			s.charge(part, pattern, 1)
		}
		p.patterns = append(slices.DeleteFunc(p.patterns, func(p Pattern) bool { return p.Times == 0 }), r.found...)
		p.limits, failures = part.limits, -1
	}
}

// pick returns the pattern of each of a few bins. Patterns come most wasteful first.
func (s improver) pick(patterns []Pattern, attempt int) []int {
	var picks []int
	size := mostRepacked - attempt%(mostRepacked-1)
	taken := map[int]int{}
	for tries := 0; len(picks) < size && tries < 8*size; tries++ {
		i := s.random.IntN(len(patterns))
		if len(picks) < (size+1)/2 {
			i = s.random.IntN(i + 1)
		}
		if taken[i] < patterns[i].Times {
			taken[i]++
			picks = append(picks, i)
		}
	}
	return picks
}

// repacker searches for the cheapest bins for a few items: it puts the most
// valuable item left in each kind of bin, fills that in each way, and recurs.
type repacker struct {
	*solver
	part   *packing
	values []fixed
	toBeat fixed
	steps  int
	found  []Pattern
	*stacks
}

// stacks have the fillings that each level of a search has listed. They are empty between searches.
type stacks struct {
	open      []filling
	openHolds []Holding
}

// spareStacks saves growing them for each of the hundreds of small problems in a search for nodes to replace.
var spareStacks = sync.Pool{New: func() any { return new(stacks) }}

func (r *repacker) complete(spent fixed) {
	lead, bound := -1, spent
	for i, count := range r.part.demand {
		bound += r.values[i] * fixed(count)
		if count > 0 && (lead < 0 || r.values[i] > r.values[lead]) {
			lead = i
		}
	}
	r.effort -= len(r.values)
	if lead < 0 {
		if spent < r.toBeat {
			r.found, r.toBeat = slices.Clone(r.part.patterns), spent
			for i := range r.found {
				r.found[i].Holds = slices.Clone(r.found[i].Holds)
			}
		}
		return
	}
	defer r.closeTo(len(r.open), len(r.openHolds))
	for _, next := range r.fillings(lead, spent, bound) {
		// No bin holds more value than it costs, so its waste adds to the bound.
		if bound+next.waste >= r.toBeat-noise || r.steps <= 0 {
			return
		}
		r.charge(r.part, next.Pattern, 1)
		r.part.patterns = append(r.part.patterns, next.Pattern)
		r.complete(spent + r.cost[next.Bin])
		r.part.patterns = r.part.patterns[:len(r.part.patterns)-1]
		r.charge(r.part, next.Pattern, -1)
	}
}

func (s *stacks) closeTo(fillings, holds int) {
	s.open, s.openHolds = s.open[:fillings], s.openHolds[:holds]
}

type filling struct {
	Pattern
	waste fixed
}

// fillings returns the full bins that hold the lead item and could be part of a cheaper packing, least waste first.
func (r *repacker) fillings(lead int, spent, bound fixed) []filling {
	const stepsPerBin = 100
	first, bin := len(r.open), 0
	visit := func(f *filler, value fixed) {
		start := len(r.openHolds)
		r.openHolds = appendMerged(r.openHolds, f.holds)
		if holds := r.openHolds[start:]; f.hasRoomForMore(bin, holds) {
			r.openHolds = r.openHolds[:start]
		} else {
			r.open = append(r.open, filling{Pattern{Bin: bin, Holds: holds, Times: 1}, r.cost[bin] - value})
		}
	}
	r.focus(r.part.demand)
	for bin = range r.cost {
		cost := r.cost[bin]
		if r.most[bin][lead] == 0 || spent+cost >= r.toBeat || r.affordable(r.part, bin, 1) == 0 {
			continue
		}
		blend := r.scarcity(bin)
		f := r.newFiller(bin, r.values, blend)
		at := slices.IndexFunc(f.candidates, func(c candidate) bool { return c.item == lead })
		f.candidates[at].most--
		f.take(r.items[lead].Size, 1)
		f.holds = append(f.holds, Holding{lead, 1})
		f.atLeast, f.steps, f.visit = cost-(r.toBeat-bound), stepsPerBin, visit
		f.search(0, r.values[lead], capacityOf(blend)-f.candidates[at].weight, r.conflicts[lead])
		r.steps -= 1 + stepsPerBin - f.steps
	}
	all := r.open[first:]
	slices.SortStableFunc(all, func(a, b filling) int { return cmp.Compare(a.waste, b.waste) })
	return all
}

// appendMerged appends holdings, joining the first with its repeat.
func appendMerged(to, holds []Holding) []Holding {
	start := len(to)
	to = append(to, holds[1:]...)
	if i := slices.IndexFunc(holds[1:], func(h Holding) bool { return h.Item == holds[0].Item }); i >= 0 {
		to[start+i].Count += holds[0].Count
		return to
	}
	return append(to, holds[0])
}

// hasRoomForMore says whether a fuller bin exists, which is never worse.
func (f *filler) hasRoomForMore(bin int, holds []Holding) bool {
	excluded := f.sizes.largerThan(f.room)
	for _, h := range holds {
		excluded = excluded.union(f.conflicts[h.Item])
	}
	f.effort -= 4 * len(f.candidates)
	return slices.ContainsFunc(f.candidates, func(c candidate) bool {
		if excluded.has(c.item) {
			return false
		}
		i := slices.IndexFunc(holds, func(h Holding) bool { return h.Item == c.item })
		return i < 0 || holds[i].Count < min(f.demand[c.item], f.most[bin][c.item])
	})
}
