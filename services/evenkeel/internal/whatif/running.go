package whatif

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/united"
)

// running holds a cluster's pods, the oldest first, by the ID of each workload that they may belong to.
type running map[string][]*state.Pod

// anyKind stands for the kind of a workload that makes ReplicaSets or ReplicationControllers.
const anyKind = "*"

// runningIn finds the workloads behind controllers by the controllers' names.
func runningIn(s *state.State) running {
	pods := slices.SortedFunc(maps.Values(s.Pods), func(a, b *state.Pod) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.Name, b.Name))
	})
	all := running{}
	for _, p := range pods {
		if p.GoneBy == 0 {
			for _, id := range workloadsOf(p) {
				all[id] = append(all[id], p)
			}
		}
	}
	return all
}

func workloadsOf(p *state.Pod) []string {
	ids := []string{"Pod/" + p.Name, p.Owner}
	kind, name, _ := strings.Cut(p.Owner, "/")
	dash := strings.LastIndexByte(name, '-')
	suffixed := dash > strings.IndexByte(name, '/')
	switch {
	case kind == "Job" && suffixed && strings.Trim(name[dash:], "-0123456789") == "":
		ids = append(ids, "CronJob/"+name[:dash])
	case kind == "ReplicaSet" || kind == "ReplicationController":
		ids = append(ids, anyKind+"/"+name)
		if suffixed {
			name = name[:dash]
			ids = append(ids, anyKind+"/"+name)
		}
	}
	if namespace, workload, _ := strings.Cut(name, "/"); p.Spec.Labels[united.SubsetLabel] != "" {
		for _, parent := range united.ParentsOf(workload) {
			ids = append(ids, "UnitedDeployment/"+namespace+"/"+parent)
		}
	}
	return ids
}

func (r running) of(w *workload) []*state.Pod {
	own, makesSets := r[w.id()], w.kind == "Deployment" || w.custom
	if len(own) > 0 || !makesSets {
		return own
	}
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(w.selector, &metav1.LabelSelector{}))
	return slices.DeleteFunc(slices.Clone(r[anyKind+"/"+w.namespace+"/"+w.name]), func(p *state.Pod) bool {
		return err != nil || !selector.Matches(labels.Set(p.Spec.Labels))
	})
}

// survivors are a StatefulSet's lowest ordinals, and otherwise bound pods before pending ones.
func survivors(w *workload, running []*state.Pod, change Workload) map[string]bool {
	kept := map[string]bool{}
	if change.Replaced {
		return kept
	}
	ordinals := map[string]bool{}
	for i := range change.To {
		ordinals[w.namespace+"/"+w.podName(i)] = true
	}
	for _, bound := range []bool{true, false} {
		for _, p := range running {
			if (p.Node != "") == bound && len(kept) < change.To && (w.kind != "StatefulSet" || ordinals[p.Name]) {
				kept[p.Name] = true
			}
		}
	}
	return kept
}
