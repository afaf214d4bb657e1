package pack

// simplex is the revised simplex method for: least cost, such that every item
// row is covered and no limit row is passed.
type simplex struct {
	inverse [][]fixed // of the basis
	level   []fixed   // of each basic column
	basis   []*column
	duals   []fixed
	effort  *int
	// idleRows are left out, since no column has an entry in them. They count for the effort all the same.
	idleRows int
	// direction is scratch space for pivot.
	direction []fixed
}

type column struct {
	cost    fixed
	entries []entry
	pattern *Pattern // nil for a slack, or for leaving an item out
}

type entry struct {
	row    int
	amount fixed
}

// newSimplex starts from one unit column a row, at the given costs.
func newSimplex(bounds, costs []fixed, effort *int) *simplex {
	x := &simplex{level: bounds, duals: costs, effort: effort, direction: make([]fixed, len(costs))}
	for row, cost := range costs {
		x.inverse = append(x.inverse, make([]fixed, len(costs)))
		x.inverse[row][row] = one
		x.basis = append(x.basis, &column{cost: cost, entries: []entry{{row, one}}})
	}
	return x
}

func (x *simplex) reducedCost(c *column) fixed {
	reduced := c.cost
	for _, e := range c.entries {
		reduced -= x.duals[e.row].times(e.amount)
	}
	return reduced
}

// optimise pivots until no column improves, or the effort left falls to the floor.
func (x *simplex) optimise(columns []*column, floor int) {
	for *x.effort > floor {
		var entering *column
		lowest := -noise
		*x.effort -= 2 * x.idleRows
		for _, c := range columns {
			*x.effort -= 1 + len(c.entries)
			if reduced := x.reducedCost(c); reduced < lowest {
				entering, lowest = c, reduced
			}
		}
		if entering == nil || !x.pivot(entering) {
			return
		}
	}
}

// pivot brings a column into the basis, unless rounding errors leave no row for it.
func (x *simplex) pivot(c *column) bool {
	direction := x.direction
	clear(direction)
	leaving, step := -1, fixed(0)
	for row, inverse := range x.inverse {
		for _, e := range c.entries {
			direction[row] += inverse[e.row].times(e.amount)
		}
		if direction[row] > noise {
			ratio := x.level[row].over(direction[row])
			if leaving < 0 || ratio < step || ratio == step && direction[row] > direction[leaving] {
				leaving, step = row, ratio
			}
		}
	}
	*x.effort -= (len(direction) + x.idleRows) * (len(c.entries) + 4)
	if leaving < 0 {
		return false
	}
	reduced, reciprocal := x.reducedCost(c), one.over(direction[leaving])
	lead := x.inverse[leaving]
	for i := range lead {
		lead[i] = lead[i].times(reciprocal)
		x.duals[i] += reduced.times(lead[i])
	}
	for row, factor := range direction {
		if row == leaving || -noise>>8 < factor && factor < noise>>8 {
			continue
		}
		subtract(x.inverse[row], lead, factor)
		x.level[row] = max(x.level[row]-factor.times(step), 0)
		*x.effort -= len(lead) + x.idleRows
	}
	x.level[leaving], x.basis[leaving] = step, c
	return true
}

// subtract takes a multiple of one row from another. Inlined, its loop would run out of registers.
//
//go:noinline
func subtract(from, row []fixed, factor fixed) {
	from = from[:len(row)]
	for i, value := range row {
		from[i] -= factor.times(value)
	}
}
