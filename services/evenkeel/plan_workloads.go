package main

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/proportional"
	"evenkeel.dev/evenkeel/services/subsets"
)

// planWorkloads adds the managed workloads to a plan: those among objects, and those of the cluster if live is not nil.
func planWorkloads(ctx context.Context, plan *events.Plan, s *state.State, objects []manifest.Object, live *rest.Config) {
	for _, source := range []struct {
		what    string
		fetch   func(context.Context, *rest.Config) ([]manifest.Object, error)
		preview func(*events.Plan, *state.State, []manifest.Object)
	}{
		{"ProportionalWorkloads", proportional.Fetch, proportional.Preview},
		{"UnitedDeployments", subsets.Fetch, subsets.Preview},
	} {
		all := objects
		if live != nil {
			fetched, err := source.fetch(ctx, live)
			if err != nil {
				plan.Problems = append(plan.Problems, events.Problem{Object: source.what, Message: "they cannot be read: " + err.Error()})
			}
			all = slices.Concat(objects, fetched)
		}
		source.preview(plan, s, all)
	}
	slices.SortStableFunc(plan.Workloads, func(a, b events.WorkloadChange) int { return cmp.Compare(a.Workload, b.Workload) })
	slices.SortStableFunc(plan.Problems, func(a, b events.Problem) int { return cmp.Compare(a.Object, b.Object) })
}
