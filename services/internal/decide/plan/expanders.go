package plan

import (
	"math/rand/v2"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/pack"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

// estimate is what one offer alone would do for the pods.
type estimate struct {
	*offer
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

// expand returns the round's problem. A chain of expanders that picks a winner,
// as in Cluster Autoscaler, closes the other offers for this round.
func (s *shopping) expand(r *round) pack.Problem {
	chain := s.Settings.Up.Expanders
	if packsFreely(chain) {
		return r.problem(r.offers)
	}
	var options []estimate
	for _, o := range r.offers {
		if e := r.estimate(o); e.pods > 0 {
			options = append(options, e)
		}
	}
	for _, name := range chain {
		if len(options) > 1 {
			options = s.filter(name, options)
		}
	}
	var winners []*offer
	for _, e := range options {
		winners = append(winners, e.offer)
	}
	return r.problem(winners)
}

func (r *round) estimate(o *offer) estimate {
	problem := r.problem([]*offer{o})
	problem.Effort = 0
	e := estimate{offer: o}
	var cpu, memory int64
	for _, pattern := range pack.Solve(problem) {
		e.nodes += int64(pattern.Times)
		for _, h := range pattern.Holds {
			count, requests := int64(h.Count*pattern.Times), r.items[h.Item].lots[0].class.Shape.Requests
			e.pods, cpu, memory = e.pods+count, cpu+count*requests["cpu"], memory+count*(requests["memory"]/mebibyte)
		}
	}
	capacity := o.members[0].template.Capacity
	e.waste = 2e6 - 1e6*cpu/max(e.nodes*capacity["cpu"], 1) - 1e6*memory/max(e.nodes*(capacity["memory"]/mebibyte), 1)
	return e
}

func (s *shopping) filter(expander string, options []estimate) []estimate {
	if expander == settings.Random {
		// The seed and the cluster decide the draw, so the same input gives the same plan.
		pick := rand.New(rand.NewPCG(s.Settings.Up.Seed, uint64(len(s.Pods)+len(s.Nodes)+len(s.bought)))).IntN(len(options))
		return options[pick : pick+1]
	}
	score := map[string]func(estimate) int64{
		settings.MostPods:   func(e estimate) int64 { return -e.pods },
		settings.LeastNodes: func(e estimate) int64 { return e.nodes },
		settings.LeastWaste: func(e estimate) int64 { return e.waste },
		settings.Price:      func(e estimate) int64 { return e.cost * e.nodes / e.pods },
		settings.Priority:   func(e estimate) int64 { return int64(e.members[0].priority) },
	}[expander]
	best := score(options[0])
	for _, e := range options {
		best = min(best, score(e))
	}
	return keep(options, func(e estimate) bool { return score(e) == best })
}
