package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

func (a *Answer) pod(q *plan.Inquiry, pod *state.Pod) {
	a.fact("owner", pod.Owner)
	a.fact("requests", Amounts(pod.Spec.Requests))
	if pod.Node == "" && pod.Created != 0 {
		a.fact("pending for", a.ago(pod.Created))
	}
	a.fact("the scheduler says", pod.Refusal)
	switch {
	case pod.Node != "":
		a.boundPod(q, pod)
	case pod.GoneBy != 0:
		a.say("is being deleted, and needs no node")
	case pod.Gated:
		a.say("has scheduling gates, so neither the scheduler nor evenkeel looks at it")
		a.step("Find the controller that owns its spec.schedulingGates, such as a job queue: it lifts them.")
	case pod.Daemon:
		a.say("belongs to a DaemonSet, so it waits for its own node, and a new one would not help")
		a.step("Make room on that node, or give the DaemonSet a priority that lets it preempt.")
	default:
		a.pendingPod(q, pod)
	}
}

func (a *Answer) boundPod(q *plan.Inquiry, pod *state.Pod) {
	holds := q.Holds(pod)
	if len(holds) == 0 {
		a.say("is on node %s, and may be evicted when that node is removed", pod.Node)
	} else {
		a.say("is on node %s, and keeps it from being removed", pod.Node)
	}
	a.fact("if it is evicted", ifEvicted(q.Surge(pod)))
	a.blame("Why it cannot be evicted", holds...)
	a.step("For all that keeps the node: evenkeel explain node %s", pod.Node)
}

func ifEvicted(s evict.Surge) string {
	switch {
	case s.Deployment == nil || s.Required && !s.Possible():
		return ""
	case s.Deployment.Spare > 0 && !s.Required:
		return fmt.Sprintf("Deployment %s can spare %s", s.Deployment.Name, reason.Count(s.Deployment.Spare, "pod"))
	case s.Possible():
		return "its successor starts first"
	}
	return fmt.Sprintf("Deployment %s is one pod short until its successor is ready: %s", s.Deployment.Name, s.Obstacle)
}

func (a *Answer) pendingPod(q *plan.Inquiry, pod *state.Pod) {
	place, reasons := q.Pending(pod)
	if pod.Steered {
		a.fact("steered to", pod.NominatedNode+", where a plan keeps room for it")
	}
	switch {
	case place != nil:
		a.placedPod(q, place)
	case len(reasons) > 0 && reasons[0].NodeGroup != "":
		a.say("is pending, and no node group can help it")
		a.blame("Why not, for each group, the closest match first", reasons...)
	case len(reasons) > 0:
		a.say("is pending, and no node is bought for it")
		a.blame("Why not", reasons...)
	case statusWith(q, pod) != nil:
		a.waitsWith(q, pod)
	case pod.NominatedNode != "":
		a.say("waits for node %s, where the scheduler is making room for it", pod.NominatedNode)
		a.step("Wait for the preempted pods there to end.")
	default:
		a.say("has not been tried by its scheduler yet, and only pods that it refuses get a node")
		a.step("If this lasts, check that its scheduler runs. --bypassed-scheduler-names makes evenkeel plan without waiting for one.")
	}
	// The planner's warnings about a workload begin with its name.
	a.blame("Warnings", slices.DeleteFunc(slices.Clone(q.Plan.Warnings), func(w events.Reason) bool {
		return !strings.HasPrefix(w.Message, pod.Owner+" ") && !strings.HasPrefix(w.Message, "Pod/"+pod.Name+" ")
	})...)
}

func (a *Answer) placedPod(q *plan.Inquiry, place *plan.Place) {
	switch {
	case place.Ready:
		a.say("fits node %s, which is ready, so it needs no new one", place.Node)
		a.step("Wait for the scheduler to try it again. If it is still refused after 30s, ask again: evenkeel then says %s.", reason.Disagreement)
	case place.Unordered:
		a.say("is pending, and gets a new node in %s", place.NodeGroup)
		a.scaleUp(q.Plan, place.NodeGroup)
		a.order(q.State)
	case place.Node != "":
		a.say("waits for node %s, which registered %s ago and is starting", place.Node, a.ago(place.Since))
		a.step("Wait. If the node is not ready in %s (--max-node-startup-time), another is ordered.", Span(place.Deadline.Sub(a.Time)))
	case place.Since != 0:
		a.say("waits for a node of %s, which was ordered %s ago", place.NodeGroup, a.ago(place.Since))
		a.step("Wait. If the node has not registered in %s (--max-node-provision-time), the group is backed off and another is tried.",
			Span(place.Deadline.Sub(a.Time)))
	default:
		a.say("waits for a node of %s, which has been ordered", place.NodeGroup)
		a.step("Wait. If no machine appears, look at the group's status and events.")
	}
}

// scaleUp tells why the plan grows a group, if it does.
func (a *Answer) scaleUp(p *events.Plan, id string) {
	for _, creation := range p.CreateGroups {
		if creation.NodeGroup == id {
			a.tell("Why the group is created", creation.Reasons...)
		}
	}
	for _, up := range p.ScaleUp {
		if up.NodeGroup == id {
			own := slices.DeleteFunc(slices.Clone(up.Reasons), func(r events.Reason) bool { return r.NodeGroup != "" })
			others := slices.DeleteFunc(slices.Clone(up.Reasons), func(r events.Reason) bool { return r.NodeGroup == "" })
			a.tell("Why the group grows", own...)
			a.tell("Why other groups do not", others...)
		}
	}
}

// Amounts writes resources in the order of their names.
func Amounts(resources events.Resources) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		all = append(all, fit.Amount(name, resources[name])+" "+name)
	}
	return strings.Join(all, ", ")
}
