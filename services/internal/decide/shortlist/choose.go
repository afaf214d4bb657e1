package shortlist

import (
	"cmp"
	"fmt"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// What a new machine type must save to be worth its groups: a share of the purchase, in ten-thousandths,
// and for each group an hourly amount in millionths, which doubles by the time that ten have been created.
const (
	leastShare  = 20
	leastAmount = 50_000
)

// choose returns the candidates that save enough, or take pods that nothing else does, the most used first.
// It also returns the millicores that one spot type may have.
func (k *catalogue) choose(wishes []*wish, effort Effort) (chosen []*candidate, spotCores int64) {
	e := newEstimator(k.Cluster, wishes, effort)
	existing, candidates := optionsOf(k.Cluster, wishes)
	contenders := withoutDominated(candidates)
	begun := list.Keep(contenders, func(o *option) bool { return o.candidate.begun })

	spotCores = e.limitSpot(slices.Concat(existing, contenders))
	all := e.estimate(slices.Concat(existing, contenders), 1)
	used := list.Keep(contenders, func(o *option) bool { return all.spent[o] > 0 && !o.candidate.begun })
	slices.SortStableFunc(used, func(a, b *option) int { return cmp.Compare(all.spent[b], all.spent[a]) })
	s := &selection{
		estimator: e, free: slices.Concat(existing, begun), without: map[*option]estimate{},
		lowestCost: all.cost, created: k.created,
	}
	s.addWhileWorthIt(used, k.left)
	s.dropWhatOthersReplace()
	for _, o := range slices.Concat(s.kept, begun) {
		if s.best.spent[o] > 0 {
			o.candidate.reasons = append([]events.Reason{s.whyCreated(o)}, e.runnerUp(o, s.best.typical[o], candidates)...)
			chosen = append(chosen, o.candidate)
		}
	}
	return chosen, spotCores
}

// selection is the search for a few types that do nearly as well as all.
type selection struct {
	*estimator
	// free are the options that need no new type, and kept the new ones so far.
	free, kept []*option
	// lowestCost is with every type, and created counts the groups that evenkeel has made.
	lowestCost int64
	created    int
	best       estimate
	// without has the outcome if a kept option is left out.
	without map[*option]estimate
}

// trialHaste divides the effort for each of the many sets that a selection tries.
const trialHaste = 5

func (s *selection) worthIt(o *option, with, without estimate) bool {
	others := s.created
	for _, kept := range s.kept {
		if kept != o {
			others += len(kept.candidate.zones)
		}
	}
	least := max(s.lowestCost*leastShare/10_000, leastAmount*int64(len(o.candidate.zones)*(100+others*others))/100)
	return with.unplaced < without.unplaced || with.unplaced == without.unplaced && with.cost+least <= without.cost
}

func (s *selection) addWhileWorthIt(options []*option, groupsLeft int) {
	s.best = s.estimate(s.free, trialHaste)
	for _, o := range options {
		if len(o.candidate.zones) > groupsLeft && len(s.kept) > 0 {
			return
		}
		if with := s.estimate(slices.Concat(s.free, s.kept, []*option{o}), trialHaste); s.worthIt(o, with, s.best) {
			s.without[o], s.best, s.kept, groupsLeft = s.best, with, append(s.kept, o), groupsLeft-len(o.candidate.zones)
		}
	}
}

// dropWhatOthersReplace tries the dearest nodes first: smaller ones are of use again after a load has changed.
func (s *selection) dropWhatOthersReplace() {
	dearestFirst := func(a, b *option) int { return cmp.Compare(b.bin.Cost, a.bin.Cost) }
	for _, o := range slices.SortedStableFunc(slices.Values(s.kept), dearestFirst) {
		if len(s.kept) == 1 {
			return
		}
		others := list.Keep(s.kept, func(other *option) bool { return other != o })
		if s.without[o] = s.estimate(slices.Concat(s.free, others), trialHaste); !s.worthIt(o, s.best, s.without[o]) {
			s.best, s.kept = s.without[o], others
		}
	}
}

func (s *selection) whyCreated(o *option) events.Reason {
	what, without := fmt.Sprintf("%s costs %g an hour", o.name(), supply.Hourly(o.bin.Cost)), s.without[o]
	switch {
	case o.candidate.begun:
		return reason.Because(reason.NewGroup, "%s, and already has a group in another zone", what)
	case without.unplaced > s.best.unplaced:
		return reason.Because(reason.NewGroup, "%s; without it, the most preferred tier has no room for %s",
			what, reason.Count(without.unplaced-s.best.unplaced, "pod"))
	}
	return reason.Because(reason.NewGroup, "%s; the pods cost about %.2f an hour with it, and %.2f without",
		what, supply.Hourly(s.best.cost), supply.Hourly(without.cost))
}
