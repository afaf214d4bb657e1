package replicas

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"
)

func n(text string) *intstr.IntOrString { return new(intstr.Parse(text)) }

func TestAllocate(t *testing.T) {
	for _, c := range []struct {
		name     string
		total    int
		strategy Strategy
		subsets  []Subset
		want     []int
	}{
		{"fixed counts below the total", 6, Fixed, []Subset{{Replicas: n("1")}, {Replicas: n("1")}, {Replicas: n("3")}}, []int{1, 1, 3}},
		{"a number, a percentage and the rest", 6, Fixed, []Subset{{Replicas: n("1")}, {Replicas: n("50%")}, {}}, []int{1, 3, 2}},
		{"halves round up", 5, Fixed, []Subset{{Replicas: n("10%")}, {}}, []int{1, 4}},
		{"the odd one stays where it runs", 7, Fixed, []Subset{{Name: "a", Current: 3}, {Name: "b", Current: 2}}, []int{4, 3}},
		{"or goes to the last name", 7, Fixed, []Subset{{Name: "c"}, {Name: "a"}, {Name: "b"}}, []int{3, 2, 2}},
		{"growth in order", 6, Fixed, []Subset{{Max: n("4")}, {}}, []int{4, 2}},
		{"minimums first", 6, Fixed, []Subset{{}, {Min: n("2")}}, []int{4, 2}},
		{"minimums while they last", 3, Fixed, []Subset{{Min: n("2")}, {Min: n("2")}}, []int{2, 1}},
		{"the first takes all", 6, Adaptive, []Subset{{}, {}}, []int{6, 0}},
		{"a full subset overflows", 6, Adaptive, []Subset{{Full: true, Held: 2}, {Max: n("3")}, {}}, []int{2, 3, 1}},
		{"but keeps its minimum", 6, Adaptive, []Subset{{Full: true, Min: n("2")}, {}}, []int{2, 4}},
		{"pods do not move back", 7, Adaptive, []Subset{{Held: 2}, {Held: 4}}, []int{3, 4}},
		{"shrinking is in reverse", 3, Adaptive, []Subset{{Held: 2}, {Held: 2}, {Held: 2}}, []int{2, 1, 0}},
		{"and respects minimums", 4, Adaptive, []Subset{{Held: 4}, {Held: 2, Min: n("1")}}, []int{3, 1}},
		{"with all full the rest waits", 6, Adaptive, []Subset{{Full: true, Held: 1}, {Full: true, Held: 1, Max: n("3")}}, []int{3, 3}},
		{"reserved pods get stand-ins", 6, Reserving,
			[]Subset{{Max: n("4"), Current: 4, Held: 1, Reserved: 3, Full: true}, {}}, []int{4, 5}},
		{"and stop their subset growing", 9, Reserving, []Subset{{Current: 4, Held: 3, Reserved: 1, Full: true}, {}}, []int{4, 6}},
		{"unproven growth takes nothing away", 6, Reserving, []Subset{{Current: 2, Held: 2, Full: true}, {}}, []int{6, 4}},
	} {
		if got, err := Allocate(c.total, c.subsets, c.strategy); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, %v, want %v", c.name, got, err, c.want)
		}
	}
}

func TestAllocateRefuses(t *testing.T) {
	for want, subsets := range map[string][]Subset{
		"there must be at least one":               nil,
		"add up to 4, above the total of 3":        {{Replicas: n("50%")}, {Replicas: n("50%")}},
		"subsets[1].replicas must not be negative": {{}, {Replicas: n("-1")}},
		`but is "2"`:                         {{Replicas: new(intstr.FromString("2"))}, {}},
		`but is "1.5%"`:                      {{Min: n("1.5%")}},
		`but is "101%"`:                      {{Max: n("101%")}, {}},
		"comes to 3, above maxReplicas at 2": {{Min: n("90%"), Max: n("2")}, {}},
		"must have no maxReplicas":           {{Max: n("5")}},
		"cannot be mixed":                    {{Replicas: n("1")}, {Min: n("1")}},
	} {
		if _, err := Allocate(3, subsets, Fixed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := Allocate(3, []Subset{{Replicas: n("1")}, {}}, Adaptive); err == nil {
		t.Error("Adaptive accepted a fixed count")
	}
}

func TestBoundedAllocationPlacesEveryReplicaAndGrowsSteadily(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		small := rapid.IntRange(0, 9)
		subsets := make([]Subset, rapid.IntRange(1, 5).Draw(t, "subsets"))
		unbounded := rapid.IntRange(0, len(subsets)-1).Draw(t, "unbounded")
		for i := range subsets {
			least := small.Draw(t, "min")
			subsets[i] = Subset{Min: n(fmt.Sprint(least)), Held: small.Draw(t, "held"), Full: rapid.Bool().Draw(t, "full")}
			if i != unbounded {
				subsets[i].Max = n(fmt.Sprint(least + small.Draw(t, "room")))
			}
		}
		strategy := rapid.SampledFrom([]Strategy{Fixed, Adaptive}).Draw(t, "strategy")
		before := make([]int, len(subsets))
		for total := range 80 {
			counts, err := Allocate(total, subsets, strategy)
			sum := 0
			for i, count := range counts {
				if sum += count; count < before[i] || (i != unbounded && count > subsets[i].Max.IntValue()) {
					t.Fatalf("%v follows %v", counts, before)
				}
			}
			if err != nil || sum != total {
				t.Fatalf("%d became %v, %v", total, counts, err)
			}
			before = counts
		}
	})
}
