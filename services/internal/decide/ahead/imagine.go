package ahead

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/storage"
)

const (
	// mostPods bounds what one buffer or request may ask for, and mostPodsInAll what all may together.
	mostPods      = 20_000
	mostPodsInAll = 500_000
)

// imagination makes the pods that stand for room.
type imagination struct {
	cluster *state.Cluster
	world   *fit.World
	left    int
}

func newImagination(in Input) imagination {
	return imagination{cluster: in.State.Cluster, world: in.Inventory.World, left: mostPodsInAll}
}

// podFrom returns the pod that a template gives once LimitRanges have filled in its requests.
func (i *imagination) podFrom(t *events.PodTemplate, owner string) *state.Pod {
	pod := &state.Pod{Pod: events.Pod{Name: owner, Owner: owner, Claims: t.Claims}, Spec: &t.Shape}
	for _, claim := range t.EphemeralClaims {
		claim.Class = cmp.Or(claim.Class, storage.DefaultClass(i.cluster.StorageClasses))
		// A class that does not wait for a pod has made the volume by the time that the scheduler looks.
		if class := i.cluster.StorageClasses[claim.Class]; class != nil && class.WaitsForPod {
			pod.Claims = append(slices.Clip(pod.Claims), claim.Name)
			i.world.ImagineClaim(&claim)
		}
	}
	if requests := groups.Admitted(i.cluster, &t.Shape, t.Unstated, t.UnstatedAtInit); !maps.Equal(requests, t.Shape.Requests) {
		pod.Spec = state.Variant(t.Shape, fmt.Sprint(requests))
		pod.Spec.Requests = requests
	}
	return pod
}

// podLike returns a pod like a live one, but without its volumes.
func podLike(live *state.Pod, owner string) *state.Pod {
	return &state.Pod{Pod: events.Pod{Name: owner, Owner: owner}, Spec: live.Spec}
}

// take returns why so many more pods cannot be imagined, if they cannot.
func (i *imagination) take(count int) (fault string) {
	switch {
	case count > mostPods:
		return fmt.Sprintf("it asks for room for %d pods, and the limit is %d", count, mostPods)
	case count > i.left:
		return fmt.Sprintf("buffers and requests together ask for room for more than %d pods", mostPodsInAll)
	}
	i.left -= count
	return ""
}

func (i *imagination) demandFor(pod *state.Pod, count int) []*demand.Demand {
	return demand.Of(i.world, slices.Repeat([]*state.Pod{pod}, count), demand.Imagined)
}

// whyNoTemplate explains a PodTemplate that is not in the state.
func (i *imagination) whyNoTemplate(id string) string {
	for _, object := range []string{id, "podtemplates"} {
		if problem := i.cluster.Problems[object]; problem != nil {
			return inWords(id) + " cannot be used: " + problem.Message
		}
	}
	return inWords(id) + " does not exist"
}

// inWords sets an object's kind apart from its name.
func inWords(object string) string { return strings.Replace(object, "/", " ", 1) }

// podIndex finds pods by their controller, request or group. It visits them only when first asked.
type podIndex struct {
	cluster                     *state.Cluster
	byOwner, byRequest, byGroup map[string][]*state.Pod
}

func (x *podIndex) build(index *map[string][]*state.Pod, key func(*state.Pod) string) map[string][]*state.Pod {
	if *index == nil {
		*index = map[string][]*state.Pod{}
		for _, pod := range x.cluster.Pods {
			if name := key(pod); name != "" && pod.GoneBy == 0 {
				(*index)[name] = append((*index)[name], pod)
			}
		}
	}
	return *index
}

// boundConsumers counts a pod that preemption has found a node for as bound.
func (x *podIndex) boundConsumers(request string) []*state.Pod {
	return x.build(&x.byRequest, func(pod *state.Pod) string {
		if pod.Node == "" && pod.NominatedNode == "" {
			return ""
		}
		return pod.Request
	})[request]
}

func (x *podIndex) boundMembers(group string) []*state.Pod {
	return x.build(&x.byGroup, func(pod *state.Pod) string {
		if pod.Node == "" {
			return ""
		}
		return pod.Group
	})[group]
}

// podsOf returns those of a workload that a buffer names, which may own them through ReplicaSets.
func (x *podIndex) podsOf(workload string) []*state.Pod {
	if x.byOwner != nil {
		return x.byOwner[workload]
	}
	x.byOwner = map[string][]*state.Pod{}
	named, workloads := map[string]bool{}, map[string][]string{}
	for _, b := range x.cluster.CapacityBuffers {
		named[b.Source] = true
	}
	for _, pod := range x.cluster.Pods {
		owners, known := workloads[pod.Owner]
		if !known {
			owners = list.Keep([]string{pod.Owner, x.ownersOwner(pod)}, func(owner string) bool { return named[owner] })
			workloads[pod.Owner] = owners
		}
		for _, owner := range owners {
			x.byOwner[owner] = append(x.byOwner[owner], pod)
		}
	}
	return x.byOwner[workload]
}

// ownersOwner goes by the name of a ReplicaSet that is not in the files.
func (x *podIndex) ownersOwner(pod *state.Pod) string {
	name, isSet := strings.CutPrefix(pod.Owner, "ReplicaSet/")
	switch set := x.cluster.ControllerOf(pod); {
	case !isSet:
		return ""
	case set == nil:
		return "Deployment/" + name[:max(strings.LastIndexByte(name, '-'), 0)]
	case set.Deployment != "":
		return "Deployment/" + set.Deployment
	default:
		return set.Owner
	}
}
