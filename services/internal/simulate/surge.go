package simulate

import (
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// lastGrace is how long before a spot machine stops its pods are evicted, with a successor or without.
const lastGrace = 30 * time.Second

// superseded is a pod whose successor has been started.
type superseded struct {
	pod, owner, successor string
	giveUp                events.Time
}

// surge takes the next step for a pod whose successor starts first. It says whether that one has been awaited for too long.
func (all *drains) surge(d *drain, pod *state.Pod, rules events.Surge) (late bool) {
	at := slices.IndexFunc(d.superseded, func(s superseded) bool { return s.pod == pod.Name })
	if at < 0 {
		if list.Count(d.superseded, func(s superseded) bool { return s.owner == pod.Owner }) < rules.MaxSurge {
			d.superseded = append(d.superseded, superseded{pod.Name, pod.Owner, all.workloads.supersede(pod), all.t.Now.Add(rules.Timeout)})
		}
		return false
	}
	if successor := all.t.Pods[d.superseded[at].successor]; successor == nil || successor.Node != "" && !successor.Unstarted {
		all.workloads.OnEviction(pod)
		all.workloads.terminate(pod)
		d.superseded = slices.Delete(d.superseded, at, at+1)
		return false
	}
	return all.t.Now > d.superseded[at].giveUp
}

// supersede starts a pod's successor, and returns its name.
func (w *Workloads) supersede(pod *state.Pod) string {
	successor, old := w.replace(pod, nil), pod.Pod
	old.Superseded = true
	w.t.putPod(old)
	return successor
}

// giveBack deletes the successor, as the ReplicaSet does once it has a pod too many.
func (w *Workloads) giveBack(s superseded) {
	if pod := w.t.Pods[s.pod]; pod != nil && pod.GoneBy == 0 {
		old := pod.Pod
		old.Superseded = false
		w.t.putPod(old)
		w.t.Remove(state.FieldPods, s.successor)
	}
}
