package provision

import (
	"math/rand/v2"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/pack"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

const mebibyte = 1 << 20

// estimate is what one kind of node alone would do for the pods.
type estimate struct {
	*nodeKind
	pods, nodes int64
	// waste is the unused share of CPU plus that of memory, in millionths.
	waste int64
}

// packsFreely says whether the expanders leave the choice of groups to the packer.
func packsFreely(chain []string) bool {
	if chain[0] == settings.Priority {
		chain = chain[1:]
	}
	return !slices.ContainsFunc(chain, func(name string) bool { return name != settings.LeastWaste && name != settings.Price })
}

// chosenKinds returns all kinds, unless the chain of expanders picks a winner, as in Cluster Autoscaler.
func (p *packing) chosenKinds() (chosen []*nodeKind) {
	chain := p.State.Settings.Up.Expanders
	if packsFreely(chain) {
		return p.kinds
	}
	var options []estimate
	for _, kind := range p.kinds {
		if e := p.estimate(kind); e.pods > 0 {
			options = append(options, e)
		}
	}
	for _, name := range chain {
		if len(options) > 1 {
			options = p.filter(name, options)
		}
	}
	for _, e := range options {
		chosen = append(chosen, e.nodeKind)
	}
	return chosen
}

func (p *packing) estimate(kind *nodeKind) estimate {
	problem := p.problem([]*nodeKind{kind})
	problem.Effort = 0
	e := estimate{nodeKind: kind}
	var cpu, memory int64
	for _, pattern := range pack.Solve(problem) {
		e.nodes += int64(pattern.Times)
		for _, h := range pattern.Holds {
			count, requests := int64(h.Count*pattern.Times), p.items[h.Item].class().Shape.Requests
			e.pods, cpu, memory = e.pods+count, cpu+count*requests["cpu"], memory+count*(requests["memory"]/mebibyte)
		}
	}
	capacity := kind.members[0].Template.Capacity
	e.waste = 2e6 - 1e6*cpu/max(e.nodes*capacity["cpu"], 1) - 1e6*memory/max(e.nodes*(capacity["memory"]/mebibyte), 1)
	return e
}

func (p *packing) filter(expander string, options []estimate) []estimate {
	if expander == settings.Random {
		// The seed and the cluster decide the draw, so the same input gives the same plan.
		random := rand.New(rand.NewPCG(p.State.Settings.Up.Seed, uint64(len(p.State.Pods)+len(p.State.Nodes)+len(p.bought))))
		pick := random.IntN(len(options))
		return options[pick : pick+1]
	}
	score := map[string]func(estimate) int64{
		settings.MostPods:   func(e estimate) int64 { return -e.pods },
		settings.LeastNodes: func(e estimate) int64 { return e.nodes },
		settings.LeastWaste: func(e estimate) int64 { return e.waste },
		settings.Price:      func(e estimate) int64 { return e.cost * e.nodes / e.pods },
		settings.Priority:   func(e estimate) int64 { return int64(e.members[0].Priority) },
	}[expander]
	best := score(options[0])
	for _, e := range options {
		best = min(best, score(e))
	}
	return list.Keep(options, func(e estimate) bool { return score(e) == best })
}
