package storage

import (
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
)

func TestTheNewestDefaultClassWins(t *testing.T) {
	class := func(name string, created events.Time) events.StorageClass {
		return events.StorageClass{Name: name, Default: true, Created: created}
	}
	for want, classes := range map[string][]events.StorageClass{
		"":          {{Name: "plain"}},
		"newer":     {class("a", 1), class("newer", 2), class("z", 1), {Name: "plain", Created: 3}},
		"first":     {class("second", 1), class("first", 1)},
		"unapplied": {class("a", 1), class("unapplied", 0)},
	} {
		byName := map[string]*events.StorageClass{}
		for _, class := range classes {
			byName[class.Name] = &class
		}
		if got := DefaultClass(byName); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
