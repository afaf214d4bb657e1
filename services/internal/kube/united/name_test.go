package united

import (
	"slices"
	"testing"
)

func TestAWorkloadsNameShowsItsParent(t *testing.T) {
	for workload, want := range map[string][]string{
		workloadName("evenkeel.dev/v1alpha1", "web", "on-demand"):  {"web"},
		workloadName("apps.kruise.io/v1alpha1", "web-api", "spot"): {"web-api"},
		"web-api-spot-x2k4p": {"web", "web-api"},
		"web-page-cache":     nil,
	} {
		if got := ParentsOf(workload); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", workload, got, want)
		}
	}
}
