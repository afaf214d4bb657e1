package whatif

import (
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/selector"
	"evenkeel.dev/evenkeel/services/internal/state"
)

// rollout compares a template with the newest running pod. It says whether all pods are replaced, and why or why not.
func rollout(_ *state.State, wanted events.Shape, newest *state.Pod) (replaced bool, note string) {
	before := newest.Spec.Requests
	switch {
	case exceeds(wanted.Requests, before):
		return true, "its pods ask for more than they do now, so all are replaced"
	case wantsOtherNodes(wanted, newest.Spec):
		return true, "its pods ask for other nodes than they do now, so all are replaced"
	}
	return false, ""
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
