package state

import "evenkeel.dev/evenkeel/pkg/events"

// The values of events.Ref.Field.
const (
	FieldSettings       = "settings"
	FieldPause          = "pause"
	FieldPriorities     = "priorities"
	FieldShapes         = "shapes"
	FieldPods           = "pods"
	FieldNodes          = "nodes"
	FieldNodeGroups     = "nodeGroups"
	FieldMachines       = "machines"
	FieldDaemonSets     = "daemonSets"
	FieldControllers    = "controllers"
	FieldNamespaces     = "namespaces"
	FieldBudgets        = "budgets"
	FieldVolumeClaims   = "volumeClaims"
	FieldVolumes        = "volumes"
	FieldStorageClasses = "storageClasses"
	FieldAttachLimits   = "attachLimits"
	FieldComputeClasses = "computeClasses"
	FieldCommitments    = "commitments"
	FieldReservations   = "reservations"
	FieldProblems       = "problems"
)

// table holds the objects of one kind, by key.
type table[T any] map[string]*T

func (t table[T]) putAll(objects []T, key func(*T) string) {
	for _, o := range objects {
		t[key(&o)] = &o
	}
}

// index is a set of tables, without the empty ones.
type index[T any] map[string]table[T]

func (x index[T]) put(under, key string, o *T) {
	if x[under] == nil {
		x[under] = table[T]{}
	}
	x[under][key] = o
}

func (x index[T]) remove(under, key string) {
	delete(x[under], key)
	if len(x[under]) == 0 {
		delete(x, under)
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
