package status

import (
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// ahead is a buffer, a request, a gang or a quota, as the last plan found it.
type ahead struct {
	Kind, Name, Message string
	ending
}

var roomEndings = map[events.RoomState]ending{
	events.RoomReady: {"has room", "good"}, events.RoomComing: {"nodes coming", "info"}, events.RoomMissing: {"lacks room", "bad"},
	events.RoomInvalid: {"invalid", "bad"}, events.RoomExpired: {"expired", ""}, events.RoomFailed: {"failed", "bad"},
}

// aheadOf puts those in trouble first.
func aheadOf(s *state.State, plan *events.Plan) (all []ahead) {
	add := func(kind string, statuses []events.RoomStatus) {
		for _, status := range statuses {
			all = append(all, ahead{kind, status.Name, status.Message, roomEndings[status.State]})
		}
	}
	add("buffer", plan.Buffers)
	add("request", plan.Requests)
	add("gang", plan.Gangs)
	for _, status := range plan.Quotas {
		if quota := s.CapacityQuotas[status.Name]; quota != nil {
			all = append(all, describeQuota(quota, status))
		}
	}
	slices.SortStableFunc(all, func(a, b ahead) int { return list.TrueFirst(a.Tone == "bad", b.Tone == "bad") })
	return all
}

func describeQuota(quota *events.CapacityQuota, status events.QuotaStatus) ahead {
	if status.Fault != "" {
		return ahead{"quota", quota.Name, status.Fault, roomEndings[events.RoomInvalid]}
	}
	var uses []string
	var end ending
	for _, name := range slices.Sorted(maps.Keys(quota.Limits)) {
		uses = append(uses, fit.Amount(name, status.Used[name])+" of "+fit.Amount(name, quota.Limits[name])+" "+name)
		if status.Used[name] >= quota.Limits[name] {
			end = ending{"used up", "warn"}
		}
	}
	return ahead{"quota", quota.Name, strings.Join(uses, ", "), end}
}
