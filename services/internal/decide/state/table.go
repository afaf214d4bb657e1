package state

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
)

// table holds the objects of one kind, by key.
type table[T any] map[string]*T

// lists holds objects under keys, in no fixed order and without empty lists.
// Removal searches a list, which costs less than a map for each key would.
type lists[K comparable, T any] map[K][]*T

func (x lists[K, T]) put(under K, o *T) { x[under] = append(x[under], o) }

func (x lists[K, T]) remove(under K, o *T) {
	if rest := without(x[under], o); len(rest) > 0 {
		x[under] = rest
	} else {
		delete(x, under)
	}
}

func without[T any](list []*T, o *T) []*T {
	at, last := slices.Index(list, o), len(list)-1
	if at < 0 {
		return list
	}
	list[at] = list[last]
	list[last] = nil
	return list[:last]
}

// count keeps no zeros.
func count[K comparable](counts map[K]int, key K, by int) {
	if counts[key] += by; counts[key] == 0 {
		delete(counts, key)
	}
}

// Add adds times × more to total.
func Add(total, more events.Resources, times int64) {
	for name, amount := range more {
		if total[name] += amount * times; total[name] == 0 {
			delete(total, name)
		}
	}
}
