package plan

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/reason"
)

// What a published plan keeps of its long lists, so that it fits in one event.
const (
	explainedOwners = 50 // later owners get one reason
	reasonsPerOwner = 12
	podsPerOwner    = 10
	stayingNodes    = 200
	blockersPerNode = 8
	mostNotices     = 100
	// mostOwners is where a list of owners would outgrow an event; the rest are counted together.
	mostOwners  = 1000
	otherOwners = "(other owners)"
)

func first[T any](list []T, most int) []T { return list[:min(len(list), most)] }

// cut shortens lists of names and reasons. Orders and counts stay whole.
func cut(plan *events.Plan) {
	for i := range plan.Unplaced {
		u := &plan.Unplaced[i]
		u.Pods, u.Reasons = first(u.Pods, podsPerOwner), first(u.Reasons, reasonsPerOwner)
		if i >= explainedOwners {
			u.Pods, u.Reasons = first(u.Pods, 1), first(u.Reasons, 1)
		}
	}
	if len(plan.Unplaced) > mostOwners {
		rest := events.Unplaced{Owner: otherOwners, Pods: []string{}, Reasons: []events.Reason{}}
		for _, u := range plan.Unplaced[mostOwners:] {
			rest.Count += u.Count
		}
		plan.Unplaced = append(plan.Unplaced[:mostOwners], rest)
	}
	plan.Awaiting = cutOwners(plan.Awaiting, mostOwners)
	for i := range plan.ScaleUp {
		plan.ScaleUp[i].For = cutOwners(plan.ScaleUp[i].For, mostOwners/len(plan.ScaleUp))
	}
	// A node that stays because it is busy surprises nobody.
	busy := func(s events.Staying) bool {
		return slices.ContainsFunc(s.Blockers, func(r events.Reason) bool { return r.Code == reason.Busy || r.Code == reason.Unmanaged })
	}
	slices.SortStableFunc(plan.Staying, func(a, b events.Staying) int { return before(busy(b), busy(a)) })
	plan.Staying = first(plan.Staying, stayingNodes)
	for i := range plan.Staying {
		plan.Staying[i].Blockers = first(plan.Staying[i].Blockers, blockersPerNode)
	}
	plan.Warnings, plan.Problems = first(plan.Warnings, mostNotices), first(plan.Problems, mostNotices)
}

func cutOwners(owners []events.Demand, most int) []events.Demand {
	if len(owners) <= most {
		return owners
	}
	rest := events.Demand{Owner: otherOwners}
	for _, o := range owners[most:] {
		rest.Count += o.Count
	}
	return append(owners[:most], rest)
}
