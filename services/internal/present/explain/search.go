package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/objectname"
	"evenkeel.dev/evenkeel/services/internal/present/owner"
)

// Match is an object that a search may mean.
type Match struct {
	Question
	// Exact says that the text is its name, or the last parts of that.
	Exact bool
	typos int
}

// Search returns the objects and workloads whose names have a text in them, or nearly begin with it. The best come first.
func Search(s *state.State, text string, most int) (found []Match) {
	if text = strings.ToLower(text); text == "" || len(text) > longestName {
		return nil
	}
	try := func(kind, name string) {
		if m, near := match(text, name); near {
			m.Question = Question{Kind: kind, Name: name}
			found = append(found, m)
		}
	}
	for _, kind := range Kinds {
		for name := range namesOf(s, kind) {
			try(kind, name)
		}
	}
	owners := map[string]bool{"": true}
	for _, pod := range s.Pods {
		if !owners[pod.Owner] {
			owners[pod.Owner] = true
			try("pod", pod.Owner)
		}
	}
	slices.SortFunc(found, func(a, b Match) int {
		return cmp.Or(a.typos-b.typos, len(a.Name)-len(b.Name), strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind))
	})
	return found[:min(len(found), most)]
}

// match forgives one typo, and another for every eight characters.
func match(text, name string) (m Match, near bool) {
	name = strings.ToLower(name)
	if objectname.Matches(name, text) {
		return Match{Exact: true, typos: -1}, true
	}
	if strings.Contains(name, text) {
		return Match{}, true
	}
	tail := objectname.PartsFor(name, text)
	typos := len(text)
	for length := max(len(text)-1, 1); length <= len(text)+1; length++ {
		typos = min(typos, levenshtein.ComputeDistance(text, tail[:min(length, len(tail))]))
	}
	return Match{typos: typos}, typos <= 1+len(text)/8 && typos < len(text)
}

// WorkloadOf returns the controller that a pod of this name would belong to, if that still has pods.
// It tells a pod that has gone from a typo. The name may lack its namespace.
func WorkloadOf(s *state.State, name string) (found string) {
	candidates := map[string][]string{} // by namespace
	for _, pod := range s.Pods {
		namespace := pod.Spec.Namespace
		if candidates[namespace] == nil {
			candidates[namespace] = owner.PodsAndWorkloads([]string{name, namespace + "/" + name})
		}
		if slices.Contains(candidates[namespace], pod.Owner) {
			found = max(found, pod.Owner)
		}
	}
	return found
}
