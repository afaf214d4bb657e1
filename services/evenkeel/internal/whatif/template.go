package whatif

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

// rollout compares a template with the newest running pod. It says whether all pods are replaced, and why or why not.
func rollout(s *state.State, wanted events.Shape, newest *state.Pod) (replaced bool, note string) {
	// Admission may have added sidecars to the pod, so only its controller's template shows what was asked for.
	before, controller := newest.Spec.Requests, s.Controllers[newest.Owner]
	if controller != nil && !maps.Equal(wanted.Requests, before) {
		before = controller.Requests
	}
	switch {
	case exceeds(wanted.Requests, before):
		return true, "its pods ask for more than they do now, so all are replaced"
	case wantsOtherNodes(wanted, newest.Spec):
		return true, "its pods ask for other nodes than they do now, so all are replaced"
	case !exceeds(before, wanted.Requests):
		return false, ""
	case controller == nil:
		return false, "its running pods ask for more, but without their controller that may be a sidecar, so no saving is counted"
	}
	return true, "its pods ask for less than they do now, so all are replaced"
}

func exceeds(a, b events.Resources) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(a)), func(name string) bool { return a[name] > b[name] })
}

func wantsOtherNodes(wanted events.Shape, now *events.Shape) bool {
	for key, value := range wanted.NodeSelector {
		if now.NodeSelector[key] != value {
			return true
		}
	}
	return len(wanted.NodeAffinity) > 0 && selector.TermsKey(wanted.NodeAffinity) != selector.TermsKey(now.NodeAffinity)
}

// admitLike gives a pod what admission has added to a running one, such as a sidecar's requests.
func admitLike(spec *corev1.PodSpec, wanted events.Resources, running *state.Pod, controller *events.Controller) {
	added := events.Resources{}
	for name, amount := range running.Spec.Requests {
		// What only the new template states takes the place of a default.
		if asked := controller.Requests[name]; amount > asked && (asked > 0 || wanted[name] == 0) {
			added[name] = amount - asked
		}
	}
	spec.Overhead = kube.ResourceList(added)
}

// admitDefaults gives containers the default requests of their namespace's LimitRanges.
func admitDefaults(spec *corev1.PodSpec, s *state.State, namespace string) {
	for _, name := range slices.Sorted(maps.Keys(s.LimitRanges)) {
		if !strings.HasPrefix(name, namespace+"/") {
			continue
		}
		for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range containers {
				requests := kube.ResourceList(s.LimitRanges[name].DefaultRequests)
				maps.Copy(requests, containers[i].Resources.Requests)
				containers[i].Resources.Requests = requests
			}
		}
	}
}
