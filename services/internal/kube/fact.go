package kube

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// Fact is one object of an events.Changes. It never changes once it is made.
type Fact interface {
	Ref() events.Ref
	AddTo(*events.Changes)
}

// Converted is all that one Kubernetes object says.
type Converted struct {
	// Shape is a pod's. It stands apart because pods share it.
	Shape *events.Shape
	Facts []Fact
	// Urgent is set for what waits on a plan: a pod that the scheduler has refused, or a failed machine.
	Urgent bool
}

// Shapes lets the pods of one list share their shapes. It is by ID.
type Shapes map[string]*events.Shape

// Share gives a pod the first shape that was like its own.
func (known Shapes) Share(c *Converted) {
	if c.Shape != nil {
		c.Shape = cmp.Or(known[c.Shape.ID], c.Shape)
		known[c.Shape.ID] = c.Shape
	}
}

// field is one field of events.Changes.
type field[T any] struct {
	name string
	key  func(*T) string
	add  func(*events.Changes, *T)
}

type fact[T any] struct {
	field *field[T]
	Value T
}

func (f *fact[T]) Ref() events.Ref {
	return events.Ref{Field: f.field.name, Key: f.field.key(&f.Value)}
}

func (f *fact[T]) AddTo(c *events.Changes) { f.field.add(c, &f.Value) }

func (f *field[T]) of(values ...T) []Fact {
	facts := make([]Fact, len(values))
	for i, value := range values {
		facts[i] = &fact[T]{f, value}
	}
	return facts
}

func list[T any](name string, key func(*T) string, in func(*changes) *[]T) *field[T] {
	return &field[T]{name, key, func(c *changes, value *T) { *in(c) = append(*in(c), *value) }}
}

func single[T any](name string, add func(*changes, *T)) *field[T] {
	return &field[T]{name, func(*T) string { return "" }, add}
}

type changes = events.Changes

var (
	settingsField   = single(state.FieldSettings, func(c *changes, v *events.Settings) { c.Settings = v })
	pauseField      = single(state.FieldPause, func(c *changes, v *events.Pause) { c.Pause = v })
	prioritiesField = single(state.FieldPriorities, func(c *changes, v *events.Priorities) { c.Priorities = v })

	shapeField = list(state.FieldShapes, func(v *events.Shape) string { return v.ID },
		func(c *changes) *[]events.Shape { return &c.Shapes })
	podField = list(state.FieldPods, func(v *events.Pod) string { return v.Name },
		func(c *changes) *[]events.Pod { return &c.Pods })
	nodeField = list(state.FieldNodes, func(v *events.Node) string { return v.Name },
		func(c *changes) *[]events.Node { return &c.Nodes })
	groupField = list(state.FieldNodeGroups, func(v *events.NodeGroup) string { return v.ID },
		func(c *changes) *[]events.NodeGroup { return &c.NodeGroups })
	machineField = list(state.FieldMachines, func(v *events.Machine) string { return v.ID },
		func(c *changes) *[]events.Machine { return &c.Machines })
	daemonSetField = list(state.FieldDaemonSets, func(v *events.DaemonSet) string { return v.Name },
		func(c *changes) *[]events.DaemonSet { return &c.DaemonSets })
	controllerField = list(state.FieldControllers, func(v *events.Controller) string { return v.ID },
		func(c *changes) *[]events.Controller { return &c.Controllers })
	namespaceField = list(state.FieldNamespaces, func(v *events.Namespace) string { return v.Name },
		func(c *changes) *[]events.Namespace { return &c.Namespaces })
	limitRangeField = list(state.FieldLimitRanges, func(v *events.LimitRange) string { return v.Name },
		func(c *changes) *[]events.LimitRange { return &c.LimitRanges })
	resourceSliceField = list(state.FieldResourceSlices, func(v *events.ResourceSlice) string { return v.Name },
		func(c *changes) *[]events.ResourceSlice { return &c.ResourceSlices })
	budgetField = list(state.FieldBudgets, func(v *events.Budget) string { return v.Name },
		func(c *changes) *[]events.Budget { return &c.Budgets })
	claimField = list(state.FieldVolumeClaims, func(v *events.VolumeClaim) string { return v.Name },
		func(c *changes) *[]events.VolumeClaim { return &c.VolumeClaims })
	volumeField = list(state.FieldVolumes, func(v *events.Volume) string { return v.Name },
		func(c *changes) *[]events.Volume { return &c.Volumes })
	storageClassField = list(state.FieldStorageClasses, func(v *events.StorageClass) string { return v.Name },
		func(c *changes) *[]events.StorageClass { return &c.StorageClasses })
	attachLimitsField = list(state.FieldAttachLimits, func(v *events.AttachLimits) string { return v.Node },
		func(c *changes) *[]events.AttachLimits { return &c.AttachLimits })
	computeClassField = list(state.FieldComputeClasses, func(v *events.ComputeClass) string { return v.Object },
		func(c *changes) *[]events.ComputeClass { return &c.ComputeClasses })
	commitmentField = list(state.FieldCommitments, func(v *events.Commitment) string { return v.Name },
		func(c *changes) *[]events.Commitment { return &c.Commitments })
	reservationField = list(state.FieldReservations, func(v *events.Reservation) string { return v.Name },
		func(c *changes) *[]events.Reservation { return &c.Reservations })
	problemField = list(state.FieldProblems, func(v *events.Problem) string { return v.Object },
		func(c *changes) *[]events.Problem { return &c.Problems })
)

// SettingsFact carries the cluster's settings.
func SettingsFact(s events.Settings) Fact { return settingsField.of(s)[0] }

// ShapeFact carries a shape.
func ShapeFact(s *events.Shape) Fact { return shapeField.of(*s)[0] }

// ProblemFact carries a problem.
func ProblemFact(p events.Problem) Fact { return problemField.of(p)[0] }

// InventoryFacts carries all that a provider has, with the problems of one object joined.
func InventoryFacts(inventory provider.Inventory) []Fact {
	var problems []events.Problem
	at := map[string]int{}
	for _, p := range inventory.Problems {
		if i, seen := at[p.Object]; seen {
			problems[i].Message += "; " + p.Message
			problems[i].StopsScaleDown = problems[i].StopsScaleDown || p.StopsScaleDown
			continue
		}
		at[p.Object] = len(problems)
		problems = append(problems, p)
	}
	return slices.Concat(groupField.of(inventory.NodeGroups...), machineField.of(inventory.Machines...),
		reservationField.of(inventory.Reservations...), commitmentField.of(inventory.Commitments...), problemField.of(problems...))
}
