package pack

import "slices"

// packing is some bins, and what they leave to pack and to spend.
type packing struct {
	patterns []Pattern
	demand   []int
	limits   []int64
}

func (p *packing) clone() *packing {
	return &packing{slices.Clone(p.patterns), slices.Clone(p.demand), slices.Clone(p.limits)}
}

func (p *packing) left() int {
	total := 0
	for _, count := range p.demand {
		total += count
	}
	return total
}

// draws are the bins' Uses as lists, which are quicker to go through.
type draws struct {
	byBin [][]draw
	// heaviest is the most that one bin takes of each limit.
	heaviest []int64
}

type draw struct {
	limit  int
	amount int64
}

func drawsOf(p *Problem) draws {
	all := draws{make([][]draw, len(p.Bins)), make([]int64, len(p.Limits))}
	for b, bin := range p.Bins {
		for limit, amount := range bin.Uses {
			if amount > 0 {
				all.byBin[b], all.heaviest[limit] = append(all.byBin[b], draw{limit, amount}), max(all.heaviest[limit], amount)
			}
		}
		slices.SortFunc(all.byBin[b], func(x, y draw) int { return x.limit - y.limit })
	}
	return all
}

// drawsOn returns what a kind of bin takes of a packing's limits, if that has any.
func (s *solver) drawsOn(p *packing, bin int) []draw {
	if len(p.limits) == 0 {
		return nil
	}
	return s.draws.byBin[bin]
}

// affordable returns how many more bins of a kind the limits allow, up to most.
func (s *solver) affordable(p *packing, bin, most int) int {
	for _, d := range s.drawsOn(p, bin) {
		most = int(min(int64(most), max(p.limits[d.limit], 0)/d.amount))
	}
	return most
}

// repeatable returns how often a pattern can be used before an item or a limit runs out.
func (s *solver) repeatable(p *packing, pattern Pattern) int {
	if len(pattern.Holds) == 0 {
		return 0
	}
	times := p.demand[pattern.Holds[0].Item]
	for _, h := range pattern.Holds {
		times = min(times, p.demand[h.Item]/h.Count)
	}
	return s.affordable(p, pattern.Bin, times)
}

// charge takes a pattern's items and limits so many times; a negative number gives them back.
func (s *solver) charge(p *packing, pattern Pattern, times int) {
	for _, h := range pattern.Holds {
		p.demand[h.Item] -= h.Count * times
	}
	for _, d := range s.drawsOn(p, pattern.Bin) {
		p.limits[d.limit] -= d.amount * int64(times)
	}
}

// use adds up to so many bins of a pattern, leaving out the items that run out.
func (s *solver) use(p *packing, pattern Pattern, times int) (used int) {
	for used < times {
		pattern = trimmed(pattern, p.demand)
		if pattern.Times = min(s.repeatable(p, pattern), times-used); pattern.Times == 0 {
			break
		}
		s.charge(p, pattern, pattern.Times)
		p.patterns = append(p.patterns, pattern)
		used += pattern.Times
	}
	return used
}

func trimmed(pattern Pattern, demand []int) Pattern {
	if !slices.ContainsFunc(pattern.Holds, func(h Holding) bool { return h.Count > demand[h.Item] }) {
		return pattern
	}
	holds := make([]Holding, 0, len(pattern.Holds))
	for _, h := range pattern.Holds {
		if h.Count = min(h.Count, demand[h.Item]); h.Count > 0 {
			holds = append(holds, h)
		}
	}
	pattern.Holds = holds
	return pattern
}

func (s *solver) costOf(patterns []Pattern) fixed {
	var total fixed
	for _, p := range patterns {
		total += s.cost[p.Bin] * fixed(p.Times)
	}
	return total
}

func (s *solver) better(a, b *packing) bool {
	if a.left() != b.left() {
		return a.left() < b.left()
	}
	return s.costOf(a.patterns) < s.costOf(b.patterns)
}

func worth(holds []Holding, values []fixed) fixed {
	var total fixed
	for _, h := range holds {
		total += values[h.Item] * fixed(h.Count)
	}
	return total
}

// limitsInUse says, for each limit, whether a bin that can hold one of the items draws on it.
func (s *solver) limitsInUse() []bool {
	used := make([]bool, len(s.draws.heaviest))
	for bin, draws := range s.draws.byBin {
		for _, d := range draws {
			used[d.limit] = used[d.limit] || len(s.holdable[bin]) > 0
		}
	}
	return used
}
