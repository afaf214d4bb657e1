package subsets

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"evenkeel.dev/evenkeel/services/internal/kube/united"
	"evenkeel.dev/evenkeel/services/internal/service/controller"
)

// lull merges the events of a rollout into fewer visits.
const lull = 100 * time.Millisecond

var groups = []string{united.Group, united.KruiseGroup}

// key names a UnitedDeployment. Its zero value names none.
type key struct {
	group string
	cache.ObjectName
}

func (k key) String() string { return "UnitedDeployment." + k.group + "/" + k.ObjectName.String() }

// specVersion changes whenever an object's spec does.
type specVersion struct {
	uid        types.UID
	generation int64
}

// watches say when an object needs a visit. Only pods are read from them: a
// visit reads the rest afresh, so that it always sees what the last one wrote.
type watches struct {
	queue     controller.Queue[key]
	parents   map[string]*controller.Cache[specVersion]
	workloads map[*united.Kind]*controller.Cache[key]
	pods      *controller.Cache[*united.Pod]
}

const everyParent = "all"

func newWatches(ctx context.Context, api controller.Clients, served func(schema.GroupVersionResource) bool, logger *slog.Logger) *watches {
	w := &watches{
		queue:   controller.NewQueue[key](ctx, time.Minute),
		parents: map[string]*controller.Cache[specVersion]{}, workloads: map[*united.Kind]*controller.Cache[key]{},
	}
	for _, group := range groups {
		if resource := united.Resource(group); served(resource) {
			w.parents[group] = controller.NewCache(api.Metadata.Resource(resource), w.parentSpec(group), logger)
		}
	}
	for _, kind := range united.Kinds {
		if !kind.Custom() || served(kind.Resource) {
			w.workloads[kind] = controller.NewCache(api.Metadata.Resource(kind.Resource), w.workloadSpec(kind), logger)
		}
	}
	w.pods = controller.NewCache(api.Core.Pods(""), w.podSpec(), logger)
	return w
}

func (w *watches) parentSpec(group string) controller.Spec[*metav1.PartialObjectMetadata, specVersion] {
	return controller.Spec[*metav1.PartialObjectMetadata, specVersion]{
		What:  crdOf(united.Resource(group)),
		Keep:  func(o *metav1.PartialObjectMetadata) specVersion { return specVersion{o.UID, o.Generation} },
		Index: func(cache.ObjectName, specVersion) string { return everyParent },
		Changed: func(name cache.ObjectName, before, after *specVersion) {
			if after != nil && (before == nil || *before != *after) {
				w.queue.Add(key{group, name})
			}
		},
	}
}

func (w *watches) workloadSpec(kind *united.Kind) controller.Spec[*metav1.PartialObjectMetadata, key] {
	return controller.Spec[*metav1.PartialObjectMetadata, key]{
		What: crdOf(kind.Resource), Selector: united.SubsetLabel, Keep: parentOf,
		Index: func(_ cache.ObjectName, parent key) string { return parent.String() },
		Changed: func(_ cache.ObjectName, before, after *key) {
			for _, parent := range []*key{before, after} {
				if parent != nil {
					w.wake(*parent)
				}
			}
		},
	}
}

func (w *watches) podSpec() controller.Spec[*corev1.Pod, *united.Pod] {
	return controller.Spec[*corev1.Pod, *united.Pod]{
		What: "pods", Selector: united.SubsetLabel, Keep: united.PodOf,
		Index: func(name cache.ObjectName, pod *united.Pod) string { return name.Namespace + "/" + pod.Workload },
		Changed: func(name cache.ObjectName, before, after **united.Pod) {
			for _, pod := range []**united.Pod{before, after} {
				if pod != nil {
					w.wakeWorkload(name.Namespace, (*pod).Workload)
				}
			}
		},
	}
}

func parentOf(workload *metav1.PartialObjectMetadata) key {
	owner := metav1.GetControllerOfNoCopy(workload)
	if owner == nil || owner.Kind != "UnitedDeployment" {
		return key{}
	}
	group, _, _ := strings.Cut(owner.APIVersion, "/")
	return key{group, cache.NewObjectName(workload.Namespace, owner.Name)}
}

func (w *watches) podsOf(namespace, workload string) []*united.Pod {
	return slices.Collect(maps.Values(w.pods.Under(namespace + "/" + workload)))
}

// wake passes over the objects of a group that is not ours.
func (w *watches) wake(k key) {
	if w.parents[k.group] != nil {
		w.queue.AddAfter(k, lull)
	}
}

func (w *watches) wakeAll() {
	for group, c := range w.parents {
		for name := range c.Under(everyParent) {
			w.wake(key{group, name})
		}
	}
}

func (w *watches) wakeWorkload(namespace, name string) {
	for _, c := range w.workloads {
		if parent, found := c.Get(cache.NewObjectName(namespace, name)); found {
			w.wake(parent)
		}
	}
}

// wakeOwners wakes the objects whose pods the planner speaks of.
func (w *watches) wakeOwners(f united.Forecast) {
	for owner := range f.Owners {
		kind, rest, _ := strings.Cut(owner, "/")
		namespace, workload, _ := strings.Cut(rest, "/")
		if kind == "ReplicaSet" {
			workload = workload[:max(0, strings.LastIndexByte(workload, '-'))]
		}
		w.wakeWorkload(namespace, workload)
	}
}
