package shortlist

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/pack"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// estimator packs the wishes on different sets of options.
type estimator struct {
	wishes []*wish
	items  []pack.Item
	shares []share
	limits []int64
	effort Effort
}

// share is the pods that are packed together: those of one zone, if some spread.
type share struct {
	zone string
	// pods is by wish.
	pods []int
}

// estimate is what a set of options achieves.
type estimate struct {
	cost     int64
	unplaced int
	// spotCores are the millicores bought in created spot groups.
	spotCores int64
	// spent is by option, and typical has what its most used pattern holds.
	spent   map[*option]int64
	typical map[*option][]pack.Holding
}

func newEstimator(c *placement.Cluster, wishes []*wish, effort Effort) *estimator {
	e, pods := &estimator{wishes: wishes, shares: sharesOf(wishes)}, 0
	for _, w := range wishes {
		e.items = append(e.items, pack.Item{Size: c.World.Size(w.Class), PerBin: w.Class.PerNode()})
		pods += w.Waiting()
	}
	for _, draw := range bindingLimits(c, wishes[0].candidates[0].anyGroup().Template) {
		e.limits = append(e.limits, draw.Left)
	}
	e.effort = min(effort, Effort(pods)*effort/100) / Effort(len(e.shares))
	return e
}

// sharesOf divides the pods evenly among the zones that some of them spread over. Those need a type that is sold in each,
// and leave a node partly empty in each.
func sharesOf(wishes []*wish) (shares []share) {
	spread := sets.New[string]()
	for _, w := range wishes {
		spread.Insert(w.zones...)
	}
	if len(spread) == 0 {
		spread.Insert("")
	}
	all := sets.List(spread)
	for _, zone := range all {
		pods := make([]int, len(wishes))
		for i, w := range wishes {
			zones := w.zones
			if len(zones) == 0 {
				zones = all
			}
			if at := slices.Index(zones, zone); at >= 0 {
				pods[i] = (w.Waiting() + (at+i)%len(zones)) / len(zones)
			}
		}
		shares = append(shares, share{zone, pods})
	}
	return shares
}

// estimate divides the effort by haste. Where the first zone leaves too little of a limit for the others, it tries with equal parts.
func (e *estimator) estimate(options []*option, haste Effort) estimate {
	best := e.packShares(options, haste, false)
	if best.unplaced > 0 && len(e.limits) > 0 && len(e.shares) > 1 {
		if divided := e.packShares(options, haste, true); divided.unplaced < best.unplaced {
			return divided
		}
	}
	return best
}

func (e *estimator) packShares(options []*option, haste Effort, dividesLimits bool) estimate {
	result := estimate{spent: map[*option]int64{}, typical: map[*option][]pack.Holding{}}
	problem := e.problem(options, e.effort/haste)
	left, placed := slices.Clone(problem.Limits), make([][]int, len(e.shares))
	for at, share := range e.shares {
		e.ask(&problem, share, options)
		copy(problem.Limits, left)
		for row := 0; row < len(e.limits) && dividesLimits; row++ {
			problem.Limits[row] /= int64(len(e.shares) - at)
		}
		patterns := pack.Solve(problem)
		slices.SortStableFunc(patterns, func(a, b pack.Pattern) int { return a.Times - b.Times })
		placed[at] = make([]int, len(e.wishes))
		for _, pattern := range patterns {
			result.add(options[pattern.Bin], pattern)
			for _, h := range pattern.Holds {
				placed[at][h.Item] += h.Count * pattern.Times
			}
			for row, amount := range problem.Bins[pattern.Bin].Uses {
				left[row] -= amount * int64(pattern.Times)
			}
		}
	}
	result.unplaced = e.unplaced(placed)
	return result
}

func (r *estimate) add(o *option, pattern pack.Pattern) {
	cost := o.bin.Cost * int64(pattern.Times)
	r.cost, r.spent[o], r.typical[o] = r.cost+cost, r.spent[o]+cost, pattern.Holds
	r.spotCores += o.spotCores * int64(pattern.Times)
}

// ask gives a problem the pods of one share.
func (e *estimator) ask(problem *pack.Problem, share share, options []*option) {
	for i, w := range e.wishes {
		item := &problem.Items[i]
		item.Count, item.Allowed = share.pods[i], make([]bool, len(options))
		for bin, o := range options {
			item.Allowed[bin] = o.takes[i] && (len(w.zones) == 0 || o.soldIn(share.zone))
		}
	}
}

// unplaced takes the pods placed, by share and wish. A zone that runs short holds back a spread in all the others.
func (e *estimator) unplaced(placed [][]int) (pods int) {
	for i, w := range e.wishes {
		most := w.Waiting()
		for at, share := range e.shares {
			if placed[at][i] < share.pods[i] && w.Class.SpreadsWidely() {
				most = min(most, placed[at][i]+1)
			}
		}
		pods += w.Waiting()
		for at := range e.shares {
			pods -= min(placed[at][i], most)
		}
	}
	return pods
}

// problem has no pods yet.
func (e *estimator) problem(options []*option, effort Effort) pack.Problem {
	problem := pack.Problem{Items: slices.Clone(e.items), Limits: slices.Clone(e.limits), Effort: int(effort)}
	problem.Conflict = func(a, b int) bool { return fit.Conflict(e.wishes[a].Class, e.wishes[b].Class) }
	var pods int64
	for _, w := range e.wishes {
		pods += int64(w.Waiting())
	}
	// Only an option that could run out needs a limit of its own.
	limited := list.Keep(options, func(o *option) bool { return o.most < pods })
	for _, o := range limited {
		problem.Limits = append(problem.Limits, o.most)
	}
	for _, o := range options {
		bin := o.bin
		if row := slices.Index(limited, o); row >= 0 {
			bin.Uses = maps.Clone(bin.Uses)
			bin.Uses[len(e.limits)+row] = 1
		}
		problem.Bins = append(problem.Bins, bin)
	}
	return problem
}

// runnerUp names the type that would hold the pods of a typical node next most cheaply, on one node or several.
func (e *estimator) runnerUp(chosen *option, holds []pack.Holding, all []*option) []events.Reason {
	var best *option
	var least int64
	for _, o := range all {
		if o == chosen || best != nil && o.bin.Cost >= least {
			continue
		}
		if cost, fits := e.costOn(o, holds); fits && (best == nil || cost < least) {
			best, least = o, cost
		}
	}
	if best == nil {
		return nil
	}
	return []events.Reason{reason.Because(reason.RunnerUp,
		"the runner-up is %s at %g an hour; the pods of one new node would cost %g an hour on it",
		best.name(), supply.Hourly(best.bin.Cost), supply.Hourly(least))}
}

// costOn packs some pods greedily on one option, and says whether all fit.
func (e *estimator) costOn(o *option, holds []pack.Holding) (cost int64, fits bool) {
	problem, left := pack.Problem{Bins: []pack.Bin{{Room: o.bin.Room, Cost: o.bin.Cost}}}, 0
	for _, h := range holds {
		item := e.items[h.Item]
		item.Count, item.Allowed = h.Count, []bool{o.takes[h.Item]}
		problem.Items, left = append(problem.Items, item), left+h.Count
	}
	for _, pattern := range pack.Solve(problem) {
		cost += o.bin.Cost * int64(pattern.Times)
		for _, h := range pattern.Holds {
			left -= h.Count * pattern.Times
		}
	}
	return cost, left == 0
}
