package simulate

import (
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// drainPoll is how often a drain that waits looks again.
	drainPoll = 250 * time.Millisecond
	// lastCall is the pause after a round of evictions, in which the planner can release the node.
	lastCall = 2 * time.Second
)

// drains empties nodes. Unlike the real actuator it does not check again which pods are protected,
// so that a test sees whatever the planner lets through.
type drains struct {
	t           *Timeline
	cloud       *Cloud
	workloads   *Workloads
	running     []*drain
	mayNotSurge bool
}

type drain struct {
	events.ScaleDown
	plan        string
	wasCordoned bool
	// round counts the rounds of evictions that have ended.
	round int
	// hasTurn says that it counts against --max-drain-parallelism.
	hasTurn, reported bool
	superseded        []superseded
	// failure has the pod and the code of its outcome, if that has them.
	failure events.Outcome
}

func (d *drain) notice() bool { return cause.Of(d.Reasons).Rules().Notice }
func (d *drain) spot() bool   { return cause.Of(d.Reasons) == cause.SpotInterruption }

// surgeOf returns nil if a pod is evicted without waiting for its successor.
func (d *drain) surgeOf(pod *state.Pod, now events.Time) *events.Surge {
	at := slices.IndexFunc(d.Surge, func(s events.Surge) bool { return s.Pod == pod.Name })
	if at < 0 || d.spot() && now.Add(lastGrace) > d.Deadline {
		return nil
	}
	return &d.Surge[at]
}

func (all *drains) start(plan string, order events.ScaleDown) {
	d := &drain{ScaleDown: order, plan: plan}
	all.t.editNode(d.Node, func(node *events.Node) {
		d.wasCordoned = node.Cordoned
		node.Cordoned = node.Cordoned || all.t.Settings.Drain.Cordon
		node.Taints = append(node.Taints, events.Taint{Key: fit.DrainTaint, Effect: "NoSchedule"})
	})
	all.running = append(all.running, d)
	all.after(d, all.t.Settings.Drain.AfterTaint, all.beginRound)
}

// after takes a drain's next step, unless it has ended by then.
func (all *drains) after(d *drain, delay time.Duration, step func(*drain)) {
	all.t.After(delay, func() {
		if slices.Contains(all.running, d) {
			step(d)
		}
	})
}

// beginRound waits for the disruption's other drains to end the round before, and for a turn.
func (all *drains) beginRound(d *drain) {
	turns, behind := 0, false
	for _, other := range all.running {
		behind = behind || other.plan == d.plan && other.Disruption == d.Disruption && other.round < d.round
		if other.hasTurn {
			turns++
		}
	}
	pods := all.podsOfRound(d)
	needsTurn := !d.notice() && slices.ContainsFunc(pods, func(pod *state.Pod) bool { return d.surgeOf(pod, all.t.Now) == nil })
	switch {
	case behind || needsTurn && turns >= all.t.Settings.Drain.Parallelism:
		all.after(d, drainPoll, all.beginRound)
	case len(pods) == 0 && d.round < len(d.Ahead):
		all.endRound(d)
	default:
		if !d.reported {
			all.report(d, events.Evicting, reason.Count(len(d.Evictions), "pod")+" to move")
		}
		d.hasTurn, d.reported = needsTurn, true
		all.evict(d, all.t.Now.Add(all.t.Settings.Drain.EvictionTime))
	}
}

// podsOfRound returns the pods that the round has yet to evict, or waits for.
func (all *drains) podsOfRound(d *drain) []*state.Pod {
	judge := evict.NewJudge(all.t.Cluster, all.t.Now)
	return slices.DeleteFunc(sortedPodsOn(all.t.Cluster, d.Node), func(pod *state.Pod) bool {
		later := d.round < len(d.Ahead) && !slices.Contains(d.Ahead[d.round].Pods, pod.Name)
		return later || d.spot() && isProtected(pod) || !judge.Moves(pod) && (pod.GoneBy == 0 || judge.Stuck(pod))
	})
}

func isProtected(pod *state.Pod) bool { return pod.DoNotDisrupt || pod.SafeToEvict == "false" }

// evict asks again and again, until the round's pods are gone or a budget has refused for too long.
func (all *drains) evict(d *drain, giveUp events.Time) {
	pods := all.podsOfRound(d)
	for _, pod := range pods {
		switch surge := d.surgeOf(pod, all.t.Now); {
		case pod.GoneBy != 0:
		case !slices.Contains(d.Evictions, pod.Name) && !d.spot():
			all.undo(d, events.Refused, "pod "+pod.Name+" is on the node, and the plan has no room for it")
			return
		case surge != nil && all.mayNotSurge && surge.Required:
			d.failure = events.Outcome{Pod: pod.Name, Code: reason.SurgeForbidden}
			all.undo(d, events.Failed, "pod "+pod.Name+" cannot have its successor started")
			return
		case surge != nil && !all.mayNotSurge:
			giveUp = all.t.Now.Add(all.t.Settings.Drain.EvictionTime)
			if late := all.surge(d, pod, *surge); late {
				d.failure = events.Outcome{Pod: pod.Name, Code: reason.NoSuccessor}
				all.undo(d, events.Failed, "pod "+pod.Name+" has no successor")
				return
			}
		case all.t.Now > giveUp && !d.notice():
			all.undo(d, events.Failed, "pod "+pod.Name+" could not be evicted within --max-pod-eviction-time")
			return
		default:
			if evicted := all.workloads.evict(pod); evicted {
				giveUp = all.t.Now.Add(all.t.Settings.Drain.EvictionTime)
			}
		}
	}
	switch {
	case len(pods) > 0:
		all.after(d, drainPoll, func(d *drain) { all.evict(d, giveUp) })
	case d.hasTurn:
		d.hasTurn = false
		all.after(d, lastCall, all.endRound)
	default:
		all.endRound(d)
	}
}

func (all *drains) endRound(d *drain) {
	if d.round++; d.round <= len(d.Ahead) {
		all.beginRound(d)
		return
	}
	if all.t.Machines[d.Machine] != nil && d.notice() {
		// It stays closed for as long as its machine must not be deleted.
		if g := all.t.NodeGroups[d.NodeGroup]; g.Target <= g.Min || slices.ContainsFunc(all.t.PodsOn(d.Node), isProtected) {
			all.after(d, time.Second, all.endRound)
			return
		}
	}
	all.cloud.DeleteMachine(d.Machine)
	all.end(d, events.Applied, "deleted machine "+d.Machine)
}

func (all *drains) release(order events.Release) {
	if at := slices.IndexFunc(all.running, func(d *drain) bool { return d.Order == order.Order }); at >= 0 {
		all.undo(all.running[at], events.Released, order.Reason.Message)
	}
}

func (all *drains) undo(d *drain, result events.Result, message string) {
	for _, s := range d.superseded {
		all.workloads.giveBack(s)
	}
	all.t.editNode(d.Node, func(node *events.Node) {
		node.Cordoned = d.wasCordoned
		untaint(node, fit.DrainTaint)
	})
	all.end(d, result, message)
}

func (all *drains) end(d *drain, result events.Result, message string) {
	all.running = slices.DeleteFunc(all.running, func(other *drain) bool { return other == d })
	all.report(d, result, message)
}

func (all *drains) report(d *drain, result events.Result, message string) {
	all.t.Publish(&events.Outcome{
		Plan: d.plan, Order: d.Order, NodeGroup: d.NodeGroup, Node: d.Node, Result: result, Message: message,
		Pod: d.failure.Pod, Code: d.failure.Code,
	})
}
