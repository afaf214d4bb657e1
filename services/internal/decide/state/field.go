package state

import (
	"reflect"

	"evenkeel.dev/evenkeel/pkg/events"
)

type batch = events.Changes

// Field is one field of events.Changes, which carries objects of type T.
type Field[T any] struct {
	Name string
	// Key returns what events.Ref calls an object.
	Key func(*T) string
	Add func(*events.Changes, *T)
}

// Regroup says when a change calls for a new grouping.
type Regroup int

const (
	// NoRegroup is for what no template depends on.
	NoRegroup Regroup = iota
	// RegroupSoon is for what belongs to one node, since nodes change in crowds and seldom move a template.
	RegroupSoon
	// RegroupNow is for what says what a group is.
	RegroupNow
)

// folding is how one field is folded.
type folding struct {
	name    string
	regroup Regroup
	present func(*batch) bool
	put     func(*Cluster, *batch)
	remove  func(c *Cluster, key string)
}

// foldings has an entry for each declared field.
var foldings []folding

// single declares a field of one object. Its removal sets the zero value.
func single[T any](name string, regroup Regroup, in func(*batch) **T, set func(*Cluster, T)) *Field[T] {
	foldings = append(foldings, folding{
		name: name, regroup: regroup,
		present: func(b *batch) bool { return *in(b) != nil },
		put: func(c *Cluster, b *batch) {
			if object := *in(b); object != nil {
				set(c, *object)
			}
		},
		remove: func(c *Cluster, _ string) { set(c, *new(T)) },
	})
	return &Field[T]{Name: name, Key: func(*T) string { return "" }, Add: func(b *batch, object *T) { *in(b) = object }}
}

// keyed declares a list whose objects are kept in a table.
func keyed[T any](name string, regroup Regroup, in func(*batch) *[]T, kept func(*Cluster) *table[T]) *Field[T] {
	put := func(c *Cluster, b *batch) {
		if *kept(c) == nil {
			*kept(c) = table[T]{}
		}
		for _, object := range *in(b) {
			(*kept(c))[firstField(&object)] = &object
		}
	}
	remove := func(c *Cluster, key string) { delete(*kept(c), key) }
	return list(folding{name: name, regroup: regroup, put: put, remove: remove}, in)
}

// numerous declares a list whose objects are indexed or share memory, so that Cluster.put has code for them.
func numerous[T any](name string, regroup Regroup, in func(*batch) *[]T, remove func(*Cluster, string)) *Field[T] {
	return list(folding{name: name, regroup: regroup, put: func(*Cluster, *batch) {}, remove: remove}, in)
}

func list[T any](f folding, in func(*batch) *[]T) *Field[T] {
	f.present = func(b *batch) bool { return len(*in(b)) > 0 }
	foldings = append(foldings, f)
	return &Field[T]{Name: f.name, Key: firstField[T], Add: func(b *batch, object *T) { *in(b) = append(*in(b), *object) }}
}

// firstField is an object's key, as events.Ref promises.
func firstField[T any](object *T) string { return reflect.ValueOf(object).Elem().Field(0).String() }

// foldingOf returns nil for a field that only a later release knows.
func foldingOf(ref events.Ref) *folding {
	for i := range foldings {
		if foldings[i].name == ref.Field {
			return &foldings[i]
		}
	}
	return nil
}

// RegroupAfter says when the kinds in a batch call for a new grouping. A removal is never pressing.
func RegroupAfter(b *events.Changes) Regroup {
	soonest := NoRegroup
	for _, f := range foldings {
		if f.present(b) {
			soonest = max(soonest, f.regroup)
		}
	}
	for _, ref := range b.Removed {
		if f := foldingOf(ref); f != nil && f.regroup != NoRegroup {
			soonest = max(soonest, RegroupSoon)
		}
	}
	return soonest
}
