// Package whatif works out what applying manifests to a cluster would change.
package whatif

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// Answer is a cluster with the added objects, its plan, and how that differs from the plan without them.
type Answer struct {
	State  *state.State
	Plan   *events.Plan
	Effect *Effect
}

// Ask plans a cluster with and without the added objects. Known are the manifests that the snapshot was made from, if any.
func Ask(snapshot *events.Changes, now events.Time, known []manifest.Object, input manifest.Input) (*Answer, error) {
	added, err := readAdditions(known, input)
	if err != nil {
		return nil, err
	}
	a := applier{state: state.Of(snapshot, now), problems: added.problems}
	if err := a.applyAll(added, *snapshot.Settings); err != nil {
		return nil, err
	}
	without, with := plan.Preview(state.Of(snapshot, now), now), plan.Preview(a.state, now)
	effect := &Effect{Workloads: a.workloads, Difference: Compare(without, with), Hooks: added.hooks}
	if slices.ContainsFunc(a.workloads, func(w Workload) bool { return w.Max > 0 }) {
		most := applier{state: state.Of(snapshot, now), atMaximum: true}
		if err := most.applyAll(added, *snapshot.Settings); err != nil {
			a.problems.add("--add", "the autoscalers' maximum is not planned: %v", err)
		} else {
			effect.AtMaximum = new(Compare(without, plan.Preview(most.state, now)))
		}
	}
	if len(a.workloads)+len(a.problems) == 0 && !slices.ContainsFunc(added.others, asksForRoom) {
		a.problems.add("--add", "the files hold no workload, so no pod is added")
	}
	for _, problem := range a.problems {
		effect.Incomplete = append(effect.Incomplete, problem.Object)
	}
	with.Problems = append(with.Problems, a.problems...)
	return &Answer{State: a.state, Plan: with, Effect: effect}, nil
}

func asksForRoom(o manifest.Object) bool {
	return o.Kind == "CapacityBuffer" || o.Kind == "ProvisioningRequest"
}
