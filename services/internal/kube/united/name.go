package united

import "regexp"

// workloadName is fixed, which makes a repeated create safe. It has 52 characters at most,
// because a StatefulSet's pods carry it, with a suffix, in a label.
func workloadName(apiVersion, parent, subset string) string {
	return stem(parent+"-"+subset, 46) + "-" + digest(5, apiVersion, parent, subset)
}

// suffixed matches the names of workloadName, and those that the API server generates for OpenKruise.
var suffixed = regexp.MustCompile(`^(.+)-([0-9a-f]{5}|[bcdfghjklmnpqrstvwxz2456789]{5})$`)

// ParentsOf returns the names of the UnitedDeployments that a workload of this name may belong to.
func ParentsOf(workload string) (parents []string) {
	match := suffixed.FindStringSubmatch(workload)
	if match == nil {
		return nil
	}
	for i, letter := range match[1] {
		if letter != '-' {
			continue
		}
		parent, subset := match[1][:i], match[1][i+1:]
		for _, group := range []string{Group, KruiseGroup} {
			if workloadName(Resource(group).GroupVersion().String(), parent, subset) == workload {
				return []string{parent}
			}
		}
		parents = append(parents, parent)
	}
	return parents
}
