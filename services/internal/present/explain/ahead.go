package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

func statusOf(all []events.RoomStatus, name string) *events.RoomStatus {
	if at := slices.IndexFunc(all, func(s events.RoomStatus) bool { return s.Name == name }); at >= 0 {
		return &all[at]
	}
	return nil
}

func (a *Answer) buffer(q *plan.Inquiry, buffer *events.CapacityBuffer) {
	a.fact("a chunk is a pod of", strings.Replace(buffer.Source, "/", " ", 1))
	status := statusOf(q.Plan.Buffers, buffer.Name)
	if status == nil {
		a.say("is ignored, since --capacity-buffer-pod-injection-enabled is off")
		return
	}
	if s := buffer.Schedule; s != nil && status.Until != 0 {
		a.fact("schedule", fmt.Sprintf("%s, for %s; it next starts or ends in %s", s.Cron, Span(s.Duration), Span(status.Until.Sub(a.Time))))
	}
	a.room(q, "CapacityBuffer/"+buffer.Name, status)
}

func (a *Answer) request(q *plan.Inquiry, request *events.ProvisioningRequest) {
	for _, set := range request.PodSets {
		a.fact("asks for", reason.Count(set.Count, "pod")+" of "+strings.Replace(set.Template, "/", " ", 1))
	}
	switch status := statusOf(q.Plan.Requests, request.Name); {
	case request.Ended != "":
		a.say("has ended (%s)", request.Ended)
	case status == nil:
		a.say("is left to another autoscaler, by --enable-provisioning-requests or --check-capacity-processor-instance")
	default:
		if status.Until != 0 {
			a.fact("booked for", Span(status.Until.Sub(a.Time))+" more")
		}
		a.room(q, "ProvisioningRequest/"+request.Name, status)
	}
}

func (a *Answer) gang(q *plan.Inquiry, group *events.PodGroup) {
	if group.MinCount > 0 {
		a.fact("starts with", reason.Count(group.MinCount, "pod"))
	}
	a.fact("within one", group.TopologyKey)
	if status := statusOf(q.Plan.Gangs, group.Name); status != nil {
		a.room(q, "PodGroup/"+group.Name, status)
	} else {
		a.say("has no pending pods that must get their nodes together")
	}
}

var roomSummaries = map[events.RoomState]string{
	events.RoomReady: "needs no node", events.RoomComing: "waits for nodes", events.RoomMissing: "lacks room",
	events.RoomInvalid: "is invalid", events.RoomExpired: "has expired", events.RoomFailed: "has failed",
}

func (a *Answer) room(q *plan.Inquiry, object string, s *events.RoomStatus) {
	a.say("%s: %s", roomSummaries[s.State], s.Message)
	a.fact("its room is on", reason.Some(s.Nodes))
	ordered := list.Keep(q.Plan.ScaleUp, func(up events.ScaleUp) bool {
		forGang := func(why events.Reason) bool {
			return why.Code == reason.Gang && slices.Contains(strings.Fields(why.Message), s.Name)
		}
		forObject := func(d events.Demand) bool { return d.Owner == object }
		return slices.ContainsFunc(up.For, forObject) || slices.ContainsFunc(up.Reasons, forGang)
	})
	for _, up := range ordered {
		a.fact("grows", fmt.Sprintf("%s, from %d to %d", up.NodeGroup, up.From, up.To))
	}
	a.blame("Why no more nodes are added", s.Reasons...)
	switch {
	case len(ordered) > 0:
		a.order(q.State)
	case s.State == events.RoomInvalid:
		a.step("Correct it, or create what it names.")
	case s.State == events.RoomFailed || s.State == events.RoomExpired:
		a.step("Make a new request. Kueue does that by itself, as its retryStrategy says.")
	}
}

func (a *Answer) quota(q *plan.Inquiry, quota *events.CapacityQuota) {
	at := slices.IndexFunc(q.Plan.Quotas, func(s events.QuotaStatus) bool { return s.Name == quota.Name })
	switch {
	case at < 0:
		a.say("is ignored, since --capacity-quotas-enabled is off")
		return
	case quota.Fault != "":
		a.say("is invalid, and limits nothing: %s", quota.Fault)
		a.step("Correct it.")
		return
	}
	a.fact("selects", selector.Describe(quota.Selector.Requirements))
	for _, name := range slices.Sorted(maps.Keys(quota.Limits)) {
		a.fact(name, fit.Amount(name, q.Plan.Quotas[at].Used[name])+" of "+fit.Amount(name, quota.Limits[name]))
	}
	stopped := q.StoppedByQuota(quota.Name)
	if a.say("keeps no group from growing"); len(stopped) > 0 {
		a.say("keeps %s from growing", reason.Count(len(stopped), "group"))
	}
	a.blame("What it stops, once the nodes that are ordered have come", stopped...)
}

// statusWith returns that of the request or gang with which a pending pod gets its room, or nil.
func statusWith(q *plan.Inquiry, pod *state.Pod) *events.RoomStatus {
	if q.State.Consumes(pod) {
		return statusOf(q.Plan.Requests, pod.Request)
	}
	return statusOf(q.Plan.Gangs, pod.Group)
}

func (a *Answer) waitsWith(q *plan.Inquiry, pod *state.Pod) {
	kind, status := "gang", statusWith(q, pod)
	if q.State.Consumes(pod) {
		kind = "request"
	}
	a.say("gets its room with %s %s: %s", kind, status.Name, status.Message)
	a.step("Wait. For more: evenkeel explain %s %s", kind, status.Name)
}
