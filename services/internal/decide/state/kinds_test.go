package state

import (
	"reflect"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
)

// withOne returns a batch that has one object in a field, and what events.Ref calls that object.
func withOne(field reflect.StructField) (*events.Changes, events.Ref) {
	b, object := &events.Changes{}, reflect.New(field.Type.Elem())
	ref := events.Ref{Field: strings.Split(field.Tag.Get("json"), ",")[0]}
	if to := reflect.ValueOf(b).Elem().FieldByIndex(field.Index); to.Kind() == reflect.Pointer {
		to.Set(object)
	} else {
		ref.Key = "key"
		object.Elem().Field(0).SetString(ref.Key)
		to.Set(reflect.Append(to, object.Elem()))
	}
	return b, ref
}

func TestEveryFieldOfChangesIsFoldedAndRemoved(t *testing.T) {
	for field := range reflect.TypeFor[events.Changes]().Fields() {
		if field.Name == "Removed" {
			continue
		}
		b, ref := withOne(field)
		if f := foldingOf(ref); f == nil || !f.present(b) {
			t.Errorf("kinds.go does not declare %s as %q", field.Name, ref.Field)
			continue
		}
		if ref.Key == "" {
			continue
		}
		s := Of(&events.Changes{Shapes: []events.Shape{{}}}, 1) // the pod's
		holds := func() bool {
			return reflect.ValueOf(s.Cluster).Elem().FieldByName(field.Name).MapIndex(reflect.ValueOf(ref.Key)).IsValid()
		}
		if s.Apply(b, 2); !holds() {
			t.Errorf("Cluster.%s lacks an object that was put", field.Name)
		}
		if s.Apply(&events.Changes{Removed: []events.Ref{{Field: "ofALaterRelease", Key: ref.Key}, ref}}, 3); holds() {
			t.Errorf("Cluster.%s keeps an object that was removed", field.Name)
		}
	}
}

func TestASingleObjectStaysUntilItIsRemoved(t *testing.T) {
	s := Of(&events.Changes{Pause: &events.Pause{ScaleUp: true}}, 1)
	if s.Apply(&events.Changes{}, 2); !s.Pause.ScaleUp {
		t.Error("a batch that says nothing of the pause has ended it")
	}
	if s.Apply(&events.Changes{Removed: []events.Ref{{Field: "pause"}}}, 3); s.Pause.ScaleUp {
		t.Error("the pause outlasts its removal")
	}
}

func TestABatchRegroupsAsSoonAsAnyOfItsKindsAsks(t *testing.T) {
	nodes, budgets := make([]events.Node, 1), make([]events.Budget, 1)
	for i, c := range []struct {
		changes events.Changes
		want    Regroup
	}{
		{events.Changes{Budgets: budgets, Removed: []events.Ref{{Field: FieldPods}, {Field: "ofALaterRelease"}}}, NoRegroup},
		{events.Changes{Budgets: budgets, Nodes: nodes}, RegroupSoon},
		{events.Changes{Removed: []events.Ref{{Field: "daemonSets"}}}, RegroupSoon},
		{events.Changes{Settings: &events.Settings{}, Nodes: nodes, Removed: []events.Ref{{Field: FieldNodes}}}, RegroupNow},
	} {
		if got := RegroupAfter(&c.changes); got != c.want {
			t.Errorf("batch %d: got %d, want %d", i, got, c.want)
		}
	}
}
