package pack

import (
	"slices"
	"sort"
)

// filler searches the ways to fill one bin, the most valuable items for their size first.
type filler struct {
	*solver
	candidates []candidate
	room       []int64
	holds      []Holding
	// atLeast is the value that a filling must reach; visit may raise it.
	atLeast fixed
	steps   int // that the search may still take
	visit   func(f *filler, value fixed)
	// found is the best filling so far, for keepBest.
	found      []Holding
	foundValue fixed
	// ranks and weights are scratch space for newFiller.
	ranks, weights [batchSize]int64
}

type candidate struct {
	item, most int
	value      fixed
	// weight blends the item's shares of the room into one number, and density is value for weight.
	weight  int64
	density fixed
	// onward has this candidate and those after it, and rest is the value of all of them.
	onward itemSet
	rest   fixed
}

// hopeless says that this candidate and those after it cannot add the lacking value.
func (c *candidate) hopeless(lacking fixed, spare int64) bool {
	return c.rest < lacking || fixed(product(int64(c.density)+1, spare)) < lacking
}

// focus sets the demand that the next bins are filled from.
func (s *solver) focus(demand []int) {
	s.demand, s.wanted = demand, s.wanted[:0]
	for i, count := range demand {
		if count > 0 {
			s.wanted = append(s.wanted, i)
		}
	}
}

// itemsFor returns some items, among which are all that are wanted and fit a bin.
func (s *solver) itemsFor(bin int) []int {
	if len(s.holdable[bin]) < len(s.wanted) {
		return s.holdable[bin]
	}
	return s.wanted
}

// newFiller ranks the items for a bin; blend says how much each dimension weighs. It reuses the last filler's memory.
func (s *solver) newFiller(bin int, values []fixed, blend []int64) *filler {
	f := &s.filler
	f.solver, f.room, f.candidates, f.holds = s, append(f.room[:0], s.bins[bin].Room...), f.candidates[:0], f.holds[:0]
	// A rank has the density in its high bits and the item in its low ones, since plain numbers sort several times faster.
	ranks, most, shares := f.ranks[:0], s.most[bin], s.share[bin]
	for _, i := range s.itemsFor(bin) {
		if s.demand[i] > 0 && most[i] > 0 {
			var weight int64
			for d, share := range shares[i*len(blend):][:len(blend)] {
				weight += share * blend[d]
			}
			density := int64(max(values[i], 0)) / max(weight, 1)
			f.weights[i], ranks = weight, append(ranks, -density<<batchBits|int64(i))
		}
	}
	slices.Sort(ranks)
	f.candidates = slices.Grow(f.candidates, len(ranks))[:len(ranks)]
	var rest fixed
	var onward itemSet
	for at, rank := range slices.Backward(ranks) {
		c, i := &f.candidates[at], int(rank&(batchSize-1))
		c.item, c.most, c.value = i, min(s.demand[i], most[i]), max(values[i], 0)
		c.weight, c.density = f.weights[i], fixed(-(rank >> batchBits))
		rest, onward = rest+c.value*fixed(c.most), onward.union(setOf(i))
		c.rest, c.onward = rest, onward
	}
	s.effort -= 40 * len(f.candidates)
	return f
}

func capacityOf(blend []int64) (total int64) {
	for _, weight := range blend {
		total += weight * wholeBin
	}
	return total
}

func (f *filler) take(size []int64, count int) {
	for d, amount := range size {
		f.room[d] -= amount * int64(count)
	}
}

// search visits the fillings that add candidates from the given one on. The
// first that it reaches is the greedy one, whatever steps are left.
func (f *filler) search(from int, value fixed, spare int64, conflicting itemSet) {
	if from < len(f.candidates) && f.candidates[from].hopeless(f.atLeast-value, spare) {
		return
	}
	grew, excluded := false, conflicting.union(f.sizes.largerThan(f.room))
	for i := from; ; i++ {
		var hopeful bool
		if i, hopeful = f.next(i, f.atLeast-value, spare, excluded); !hopeful {
			return
		}
		if i == len(f.candidates) {
			break
		}
		c := &f.candidates[i]
		size := f.items[c.item].Size
		for count := fitting(size, f.room, c.most); count > 0; count-- {
			if grew && f.steps <= 0 {
				return
			}
			grew = true
			f.steps--
			f.effort -= 10
			f.take(size, count)
			f.holds = append(f.holds, Holding{c.item, count})
			f.search(i+1, value+c.value*fixed(count), spare-c.weight*int64(count), conflicting.union(f.conflicts[c.item]))
			f.holds = f.holds[:len(f.holds)-1]
			f.take(size, -count)
		}
	}
	if !grew && value >= f.atLeast && len(f.holds) > 0 {
		f.visit(f, value)
	}
}

// next returns the first candidate from the given one on that is not excluded, or their number if there is none.
// It stops without hope at one from which the lacking value cannot be reached.
func (f *filler) next(from int, lacking fixed, spare int64, excluded itemSet) (at int, hopeful bool) {
	rest := f.candidates[from:]
	if len(rest) == 0 {
		return from, true
	}
	at = len(rest)
	if excluded.union(rest[0].onward) != excluded {
		for at = 0; excluded.has(rest[at].item); {
			at++
		}
	}
	// Hope only falls from one candidate to the next, so the last that was looked at speaks for all.
	looked := min(at+1, len(rest))
	if hopeful = !rest[looked-1].hopeless(lacking, spare); !hopeful {
		looked = sort.Search(looked-1, func(i int) bool { return rest[i].hopeless(lacking, spare) })
	}
	f.effort -= 3 * looked
	return from + at, hopeful
}

// best returns the most valuable filling found that is worth at least so much.
func (s *solver) best(bin int, values []fixed, blend []int64, atLeast fixed, steps int) (Pattern, fixed) {
	f := s.newFiller(bin, values, blend)
	f.atLeast, f.steps, f.visit, f.found, f.foundValue = atLeast, steps, (*filler).keepBest, f.found[:0], 0
	f.search(0, 0, capacityOf(blend), itemSet{})
	return Pattern{Bin: bin, Holds: append([]Holding(nil), f.found...)}, f.foundValue
}

func (f *filler) keepBest(value fixed) {
	f.found, f.foundValue, f.atLeast = append(f.found[:0], f.holds...), value, value+noise
}

// scarcity weighs each dimension by how many bins the demand would fill in it. The next call overwrites the answer.
func (s *solver) scarcity(bin int) []int64 {
	load, shares := s.blend, s.share[bin]
	clear(load)
	for _, i := range s.itemsFor(bin) {
		count := int64(s.demand[i])
		for d, share := range shares[i*len(load):][:len(load)] {
			load[d] += share * count
		}
	}
	heaviest := max(slices.Max(load), 1)
	for d := range load {
		load[d] = scale(load[d], 16, heaviest)
	}
	s.effort -= len(s.demand) * s.dims
	return load
}

// anyBlend weighs the dimensions at random, so that searches differ.
func (s *solver) anyBlend(bin int) []int64 {
	blend := s.scarcity(bin)
	for d, weight := range blend {
		if weight > 1 {
			blend[d] = 1 << s.random.IntN(5)
		}
	}
	return blend
}
