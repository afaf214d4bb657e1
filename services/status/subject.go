package status

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/explain"
)

// mostLinks bounds each list of objects beside an answer.
const mostLinks = 500

// related is the objects of one kind that an answer leads on to.
type related struct {
	Title, Kind string
	Names       []string
	More        int
}

func linksTo(title, kind string, names ...string) []related {
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	shown := names[:min(len(names), mostLinks)]
	return []related{{title, kind, shown, len(names) - len(shown)}}
}

// subject is what the page shows of an object beside its answer.
type subject struct {
	Related []related
	// History is nil for a kind that no order names.
	History *decisions
}

func subjectOf(s *state.State, p past, a *explain.Answer) (found subject) {
	members := groups.Members(s.Cluster, a.Time)
	history := func(of decisions) *decisions { return new(listOrders(s, p, readyByGroup(members), of)) }
	switch a.Kind {
	case "pod":
		pod := s.Pods[a.Name]
		found.Related = slices.Concat(linksTo("Its node", "node", pod.Node), linksTo("Its workload", "pod", pod.Owner))
	case "workload":
		var pods []string
		for _, fact := range a.Facts {
			pods = append(pods, fact.Name)
		}
		found.Related = linksTo("Its pods", "pod", pods...)
	case "node":
		found.Related = slices.Concat(linksTo("Its group", "group", groupOf(members, a.Name)),
			linksTo("Its pods", "pod", podsOn(s, a.Name)...))
		found.History = history(decisions{Node: a.Name})
	case "group":
		found.Related = linksTo("Its nodes", "node", nodesOf(members, a.Name)...)
		found.History = history(decisions{Group: a.Name})
	}
	return found
}

func groupID(m groups.Member) string { return cmp.Or(m.Group, &events.NodeGroup{}).ID }

func readyByGroup(members []groups.Member) map[string]int {
	ready := map[string]int{}
	for _, m := range members {
		if m.Phase == groups.Ready {
			ready[groupID(m)]++
		}
	}
	return ready
}

func groupOf(members []groups.Member, node string) string {
	if at := slices.IndexFunc(members, func(m groups.Member) bool { return m.Name == node }); at >= 0 {
		return groupID(members[at])
	}
	return ""
}

func nodesOf(members []groups.Member, group string) (names []string) {
	for _, m := range members {
		if groupID(m) == group {
			names = append(names, m.Name)
		}
	}
	return names
}

func podsOn(s *state.State, node string) (names []string) {
	for name, pod := range s.Pods {
		if pod.Node == node {
			names = append(names, name)
		}
	}
	return names
}
