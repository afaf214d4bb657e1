package storage

import (
	"cmp"
	"math"

	"evenkeel.dev/evenkeel/pkg/events"
)

// DefaultClass returns the class that Kubernetes gives a claim which names none, or "".
// Of several defaults that is the newest, and then the first by name. One without a date has yet to be created.
func DefaultClass(classes map[string]*events.StorageClass) (name string) {
	var newest events.Time
	for _, class := range classes {
		created := cmp.Or(class.Created, math.MaxInt64)
		if class.Default && (name == "" || created > newest || created == newest && class.Name < name) {
			name, newest = class.Name, created
		}
	}
	return name
}
