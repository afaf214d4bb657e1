package pack

import (
	"cmp"
	"slices"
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
	visit   func(holds []Holding, value fixed)
}

type candidate struct {
	item, most int
	value      fixed
	// weight blends the item's shares of the room into one number, and density is value for weight.
	weight  int64
	density fixed
	// rest is the value of all of this candidate and of those after it.
	rest fixed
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
	for _, i := range s.itemsFor(bin) {
		if most := min(s.demand[i], s.most[bin][i]); most > 0 {
			c := candidate{item: i, most: most, value: max(values[i], 0)}
			for d, share := range s.share[bin][i*s.dims : (i+1)*s.dims] {
				c.weight += share * blend[d]
			}
			c.density = c.value / fixed(max(c.weight, 1))
			f.candidates = append(f.candidates, c)
		}
	}
	slices.SortFunc(f.candidates, func(a, b candidate) int {
		if a.density != b.density {
			return cmp.Compare(b.density, a.density)
		}
		return a.item - b.item
	})
	var rest fixed
	for i := len(f.candidates) - 1; i >= 0; i-- {
		rest += f.candidates[i].value * fixed(f.candidates[i].most)
		f.candidates[i].rest = rest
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

func (f *filler) take(item, count int) {
	for d, size := range f.items[item].Size {
		f.room[d] -= size * int64(count)
	}
}

// search visits the fillings that add candidates from the given one on. The
// first that it reaches is the greedy one, whatever steps are left.
func (f *filler) search(from int, value fixed, spare int64, conflicting itemSet) {
	grew := false
	for i := from; i < len(f.candidates); i++ {
		c := &f.candidates[i]
		if value+min(c.rest, fixed(product(int64(c.density)+1, spare))) < f.atLeast {
			return
		}
		f.effort -= 3
		if conflicting.has(c.item) {
			continue
		}
		for count := fitting(f.items[c.item].Size, f.room, c.most); count > 0; count-- {
			if grew && f.steps <= 0 {
				return
			}
			grew = true
			f.steps--
			f.effort -= 10
			f.take(c.item, count)
			f.holds = append(f.holds, Holding{c.item, count})
			f.search(i+1, value+c.value*fixed(count), spare-c.weight*int64(count), conflicting.union(f.conflicts[c.item]))
			f.holds = f.holds[:len(f.holds)-1]
			f.take(c.item, -count)
		}
	}
	if !grew && value >= f.atLeast && len(f.holds) > 0 {
		f.visit(f.holds, value)
	}
}

// best returns the most valuable filling found that is worth at least so much.
func (s *solver) best(bin int, values []fixed, blend []int64, atLeast fixed, steps int) (Pattern, fixed) {
	f := s.newFiller(bin, values, blend)
	found, foundValue := Pattern{Bin: bin}, fixed(0)
	f.atLeast, f.steps = atLeast, steps
	f.visit = func(holds []Holding, value fixed) {
		found.Holds, foundValue, f.atLeast = append(found.Holds[:0], holds...), value, value+noise
	}
	f.search(0, 0, capacityOf(blend), itemSet{})
	return found, foundValue
}

// scarcity weighs each dimension by how many bins the demand would fill in it. The next call overwrites the answer.
func (s *solver) scarcity(bin int) []int64 {
	load := s.blend
	clear(load)
	for _, i := range s.itemsFor(bin) {
		for d, share := range s.share[bin][i*s.dims : (i+1)*s.dims] {
			load[d] += share * int64(s.demand[i])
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
