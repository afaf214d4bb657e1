// Package owner finds the workloads that a pod or its controller belongs to.
package owner

import (
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/kube/united"
)

// WithParents adds the workloads behind pods' controllers, going by their names.
func WithParents(owners ...string) []string {
	all := slices.Clone(owners)
	for _, id := range owners {
		kind, name, _ := strings.Cut(id, "/")
		switch stem := withoutSuffix(name); {
		case kind == "ReplicaSet":
			name = stem
			all = append(all, "Deployment/"+name)
		case kind == "Job" && stem != name && strings.Trim(name[len(stem):], "-0123456789") == "":
			all = append(all, "CronJob/"+stem)
		}
		namespace, name, _ := strings.Cut(name, "/")
		for _, parent := range united.ParentsOf(name) {
			all = append(all, "UnitedDeployment/"+namespace+"/"+parent)
		}
	}
	return all
}

// PodsAndWorkloads adds what each pod's controller would be called, since a plan lists evictions by pod alone.
func PodsAndWorkloads(pods []string) (all []string) {
	for _, pod := range pods {
		stem := withoutSuffix(pod)
		all = append(all, "Pod/"+pod)
		all = append(all, WithParents("StatefulSet/"+stem, "Job/"+stem, "ReplicaSet/"+stem)...)
	}
	return all
}

func withoutSuffix(name string) string {
	if i := strings.LastIndexByte(name, '-'); i > strings.LastIndexByte(name, '/') {
		return name[:i]
	}
	return name
}
