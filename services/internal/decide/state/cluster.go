package state

import (
	"cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

// Cluster is all that the watcher has said. Readers must not write to it.
type Cluster struct {
	Settings   settings.Settings
	Pause      events.Pause
	Priorities events.Priorities

	NodeGroups     table[events.NodeGroup]
	DaemonSets     table[events.DaemonSet]
	Controllers    table[events.Controller]
	Namespaces     table[events.Namespace]
	LimitRanges    table[events.LimitRange]
	ResourceSlices table[events.ResourceSlice]
	Budgets        table[events.Budget]
	VolumeClaims   table[events.VolumeClaim]
	Volumes        table[events.Volume]
	StorageClasses table[events.StorageClass]
	AttachLimits   table[events.AttachLimits]
	ComputeClasses table[events.ComputeClass] // by Object
	Commitments    table[events.Commitment]
	Reservations   table[events.Reservation]
	Problems       table[events.Problem]
	hosts
	shapes
	pods
	copies
}

func newCluster() *Cluster {
	c := &Cluster{
		Settings:   settings.Default(),
		NodeGroups: table[events.NodeGroup]{},
		DaemonSets: table[events.DaemonSet]{}, Controllers: table[events.Controller]{}, Namespaces: table[events.Namespace]{},
		Budgets: table[events.Budget]{}, StorageClasses: table[events.StorageClass]{}, AttachLimits: table[events.AttachLimits]{},
		ComputeClasses: table[events.ComputeClass]{}, Commitments: table[events.Commitment]{},
		Reservations: table[events.Reservation]{}, Problems: table[events.Problem]{},
		LimitRanges: table[events.LimitRange]{}, ResourceSlices: table[events.ResourceSlice]{},
		hosts: newHosts(), copies: newCopies(),
	}
	c.makeRoom(&intake{})
	return c
}

func (c *Cluster) apply(b *events.Changes) {
	var in intake
	c.put(b, &in)
	c.admit(&in)
}

// put folds a batch, but for the kinds that it leaves to the intake.
func (c *Cluster) put(b *events.Changes, in *intake) {
	in.take(b, &c.copies)
	if b.Settings != nil {
		c.putSettings(*b.Settings)
	}
	c.Pause = *cmp.Or(b.Pause, &c.Pause)
	c.Priorities = *cmp.Or(b.Priorities, &c.Priorities)
	for _, m := range b.Machines {
		m.NodeGroup = c.text(m.NodeGroup)
		c.putMachine(&m)
	}
	c.NodeGroups.putAll(b.NodeGroups, func(o *events.NodeGroup) string { return o.ID })
	c.DaemonSets.putAll(b.DaemonSets, func(o *events.DaemonSet) string { return o.Name })
	for _, controller := range b.Controllers {
		controller.Requests = c.amounts(controller.Requests)
		c.Controllers[controller.ID] = &controller
	}
	c.LimitRanges.putAll(b.LimitRanges, func(o *events.LimitRange) string { return o.Name })
	c.ResourceSlices.putAll(b.ResourceSlices, func(o *events.ResourceSlice) string { return o.Name })
	c.Namespaces.putAll(b.Namespaces, func(o *events.Namespace) string { return o.Name })
	c.Budgets.putAll(b.Budgets, func(o *events.Budget) string { return o.Name })
	c.StorageClasses.putAll(b.StorageClasses, func(o *events.StorageClass) string { return o.Name })
	c.AttachLimits.putAll(b.AttachLimits, func(o *events.AttachLimits) string { return o.Node })
	c.ComputeClasses.putAll(b.ComputeClasses, func(o *events.ComputeClass) string { return o.Object })
	c.Commitments.putAll(b.Commitments, func(o *events.Commitment) string { return o.Name })
	c.Reservations.putAll(b.Reservations, func(o *events.Reservation) string { return o.Name })
	c.Problems.putAll(b.Problems, func(o *events.Problem) string { return o.Object })
}

func (c *Cluster) putSettings(given events.Settings) {
	var err error
	delete(c.Problems, "Settings")
	if c.Settings, err = settings.Parse(given); err != nil {
		c.distrust("Settings", err.Error())
	}
}

// distrust reports damage that only the next snapshot repairs.
func (c *Cluster) distrust(object, message string) {
	c.Problems[object] = &events.Problem{Object: object, Message: message, StopsScaleDown: true}
}

func (c *Cluster) remove(ref events.Ref) {
	switch ref.Field {
	case FieldPause:
		c.Pause = events.Pause{}
	case FieldPriorities:
		c.Priorities = events.Priorities{}
	case FieldShapes:
		c.removeShape(ref.Key)
	case FieldPods:
		c.removePod(ref.Key)
	case FieldMachines:
		c.removeMachine(ref.Key)
	case FieldNodes:
		c.removeNode(ref.Key, c.Loads)
	case FieldNodeGroups:
		delete(c.NodeGroups, ref.Key)
	case FieldDaemonSets:
		delete(c.DaemonSets, ref.Key)
	case FieldControllers:
		delete(c.Controllers, ref.Key)
	case FieldNamespaces:
		delete(c.Namespaces, ref.Key)
	case FieldLimitRanges:
		delete(c.LimitRanges, ref.Key)
	case FieldResourceSlices:
		delete(c.ResourceSlices, ref.Key)
	case FieldBudgets:
		delete(c.Budgets, ref.Key)
	case FieldVolumeClaims:
		delete(c.VolumeClaims, ref.Key)
	case FieldVolumes:
		delete(c.Volumes, ref.Key)
	case FieldStorageClasses:
		delete(c.StorageClasses, ref.Key)
	case FieldAttachLimits:
		delete(c.AttachLimits, ref.Key)
	case FieldComputeClasses:
		delete(c.ComputeClasses, ref.Key)
	case FieldCommitments:
		delete(c.Commitments, ref.Key)
	case FieldReservations:
		delete(c.Reservations, ref.Key)
	case FieldProblems:
		delete(c.Problems, ref.Key)
	}
}

// Expendable says whether pods of a shape are too unimportant to add or keep a node.
func (c *Cluster) Expendable(s *events.Shape) bool {
	return s.Priority != nil && *s.Priority < c.Settings.Up.PriorityCutoff
}

// ControllerOf returns a pod's controller, if that is one of Kubernetes' own and is known.
func (c *Cluster) ControllerOf(p *Pod) *events.Controller {
	if p.OwnerGroup != "" {
		return nil
	}
	return c.Controllers[p.Owner]
}
