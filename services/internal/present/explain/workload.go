package explain

import (
	"cmp"
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/objectname"
	"evenkeel.dev/evenkeel/services/internal/present/owner"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// listWorkload answers a question about a pod that names a workload, with its pods. It returns nil unless just one has that name.
func listWorkload(s *state.State, now events.Time, q Question) *Answer {
	byWorkload := podsOfWorkloadsCalled(s, q.Name)
	if q.Kind != "pod" || len(byWorkload) != 1 {
		return nil
	}
	id := slices.Collect(maps.Keys(byWorkload))[0]
	pods, pending := byWorkload[id], func(pod *state.Pod) bool { return pod.Node == "" }
	slices.SortFunc(pods, func(a, b *state.Pod) int {
		return cmp.Or(list.TrueFirst(pending(a), pending(b)), cmp.Compare(a.Name, b.Name))
	})

	a := &Answer{Kind: "workload", Name: id, Time: now, TimersPassed: q.TimersPassed}
	a.say("has %s, %d pending", report.Count(len(pods), "pod"), list.Count(pods, pending))
	for _, pod := range pods {
		if pending(pod) {
			a.fact(pod.Name, "pending")
		} else {
			a.fact(pod.Name, "on node "+pod.Node)
		}
	}
	a.step("Ask about one of them: evenkeel explain pod %s", pods[0].Name)
	return a
}

// podsOfWorkloadsCalled takes a name as [[Kind/]namespace/]name.
func podsOfWorkloadsCalled(s *state.State, name string) map[string][]*state.Pod {
	called := func(id string) bool { return objectname.Matches(id, name) }
	byWorkload := map[string][]*state.Pod{}
	for _, pod := range s.Pods {
		ids := owner.WithParents(pod.Owner)
		if at := slices.IndexFunc(ids, called); at >= 0 {
			byWorkload[ids[at]] = append(byWorkload[ids[at]], pod)
		}
	}
	return byWorkload
}
