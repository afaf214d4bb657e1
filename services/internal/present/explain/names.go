package explain

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/objectname"
)

const (
	suggestions = 5
	// longestName is above any name that Kubernetes allows, with its kind and namespace.
	longestName = 400
)

// namesOf returns the names of all objects of one of Kinds, and nil for any other kind.
func namesOf(s *state.State, kind string) iter.Seq[string] {
	return map[string]iter.Seq[string]{
		"pod": maps.Keys(s.Pods), "node": maps.Keys(s.Nodes), "group": maps.Keys(s.NodeGroups),
		"buffer": maps.Keys(s.CapacityBuffers), "quota": maps.Keys(s.CapacityQuotas),
		"request": maps.Keys(s.ProvisioningRequests), "gang": maps.Keys(s.PodGroups),
	}[kind]
}

// resolve takes a whole name, or its last parts if only one object has those.
func resolve(s *state.State, q Question) (string, error) {
	if q.Name == "" || len(q.Name) > longestName {
		return "", fmt.Errorf("a name has between 1 and %d characters", longestName)
	}
	all := namesOf(s, q.Kind)
	if all == nil {
		return "", unknownKind(q.Kind)
	}
	names := slices.Collect(all)
	var matches []string
	for _, name := range names {
		if name == q.Name {
			return name, nil
		}
		otherName := q.Kind == "group" && (s.NodeGroups[name].Name == q.Name || s.NodeGroups[name].Alias == q.Name)
		if otherName || objectname.Matches(name, q.Name) {
			matches = append(matches, name)
		}
	}
	slices.Sort(matches)
	// A cloud's pool is a group in each of its zones, and the answer for one shows them all.
	// Its groups are inferred from nodes, or are a managed cluster's, whose IDs have no slash.
	otherPool := func(id string) bool {
		return !strings.HasPrefix(id, "NodePool/"+q.Name+"/") && (q.Kind != "group" || strings.Contains(id, "/"))
	}
	switch {
	case len(matches) == 1 || len(matches) > 1 && !slices.ContainsFunc(matches, otherPool):
		return matches[0], nil
	case len(matches) > 1:
		return "", fmt.Errorf("%d %ss are called %q; give the whole name, such as %s", len(matches), q.Kind, q.Name, firstFew(matches))
	case len(names) == 0:
		return "", fmt.Errorf("the cluster has no %s", q.Kind)
	}
	var gone string
	if q.Kind == "pod" && WorkloadOf(s, q.Name) != "" {
		gone = ", but its workload exists, so it has probably gone"
	}
	pending := func(name string) bool { return q.Kind == "pod" && s.Pods[name].Node == "" }
	return "", fmt.Errorf("no %s is called %q%s; the closest: %s", q.Kind, q.Name, gone, firstFew(closest(names, q.Name, pending)))
}

func firstFew(names []string) string { return strings.Join(names[:min(len(names), suggestions)], ", ") }

// closest puts first the names that hold the wanted one, as a pod's holds its workload's, and among equals the likely ones.
func closest(names []string, wanted string, likely func(string) bool) []string {
	wanted = strings.ToLower(wanted)
	ranks := make(map[string]int, len(names))
	for _, name := range names {
		if lower := strings.ToLower(name); !strings.Contains(lower, wanted) {
			ranks[name] = 2 * levenshtein.ComputeDistance(wanted, objectname.PartsFor(lower, wanted))
		}
		if !likely(name) {
			ranks[name]++
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(ranks[a]-ranks[b], strings.Compare(a, b)) })
	return names
}
