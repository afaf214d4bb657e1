package disrupt

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// unavailable counts the available pods of each Deployment that drains are to evict.
type unavailable map[*events.Deployment]int

func (u unavailable) count(judge *evict.Judge, pods []*state.Pod) {
	for _, pod := range pods {
		if d := judge.Surge(pod).Deployment; d != nil {
			u[d]++
		}
	}
}

// take returns the pods of a node whose successors must start first, and says what will happen to the others.
func (u unavailable) take(judge *evict.Judge, pods []*state.Pod) (surges []events.Surge, notes []events.Reason) {
	u.count(judge, pods)
	var surged []string
	for _, pod := range pods {
		switch s := judge.Surge(pod); {
		case s.Deployment == nil || u[s.Deployment] <= s.Deployment.Spare && !s.Required:
		case s.Possible():
			surged = append(surged, pod.Name)
			surges = append(surges, events.Surge{
				Pod: pod.Name, Required: s.Required, MaxSurge: s.Deployment.MaxSurge, Timeout: s.Deployment.ProgressDeadline,
			})
		default:
			why := reason.Because(reason.Unavailable, "Deployment %s will be short of pods until their successors are ready: %s",
				s.Deployment.Name, s.Obstacle)
			if !slices.Contains(notes, why) {
				notes = append(notes, why)
			}
		}
	}
	if len(surged) > 0 {
		notes = append(notes, reason.Because(reason.SuccessorFirst,
			"a successor starts before the eviction of %s, and the node stays if it does not become available", reason.Some(surged)))
	}
	return surges, notes
}
