package audit

import (
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/kube/united"
)

// withParents adds the workloads behind pods' controllers, going by their names.
func withParents(owners ...string) []string {
	all := slices.Clone(owners)
	for _, owner := range owners {
		kind, name, _ := strings.Cut(owner, "/")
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

// podsAndWorkloads adds what each pod's controller would be called, since a plan lists evictions by pod alone.
func podsAndWorkloads(pods []string) (all []string) {
	for _, pod := range pods {
		owner := withoutSuffix(pod)
		all = append(all, "Pod/"+pod)
		all = append(all, withParents("StatefulSet/"+owner, "Job/"+owner, "ReplicaSet/"+owner)...)
	}
	return all
}

func withoutSuffix(name string) string {
	if i := strings.LastIndexByte(name, '-'); i > strings.LastIndexByte(name, '/') {
		return name[:i]
	}
	return name
}
