package simulate

import (
	"math"
	"slices"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Scheduler plays kube-scheduler 1.34 with its default profile, but takes no time.
// Only the hard rules are the planner's: its scores are its own, or it could not catch the planner out.
type Scheduler struct {
	// Vetoes has the owners whose pods are refused everywhere, as by a rule that evenkeel does not know.
	Vetoes map[string]bool

	t         *Timeline
	workloads *Workloads
	// pods are those of the state, or as Schedule has just changed them.
	pods   map[string]*state.Pod
	queue  *queue
	scorer *scorer
	alarm  alarm
}

func newScheduler(t *Timeline, workloads *Workloads) *Scheduler {
	s := &Scheduler{
		Vetoes: map[string]bool{}, t: t, workloads: workloads,
		pods: map[string]*state.Pod{}, queue: newQueue(t), scorer: newScorer(t),
	}
	s.alarm = alarm{timeline: t, ring: s.Schedule}
	t.followChanges(s.note)
	return s
}

func (s *Scheduler) note(changes *events.Changes) {
	for _, name := range podsIn(changes) {
		s.track(name, s.t.Pods[name])
	}
	s.queue.note(changes)
	if len(s.queue.waiting) > 0 {
		s.alarm.set(s.t.Now)
	}
}

// track takes in a pod as it is now, or nil if it is gone.
func (s *Scheduler) track(name string, pod *state.Pod) {
	before := s.pods[name]
	s.scorer.count(before, -1)
	s.scorer.count(pod, 1)
	s.queue.track(name, before, pod)
	if s.pods[name] = pod; pod == nil {
		delete(s.pods, name)
	}
}

// Schedule tries each pod once that is new, or that a change may have helped. Run calls it by itself.
func (s *Scheduler) Schedule() {
	due := s.queue.takeDue()
	if len(due) == 0 {
		return
	}
	rules := newFilter(s.t.Cluster, math.MinInt32)
	var bound []events.Pod
	var refused []*state.Pod
	for _, pod := range due {
		nodes := rules.nodesFor(pod)
		if len(nodes) == 0 || s.Vetoes[pod.Owner] {
			if !s.keepsNomination(pod) {
				rules.forgetNomination(pod)
			}
			s.queue.refuse(pod)
			refused = append(refused, pod)
			continue
		}
		node := s.scorer.best(pod, nodes)
		rules.bind(pod, node)
		bound = append(bound, s.workloads.bound(pod.Pod, node))
		s.track(pod.Name, &state.Pod{Pod: bound[len(bound)-1], Spec: pod.Spec})
	}
	if len(bound) > 0 {
		s.t.Publish(&events.Changes{Pods: bound})
	}
	s.report(refused)
}

// report marks pods as unschedulable, each with the nomination that preemption leaves it.
func (s *Scheduler) report(refused []*state.Pod) {
	preemption := newPreemption(s.t, s.workloads)
	var changed []events.Pod
	for _, pod := range refused {
		next := pod.Pod
		next.Refused, next.Refusal = true, "0 nodes are available"
		if !s.keepsNomination(pod) {
			next.NominatedNode = preemption.makeRoom(pod)
			next.Steered = pod.Steered && next.NominatedNode == pod.NominatedNode
		}
		if next.NominatedNode != pod.NominatedNode {
			s.t.putPod(next) // the next pod that preempts must see it
		} else if next.Refusal != pod.Refusal {
			changed = append(changed, next)
		}
	}
	if len(changed) > 0 {
		s.t.Publish(&events.Changes{Pods: changed})
	}
}

// keepsNomination says that a refused pod does not look for victims: it may not, or its last ones are still ending.
func (s *Scheduler) keepsNomination(pod *state.Pod) bool {
	ending := func(other *state.Pod) bool { return other.GoneBy != 0 && priority(other) < priority(pod) }
	return pod.Spec.NeverPreempts || slices.ContainsFunc(s.t.PodsOn(pod.NominatedNode), ending)
}

func priority(pod *state.Pod) int32 { return ptr.Deref(pod.Spec.Priority, 0) }
