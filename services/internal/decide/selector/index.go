package selector

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Index finds which of many selectors match a set of labels, without trying them all.
type Index struct {
	selectors []*events.Selector
	// compiled is filled as they are tried.
	compiled []labels.Selector
	// byLabel has a selector under each value of one key that it requires. The others have no such key.
	byLabel map[label][]int
	others  []int
}

type label struct{ key, value string }

// NewIndex files each selector under its rarest requirement, since a chart's workloads share most of theirs.
func NewIndex(selectors []*events.Selector) *Index {
	x := &Index{selectors: selectors, compiled: make([]labels.Selector, len(selectors)), byLabel: map[label][]int{}}
	uses := map[label]int{}
	for _, s := range selectors {
		for _, r := range requiredValues(s) {
			uses[label{r.Key, r.Values[0]}]++
		}
	}
	for i, s := range selectors {
		required := requiredValues(s)
		if len(required) == 0 {
			x.others = append(x.others, i)
			continue
		}
		rarest := slices.MinFunc(required, func(a, b events.Requirement) int {
			return uses[label{a.Key, a.Values[0]}] - uses[label{b.Key, b.Values[0]}]
		})
		for _, value := range rarest.Values {
			x.byLabel[label{rarest.Key, value}] = append(x.byLabel[label{rarest.Key, value}], i)
		}
	}
	return x
}

func requiredValues(s *events.Selector) []events.Requirement {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Requirements),
		func(r events.Requirement) bool { return r.Operator != "In" || len(r.Values) == 0 })
}

// Matching returns the positions of the selectors that match, in order.
func (x *Index) Matching(set map[string]string) []int {
	candidates := slices.Clone(x.others)
	for key, value := range set {
		candidates = append(candidates, x.byLabel[label{key, value}]...)
	}
	slices.Sort(candidates)
	return slices.DeleteFunc(slices.Compact(candidates), func(i int) bool {
		if x.compiled[i] == nil {
			x.compiled[i] = Compile(x.selectors[i])
		}
		return !x.compiled[i].Matches(labels.Set(set))
	})
}
