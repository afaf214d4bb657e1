package plan

import (
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

// What a published plan keeps of its long lists, so that it fits in one event.
const (
	explainedOwners = 50 // later owners get one reason
	reasonsPerOwner = 12
	podsPerOwner    = 10
	stayingNodes    = 200
	blockersPerNode = 8
	mostNotices     = 100
	mostDisruptions = 500
	mostStatuses    = 250 // of each kind
	statusBytes     = 400
	messageBytes    = 2000
	// mostOwners is where a list of owners would outgrow an event; the rest are counted together.
	mostOwners  = 1000
	otherOwners = "(other owners)"
)

// cut shortens lists of names and reasons. Orders and counts stay whole.
func cut(plan *events.Plan) {
	for i := range plan.Unplaced {
		u := &plan.Unplaced[i]
		u.Pods, u.Reasons = list.First(u.Pods, podsPerOwner), list.First(u.Reasons, reasonsPerOwner)
		if i >= explainedOwners {
			u.Pods, u.Reasons = list.First(u.Pods, 1), list.First(u.Reasons, 1)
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
	slices.SortStableFunc(plan.Staying, func(a, b events.Staying) int { return list.TrueFirst(busy(b), busy(a)) })
	tooManyBlockers := func(s events.Staying) bool { return len(s.Blockers) > blockersPerNode }
	if len(plan.Staying) > stayingNodes || slices.ContainsFunc(plan.Staying, tooManyBlockers) {
		plan.StayingByCodes = countByCodes(plan.Staying)
	}
	plan.Staying = list.First(plan.Staying, stayingNodes)
	for i := range plan.Staying {
		plan.Staying[i].Blockers = list.First(plan.Staying[i].Blockers, blockersPerNode)
	}
	plan.Disruptions = list.First(plan.Disruptions, mostDisruptions)
	plan.Warnings, plan.Problems = list.First(plan.Warnings, mostNotices), list.First(plan.Problems, mostNotices)
	plan.Buffers, plan.Requests, plan.Gangs = cutRoom(plan.Buffers), cutRoom(plan.Requests), cutRoom(plan.Gangs)
	plan.Quotas = list.First(plan.Quotas, mostStatuses)
	for i := range plan.Quotas {
		shortenTo(&plan.Quotas[i].Fault, statusBytes)
	}
	cutMessages(plan)
}

func cutRoom(all []events.RoomStatus) []events.RoomStatus {
	all = list.First(all, mostStatuses)
	for i := range all {
		all[i].Nodes, all[i].Reasons = nil, nil
		shortenTo(&all[i].Message, statusBytes)
	}
	return all
}

func shortenTo(message *string, bytes int) {
	if len(*message) > bytes {
		*message = strings.ToValidUTF8((*message)[:bytes], "") + "…"
	}
}

func countByCodes(staying []events.Staying) []events.StayingAlike {
	var counts []events.StayingAlike
	for _, node := range staying {
		codes := node.Codes()
		at, known := slices.BinarySearchFunc(counts, codes, func(a events.StayingAlike, b []string) int {
			return slices.Compare(a.Codes, b)
		})
		if !known {
			counts = slices.Insert(counts, at, events.StayingAlike{Codes: codes})
		}
		counts[at].Count++
	}
	return counts
}

// cutMessages shortens what quotes a user's object, which can be of any length.
func cutMessages(plan *events.Plan) {
	lists := [][]events.Reason{plan.Warnings}
	for _, u := range plan.Unplaced {
		lists = append(lists, u.Reasons)
	}
	for _, s := range plan.Staying {
		lists = append(lists, s.Blockers)
	}
	for _, up := range plan.ScaleUp {
		lists = append(lists, up.Reasons)
	}
	for _, reasons := range lists {
		for i := range reasons {
			shortenTo(&reasons[i].Message, messageBytes)
		}
	}
	for i := range plan.Problems {
		shortenTo(&plan.Problems[i].Message, messageBytes)
	}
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
