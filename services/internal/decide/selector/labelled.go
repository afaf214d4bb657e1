package selector

import (
	"maps"
	"slices"
)

// Labelled finds which of many objects a node selector may match, without trying them all.
type Labelled[T any] struct {
	all      []T
	labelsOf func(T) map[string]string
	// byKey has the objects by their value of each key that has been asked for.
	byKey map[string]map[string][]T
}

// NewLabelled indexes nothing yet.
func NewLabelled[T any](all []T, labelsOf func(T) map[string]string) Labelled[T] {
	return Labelled[T]{all, labelsOf, map[string]map[string][]T{}}
}

// Candidates returns, in order, some objects among which are all that have the required labels.
func (x Labelled[T]) Candidates(required map[string]string) []T {
	fewest := x.all
	for _, key := range slices.Sorted(maps.Keys(required)) {
		if having := x.byValue(key)[required[key]]; len(having) < len(fewest) {
			fewest = having
		}
	}
	return fewest
}

func (x Labelled[T]) byValue(key string) map[string][]T {
	if x.byKey[key] == nil {
		x.byKey[key] = map[string][]T{}
		for _, one := range x.all {
			if value, has := x.labelsOf(one)[key]; has {
				x.byKey[key][value] = append(x.byKey[key][value], one)
			}
		}
	}
	return x.byKey[key]
}
