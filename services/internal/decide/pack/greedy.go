package pack

import "slices"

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
