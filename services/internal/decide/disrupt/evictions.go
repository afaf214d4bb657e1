package disrupt

import (
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// evictions counts those that a plan has charged to each disruption budget or Job.
type evictions map[*evict.Allowance]int

func evictionsOf(judge *evict.Judge, pods []*state.Pod) evictions {
	counts := evictions{}
	for _, pod := range pods {
		for _, allowance := range judge.Allowances(pod) {
			counts[allowance]++
		}
	}
	return counts
}

func (e evictions) add(more evictions) {
	for allowance, count := range more {
		e[allowance] += count
	}
}

// tooManyAtOnce says whether some allowance is for fewer evictions than these.
func (e evictions) tooManyAtOnce() bool {
	for allowance, count := range e {
		if count > allowance.Evictions {
			return true
		}
	}
	return false
}

// blockers names the allowances that have nothing left for a node's pods. One
// eviction of a budget is enough for the pods of one node, which then leave one after another.
func (e evictions) blockers(wanted evictions) (all []events.Reason) {
	for a, count := range wanted {
		switch {
		case a.Job && e[a]+count > a.Evictions:
			all = append(all, reason.Because(reason.JobWouldFail, "the backoffLimit of %s allows %s, and %d of its pods would be evicted",
				a.Name, reason.Count(a.Evictions, "more failure"), e[a]+count))
		case a.Evictions == 0:
			all = append(all, reason.Because(reason.Budget, "disruption budget %s allows no eviction now", a.Name))
		case e[a] > 0 && e[a]+count > a.Evictions:
			all = append(all, reason.Because(reason.Budget,
				"disruption budget %s allows %s, and other drains come first", a.Name, reason.Count(a.Evictions, "eviction")))
		}
	}
	slices.SortFunc(all, func(a, b events.Reason) int { return strings.Compare(a.Message, b.Message) })
	return all
}

// spentForGood names the budgets that a node's pods without a controller would use up before its last pod has gone.
func spentForGood(judge *evict.Judge, pods []*state.Pod) (all []events.Reason) {
	bare := list.Keep(pods, func(pod *state.Pod) bool { return pod.Owner == "" && judge.Moves(pod) })
	if len(bare) == 0 {
		return nil
	}
	wanted := evictionsOf(judge, list.Keep(pods, judge.Moves))
	for a, lost := range evictionsOf(judge, bare) {
		if a.Evictions > 0 && lost >= a.Evictions && wanted[a] > a.Evictions {
			all = append(all, reason.Because(reason.Budget,
				"disruption budget %s allows %s, which pods without a controller would use up for good",
				a.Name, reason.Count(a.Evictions, "eviction")))
		}
	}
	slices.SortFunc(all, func(a, b events.Reason) int { return strings.Compare(a.Message, b.Message) })
	return all
}

// mostRoundsAhead bounds a drain's length, since each round waits for its pods to end.
const mostRoundsAhead = 4

// evictionRounds evict large pods first. The scheduler takes pods as they come, and lets
// small ones break up the only room that a large one could use. Each entry is the
// least weight of one round, and lighter pods go after all of them.
type evictionRounds []int64

// roundsFor gives each round the pods within a quarter of its heaviest. An order
// that the user has set with --drain-priority-config is left as it is.
func roundsFor(old []*candidate, flags settings.Drain) (rounds evictionRounds) {
	if len(flags.Tiers) > 0 {
		return nil
	}
	var weights []int64
	for _, c := range old {
		for _, pod := range c.pods {
			weights = append(weights, demand.WeightOf(pod))
		}
	}
	slices.Sort(weights)
	for _, weight := range slices.Backward(weights) {
		if least := weight * 3 / 4; rounds.of(weight) == len(rounds) && least > weights[0] && len(rounds) < mostRoundsAhead {
			rounds = append(rounds, least)
		}
	}
	return rounds
}

// of returns the round in which a pod of this weight goes.
func (r evictionRounds) of(weight int64) int {
	if at := slices.IndexFunc(r, func(least int64) bool { return weight >= least }); at >= 0 {
		return at
	}
	return len(r)
}

// ahead names the pods of every round but the last.
func (r evictionRounds) ahead(pods []*state.Pod) []events.Round {
	if len(r) == 0 {
		return nil
	}
	ahead := make([]events.Round, len(r))
	for _, pod := range pods {
		if round := r.of(demand.WeightOf(pod)); round < len(r) {
			ahead[round].Pods = append(ahead[round].Pods, pod.Name)
		}
	}
	return ahead
}
