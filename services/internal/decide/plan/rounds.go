package plan

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// mostRoundsAhead bounds a drain's length, since each round waits for its pods to end.
const mostRoundsAhead = 4

// rounds evict large pods first. The scheduler takes pods as they come, and lets
// small ones break up the only room that a large one could use. Each entry is the
// least weight of one round, and lighter pods go after all of them.
type rounds []int64

// roundsFor gives each round the pods within a quarter of its heaviest. An order
// that the user has set with --drain-priority-config is left as it is.
func (p *planner) roundsFor(old []*candidate) rounds {
	if len(p.Settings.Drain.Tiers) > 0 {
		return nil
	}
	var weights []int64
	for _, c := range old {
		for _, pod := range c.pods {
			weights = append(weights, weightOf(pod))
		}
	}
	slices.Sort(weights)
	var r rounds
	for _, weight := range slices.Backward(weights) {
		if least := weight * 3 / 4; r.of(weight) == len(r) && least > weights[0] && len(r) < mostRoundsAhead {
			r = append(r, least)
		}
	}
	return r
}

// of returns the round in which a pod of this weight goes.
func (r rounds) of(weight int64) int {
	if at := slices.IndexFunc(r, func(least int64) bool { return weight >= least }); at >= 0 {
		return at
	}
	return len(r)
}

// ahead names the pods of every round but the last.
func (r rounds) ahead(pods []*state.Pod) []events.Round {
	if len(r) == 0 {
		return nil
	}
	ahead := make([]events.Round, len(r))
	for _, pod := range pods {
		if round := r.of(weightOf(pod)); round < len(r) {
			ahead[round].Pods = append(ahead[round].Pods, pod.Name)
		}
	}
	return ahead
}
