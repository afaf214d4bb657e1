package united

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/replicas"
)

const schedulable = "Schedulable"

// Verdict is the planner's word on one owner's pending pods.
type Verdict struct {
	// Awaiting counts the pods whose nodes are on their way, or only delayed.
	Awaiting int
	// Refusal says why the other pods get no node. It is empty if there are none.
	Refusal string
}

// Forecast is what the planner last said. Its zero value stands for no planner.
type Forecast struct {
	Owners map[string]Verdict
	At     time.Time
	// Expires ends the wait for promised nodes, in case the planner has died since.
	Expires time.Time
}

// ForecastOf reads a plan, which may be nil. Nodes take provisionTime at most to arrive.
func ForecastOf(plan *events.Plan, provisionTime time.Duration) Forecast {
	if plan == nil {
		return Forecast{}
	}
	f := Forecast{Owners: map[string]Verdict{}, At: plan.Time.Std(), Expires: plan.Time.Std().Add(provisionTime)}
	for _, demand := range plan.Awaiting {
		f.Owners[demand.Owner] = Verdict{Awaiting: f.Owners[demand.Owner].Awaiting + demand.Count}
	}
	for _, u := range plan.Unplaced {
		v := f.Owners[u.Owner]
		if slices.ContainsFunc(u.Reasons, func(r events.Reason) bool { return r.Code == reason.TooYoung || r.Code == reason.Terminating }) {
			v.Awaiting += u.Count
		} else {
			v.Refusal = "the planner finds no node" + likeliest(u.Reasons)
		}
		f.Owners[u.Owner] = v
	}
	return f
}

// likeliest prefers a group that the pods are meant for to one that they do not match.
func likeliest(reasons []events.Reason) string {
	if len(reasons) == 0 {
		return ""
	}
	r := reasons[max(0, slices.IndexFunc(reasons, func(r events.Reason) bool {
		return r.Code != reason.NodeSelector && r.Code != reason.Taint
	}))]
	if r.NodeGroup == "" {
		return " (" + r.Message + ")"
	}
	return " (" + r.NodeGroup + ": " + r.Message + ")"
}

// findStuck returns the subset's pods that will not get a node, and why.
func (d *decider) findStuck(m *member) (stuck []*Pod, why string) {
	pendingLimit := d.Spec.Topology.ScheduleStrategy.Adaptive.pendingLimit()
	promised := map[string]int{}
	for _, pod := range m.pods {
		if !pod.Refused {
			continue
		}
		verdict := d.Forecast.Owners[pod.Owner]
		switch {
		case promised[pod.Owner] < verdict.Awaiting && d.before(d.Forecast.Expires):
			promised[pod.Owner]++
			m.awaiting++
		// A plan made before the pod may be about an earlier attempt.
		case verdict.Refusal != "" && !d.Forecast.At.Before(pod.Created):
			stuck, why = append(stuck, pod), verdict.Refusal
		case !d.before(pod.Created.Add(pendingLimit)):
			stuck, why = append(stuck, pod), fmt.Sprintf("unschedulable for more than %s", pendingLimit)
		}
	}
	return stuck, why
}

// assess fills in what the adaptive strategies need to know of a subset.
func (d *decider) assess(m *member) {
	stuck, why := d.findStuck(m)
	why = fmt.Sprintf("%s cannot be scheduled: %s", reason.Count(len(stuck), "pod"), why)
	if d.Spec.strategy() == replicas.Reserving {
		d.reserve(m, stuck, why)
		return
	}
	m.share.Held = m.share.Current
	if len(stuck) > 0 {
		m.share.Held = min(m.share.Current, len(m.pods)-len(stuck)+d.vacating(m))
	}
	recovery := d.Spec.Topology.ScheduleStrategy.Adaptive.recovery()
	mark := m.mark()
	switch {
	case mark != nil && d.before(mark.LastTransitionTime.Add(recovery)):
		m.share.Full = true
	case len(stuck) > 0:
		meta.RemoveStatusCondition(&m.status.Conditions, schedulable) // restarts the timer
		d.set(&m.status.Conditions, schedulable, false, "reschedule", why)
		m.share.Full = d.before(d.Now.Add(recovery))
	case mark != nil:
		d.set(&m.status.Conditions, schedulable, true, "recover", fmt.Sprintf("open again after %s", recovery))
	}
}

// vacating counts the pods that are making room for a new revision. Without
// them, each rollout would push part of a full subset into the next.
func (d *decider) vacating(m *member) (count int) {
	for _, pod := range d.Pods(m.workload.Name) {
		if pod.Labels[RevisionLabel] != d.Revision && d.before(pod.GoneBy) {
			count++
		}
	}
	return count
}

// reserve decides which pods have stand-ins: those that are stuck, and those of
// a marked subset that have not yet proven themselves.
func (d *decider) reserve(m *member, stuck []*Pod, why string) {
	if m.late {
		d.set(&m.status.Conditions, schedulable, false, "reschedule", "the subset is new, and has yet to run its pods")
	}
	marked := m.mark() != nil
	if len(stuck) > 0 && !marked {
		d.set(&m.status.Conditions, schedulable, false, "reschedule", why)
	}
	recovery := d.Spec.Topology.ScheduleStrategy.Adaptive.recovery()
	for _, pod := range m.pods {
		label := pod.Labels[ReservedLabel]
		unproven := label == "true" || (label == "" && marked)
		reserved := slices.Contains(stuck, pod) || (unproven && (!pod.Ready || d.before(pod.ReadySince.Add(recovery))))
		if reserved {
			m.share.Reserved++
		}
		if want := strconv.FormatBool(reserved); want != label {
			d.out.Labels = append(d.out.Labels, PodLabel{Pod: pod.Name, Reserved: want})
		}
	}
	m.share.Held = min(m.share.Current, len(m.pods)-m.share.Reserved)
	m.share.Full = m.mark() != nil || m.share.Reserved > 0
}

// release lifts the mark of a reserving subset once proven pods fill its count.
func (d *decider) release(m *member) {
	m.status.ReservedPods = m.share.Reserved
	if m.mark() != nil && m.share.Reserved == 0 && m.share.Held >= m.status.Replicas {
		d.set(&m.status.Conditions, schedulable, true, "recover", "no pod is reserved")
	}
}

// mark returns the condition that says that the subset is full, or nil.
func (m *member) mark() *metav1.Condition {
	if c := meta.FindStatusCondition(m.status.Conditions, schedulable); c != nil && c.Status == metav1.ConditionFalse {
		return c
	}
	return nil
}
