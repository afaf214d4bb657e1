package selector_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
)

func TestAnIndexFindsWhatTryingEverySelectorDoes(t *testing.T) {
	word := rapid.SampledFrom([]string{"a", "b", "c"})
	requirement := rapid.Custom(func(t *rapid.T) events.Requirement {
		operator := rapid.SampledFrom([]string{"In", "In", "NotIn", "Exists", "DoesNotExist"}).Draw(t, "operator")
		return events.Requirement{Key: word.Draw(t, "key"), Operator: operator, Values: rapid.SliceOfN(word, 0, 2).Draw(t, "values")}
	})
	one := rapid.Map(rapid.SliceOfN(requirement, 0, 3), func(all []events.Requirement) events.Selector {
		return events.Selector{Requirements: all}
	})
	rapid.Check(t, func(t *rapid.T) {
		selectors, set := rapid.SliceOfN(rapid.Ptr(one, true), 0, 20).Draw(t, "selectors"), rapid.MapOfN(word, word, 0, 3).Draw(t, "labels")
		var want []int
		for i, s := range selectors {
			if selector.Matches(s, set) {
				want = append(want, i)
			}
		}
		if got := selector.NewIndex(selectors).Matching(set); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
