package explain

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

func TestPodsAreToldWhatThePlanDecides(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := scenario.New(1)
		for i := range rapid.IntRange(1, 4).Draw(t, "groups") {
			cpu, nodes := rapid.SampledFrom([]int{4, 8}).Draw(t, "cpu"), rapid.IntRange(0, 2).Draw(t, "nodes")
			c.Do(t, fmt.Sprintf("group g%d zone=z%d cpu=%d nodes=%d max=3", i, i%3, cpu, nodes))
		}
		for i := range rapid.IntRange(1, 4).Draw(t, "workloads") {
			c.Do(t, rapid.SampledFrom([]string{"", "run 10s", "run 10m"}).Draw(t, "wait"))
			c.Do(t, fmt.Sprintf("pods w%d count=%d cpu=%d %s", i, rapid.IntRange(1, 6).Draw(t, "count"), rapid.IntRange(1, 9).Draw(t, "request"),
				rapid.SampledFrom([]string{"", "spread=zone", "apart=host", "select=zone:z1"}).Draw(t, "rule")))
		}
		c.Apply(groups.Compute(c.State, c.Now), c.Now)
		made, _ := plan.Make(c.State, c.Now, plan.Options{ScaleUpOnly: true})
		want, got := map[string]int{}, map[string]int{}
		for _, u := range made.Unplaced {
			want[u.Owner+" unplaced"] = u.Count
		}
		for _, d := range made.Awaiting {
			want[d.Owner+" awaiting"] = d.Count
		}
		for _, pod := range census.Waiting(c.Cluster) {
			a, err := Ask(c.State, c.Now, Question{Kind: "pod", Name: pod.Name})
			switch {
			case err != nil:
				t.Fatal(err)
			case strings.HasPrefix(a.Summary, "is pending, and no"):
				got[pod.Owner+" unplaced"]++
			case !strings.HasPrefix(a.Summary, "fits node"):
				got[pod.Owner+" awaiting"]++
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("the answers differ from the plan (-plan +answers):\n%s", diff)
		}
		if again, _ := plan.Make(c.State, c.Now, plan.Options{ScaleUpOnly: true}); !cmp.Equal([]*events.Plan{made}, []*events.Plan{again}) {
			t.Fatal("asking changed the state")
		}
	})
}
