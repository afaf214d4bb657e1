package provision

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/pack"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

const mebibyte = 1 << 20

// estimate is what one kind of node alone would do for the pods.
type estimate struct {
	*nodeKind
	// items are the indexes of those that the kind may take.
	items       []int
	pods, nodes int64
	// waste is the unused share of CPU plus that of memory, in millionths.
	waste int64
	// draw is its place for the random expander. No two have the same.
	draw int64
}

// expanderChain is the value of --expander.
type expanderChain []string

func (chain expanderChain) withinTier() expanderChain {
	if chain[0] == settings.Priority {
		return chain[1:]
	}
	return chain
}

// packsFreely says whether the expanders leave the choice of groups to the packer.
func (chain expanderChain) packsFreely() bool {
	return !slices.ContainsFunc(chain.withinTier(), func(name string) bool { return name != settings.LeastWaste && name != settings.Price })
}

// ignoresPods says that the order of two kinds does not depend on which pods are left.
func (chain expanderChain) ignoresPods() bool {
	return slices.Index(chain.withinTier(), settings.Random) == 0
}

var expanderScores = map[string]func(estimate) int64{
	settings.MostPods:   func(e estimate) int64 { return -e.pods },
	settings.LeastNodes: func(e estimate) int64 { return e.nodes },
	settings.LeastWaste: func(e estimate) int64 { return e.waste },
	settings.Price:      func(e estimate) int64 { return e.cost * e.nodes / e.pods },
	settings.Priority:   func(e estimate) int64 { return int64(e.members[0].Priority) },
	settings.Random:     func(e estimate) int64 { return e.draw },
}

// compare puts the better first. Each expander decides the ties of those before it.
func (chain expanderChain) compare(a, b estimate) int {
	for _, name := range chain {
		if score := expanderScores[name]; score(a) != score(b) {
			return cmp.Compare(score(a), score(b))
		}
	}
	return 0
}

// chosenKinds returns all kinds, unless the chain of expanders picks winners, as in Cluster Autoscaler.
func (p *packing) chosenKinds() (chosen []*nodeKind) {
	chain := expanderChain(p.State.Settings.Up.Expanders)
	if chain.packsFreely() {
		return p.kinds
	}
	ranked := p.estimates()
	slices.SortStableFunc(ranked, chain.compare)
	for _, e := range chain.winners(chain.withinLimits(ranked), chain.contests(ranked, len(p.items))) {
		chosen = append(chosen, e.nodeKind)
	}
	return chosen
}

// contests numbers the items. Those of different numbers can be bought for at once, with the result of buying for them in turn.
// A kind that loses some pods can rise in the order for the others, so all that it may take are in one contest.
func (chain expanderChain) contests(estimates []estimate, items int) []int {
	contestOf := make([]int, items)
	for item := range contestOf {
		contestOf[item] = item
	}
	if chain.ignoresPods() {
		return contestOf
	}
	for _, e := range estimates {
		joined, into := map[int]bool{}, contestOf[e.items[0]]
		for _, item := range e.items {
			joined[contestOf[item]] = true
		}
		if len(joined) == 1 {
			continue
		}
		for item, contest := range contestOf {
			if joined[contest] {
				contestOf[item] = into
			}
		}
	}
	return contestOf
}

// withinLimits returns the best estimates, and as many more as the cluster's limits could all allow.
func (chain expanderChain) withinLimits(ranked []estimate) []estimate {
	drawn := map[*supply.Limit]int64{}
	for _, e := range ranked {
		for _, d := range e.members[0].SharedDraws() {
			if drawn[d.Limit] += d.Amount * e.nodes; drawn[d.Limit] > d.Left {
				return list.Keep(ranked, func(other estimate) bool { return chain.compare(other, e) < 0 || chain.compare(other, ranked[0]) == 0 })
			}
		}
	}
	return ranked
}

// winners returns the estimates that no other beats in any of their contests.
func (chain expanderChain) winners(ranked []estimate, contestOf []int) []estimate {
	best := map[int]estimate{}
	for _, e := range slices.Backward(ranked) {
		for _, item := range e.items {
			best[contestOf[item]] = e
		}
	}
	return list.Keep(ranked, func(e estimate) bool {
		return !slices.ContainsFunc(e.items, func(item int) bool { return chain.compare(best[contestOf[item]], e) < 0 })
	})
}

// estimates leaves out the kinds that would take no pod.
func (p *packing) estimates() (all []estimate) {
	allowed := make([][]int, len(p.kinds))
	for i, it := range p.items {
		for kind, allows := range it.allowed {
			if allows {
				allowed[kind] = append(allowed[kind], i)
			}
		}
	}
	for i, kind := range p.kinds {
		if e := p.estimate(kind, allowed[i]); e.pods > 0 {
			all = append(all, e)
		}
	}
	// The seed and the cluster decide the draw, so the same input gives the same plan.
	random := rand.New(rand.NewPCG(p.State.Settings.Up.Seed, uint64(len(p.State.Pods)+len(p.State.Nodes)+len(p.bought))))
	for i, draw := range random.Perm(len(all)) {
		all[i].draw = int64(draw)
	}
	return all
}

func (p *packing) estimate(kind *nodeKind, items []int) estimate {
	alone := &packing{buyer: p.buyer, kinds: []*nodeKind{kind}}
	for _, i := range items {
		alone.items = append(alone.items, &item{batches: p.items[i].batches, allowed: []bool{true}, perNode: p.items[i].perNode})
	}
	problem := alone.problem(alone.kinds)
	problem.Effort = 0
	e := estimate{nodeKind: kind, items: items}
	var cpu, memory int64
	for _, pattern := range pack.Solve(problem) {
		e.nodes += int64(pattern.Times)
		for _, h := range pattern.Holds {
			count, requests := int64(h.Count*pattern.Times), alone.items[h.Item].class().Shape.Requests
			e.pods, cpu, memory = e.pods+count, cpu+count*requests["cpu"], memory+count*(requests["memory"]/mebibyte)
		}
	}
	capacity := kind.members[0].Template.Capacity
	e.waste = 2e6 - 1e6*cpu/max(e.nodes*capacity["cpu"], 1) - 1e6*memory/max(e.nodes*(capacity["memory"]/mebibyte), 1)
	return e
}
