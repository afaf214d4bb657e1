package pack

import (
	"cmp"
	"slices"
)

const (
	pricingSteps = 150
	// mostFailures is how many searches in a row must find nothing before the relaxation counts as solved.
	mostFailures = 3
)

// relaxation is the cheapest packing if bins could be bought in fractions.
type relaxation struct {
	used []fraction
	// values is what one more of each item would cost.
	values []fixed
}

type fraction struct {
	Pattern
	amount fixed
}

// master is the relaxation's linear program: a row for each item in demand, and for each limit.
type master struct {
	*simplex
	solver            *solver
	packing           *packing
	itemRow, limitRow []int // -1 for none
	columns           []*column
	itemValues        []fixed
}

// relaxer solves relaxations. The patterns that one has found start the next.
type relaxer struct {
	*solver
	pool []Pattern
}

// relax generates patterns into the pool until none helps, or the effort left falls to the floor.
func (s *relaxer) relax(p *packing, floor int) relaxation {
	m := newMaster(s.solver, p)
	for _, pattern := range s.pool {
		m.add(trimmed(pattern, p.demand))
	}
	m.optimise(m.columns, 0)
	s.focus(p.demand)
	for failures := 0; failures < mostFailures && s.effort > floor; failures++ {
		for bin := range s.bins {
			if s.affordable(p, bin, 1) == 0 {
				continue
			}
			blend := s.anyBlend(bin)
			if len(s.holdable[bin]) == 0 {
				continue
			}
			price := m.reducedCost(&column{cost: s.cost[bin], entries: m.appendLimits(nil, bin)})
			pattern, _ := s.best(bin, m.values(), blend, price+price>>12+noise, pricingSteps)
			if c := m.add(pattern); c != nil && m.pivot(c) {
				s.pool = append(s.pool, pattern)
				failures = -1
			}
		}
		m.optimise(m.columns, 0)
	}
	result := relaxation{values: m.values()}
	for row, c := range m.basis {
		if c.pattern != nil && m.level[row] > noise {
			result.used = append(result.used, fraction{*c.pattern, m.level[row]})
		}
	}
	return result
}

func newMaster(s *solver, p *packing) *master {
	m := &master{solver: s, packing: p, itemValues: make([]fixed, len(p.demand))}
	var bounds, costs []fixed
	row := func(needed bool, bound, cost, slack fixed) int {
		if !needed {
			return -1
		}
		bounds, costs = append(bounds, bound), append(costs, cost)
		m.columns = append(m.columns, &column{entries: []entry{{len(bounds) - 1, slack}}})
		return len(bounds) - 1
	}
	for _, count := range p.demand {
		m.itemRow = append(m.itemRow, row(count > 0, whole(count), unpackedCost, -one))
	}
	drawnOn, left, idle := s.limitsInUse(), int64(p.left()), 0
	for l, limit := range p.limits {
		// No packing has more bins than items, so many limits cannot be reached.
		heaviest := s.draws.heaviest[l]
		mayBind, bound := limit < heaviest*left, fixed(scale(max(limit, 0), int64(one), max(heaviest, 1)))
		if mayBind && !drawnOn[l] {
			idle++
		}
		m.limitRow = append(m.limitRow, row(mayBind && drawnOn[l], bound, 0, one))
	}
	m.simplex = newSimplex(bounds, costs, &s.effort)
	m.idleRows = idle
	for _, c := range m.basis {
		if c.cost > 0 {
			m.columns = append(m.columns, c)
		}
	}
	return m
}

func (m *master) column(pattern Pattern) *column {
	c := &column{cost: m.solver.cost[pattern.Bin], pattern: &pattern, entries: make([]entry, 0, len(pattern.Holds))}
	for _, h := range pattern.Holds {
		c.entries = append(c.entries, entry{m.itemRow[h.Item], whole(h.Count)})
	}
	c.entries = m.appendLimits(c.entries, pattern.Bin)
	return c
}

// appendLimits adds a kind of bin's entries in the rows of the limits.
func (m *master) appendLimits(entries []entry, bin int) []entry {
	for _, d := range m.solver.drawsOn(m.packing, bin) {
		if row := m.limitRow[d.limit]; row >= 0 {
			entries = append(entries, entry{row, fixed(scale(d.amount, int64(one), m.solver.draws.heaviest[d.limit]))})
		}
	}
	return entries
}

func (m *master) add(pattern Pattern) *column {
	if len(pattern.Holds) == 0 || m.solver.affordable(m.packing, pattern.Bin, 1) == 0 {
		return nil
	}
	m.solver.effort -= 30
	m.columns = append(m.columns, m.column(pattern))
	return m.columns[len(m.columns)-1]
}

// values returns what one more of each item would cost. The next call overwrites the answer.
func (m *master) values() []fixed {
	values := m.itemValues
	for i, row := range m.itemRow {
		if row >= 0 {
			values[i] = min(max(m.duals[row], 0), unpackedCost)
		}
	}
	return values
}

// round keeps the relaxation's whole bins, or else those nearest
// to whole, and solves again for what is left.
func (s *relaxer) round(p *packing, values []fixed) *packing {
	reserve := s.effort / 3
	for p.left() > 0 && s.effort > reserve {
		used := s.relax(p, s.effort-(s.effort-reserve)/20).used
		slices.SortStableFunc(used, func(a, b fraction) int { return cmp.Compare(b.amount, a.amount) })
		kept := 0
		for _, f := range used {
			kept += s.use(p, f.Pattern, int((f.amount+noise)/one))
		}
		if kept == 0 {
			for _, f := range used[:(len(used)+11)/12] {
				kept += s.use(p, f.Pattern, 1)
			}
		}
		if kept == 0 {
			break
		}
	}
	return s.greedy(p, values)
}
