package simulate

import (
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	softTaint = "DeletionCandidateOfClusterAutoscaler"
	// softTaintPeriod is the time to which --max-bulk-soft-taint-count applies.
	softTaintPeriod = 10 * time.Second
)

// Actuator carries out plans as the service of that name does.
type Actuator struct {
	t         *Timeline
	cloud     *Cloud
	workloads *Workloads
	drains    *drains

	unneeded []string
	// softTaintWrites counts those of the last softTaintPeriod.
	softTaintWrites int
}

func newActuator(t *Timeline, cloud *Cloud, workloads *Workloads) *Actuator {
	a := &Actuator{t: t, cloud: cloud, workloads: workloads, drains: &drains{t: t, cloud: cloud, workloads: workloads}}
	t.followChanges(a.openOverdue)
	return a
}

// Act begins a plan's orders, and publishes their outcomes as they end. In a dry run it does nothing.
func (a *Actuator) Act(p *events.Plan) {
	if a.t.Settings.DryRun {
		return
	}
	for _, order := range p.DeleteGroups {
		result, message := a.cloud.deleteGroup(order)
		a.t.Publish(&events.Outcome{Plan: p.ID, Order: order.Order, NodeGroup: order.NodeGroup, Result: result, Message: message})
	}
	for _, order := range p.CreateGroups {
		a.t.After(a.cloud.CreationTime, func() {
			result, message := a.cloud.createGroup(order)
			a.t.Publish(&events.Outcome{Plan: p.ID, Order: order.Order, NodeGroup: order.NodeGroup, Result: result, Message: message})
		})
	}
	for _, order := range p.ScaleUp {
		scaleUp := func() {
			result, message := a.cloud.scaleUp(order)
			a.t.Publish(&events.Outcome{Plan: p.ID, Order: order.Order, NodeGroup: order.NodeGroup, Result: result, Message: message})
		}
		if slices.ContainsFunc(p.CreateGroups, func(c events.CreateGroup) bool { return c.NodeGroup == order.NodeGroup }) {
			a.t.After(a.cloud.CreationTime, scaleUp)
		} else {
			scaleUp()
		}
	}
	for _, order := range p.Release {
		a.drains.release(order)
	}
	for _, placement := range p.Placements {
		a.nominate(placement.Withdrawn, placement.Node, "")
		a.nominate(placement.Pods, "", placement.Node)
		if placement.Open {
			a.open(placement.Node)
		}
	}
	for _, order := range p.Cancel {
		result, message := a.cloud.cancel(order)
		a.t.Publish(&events.Outcome{Plan: p.ID, Order: order.Order, NodeGroup: order.NodeGroup, Result: result, Message: message})
	}
	for _, order := range p.ScaleDown {
		a.drains.start(p.ID, order)
	}
	if !p.ScaleUpOnly {
		a.unneeded = p.Unneeded
		a.writeSoftTaints()
	}
}

// ForbidSurges takes away the right to start a successor first.
func (a *Actuator) ForbidSurges() { a.drains.mayNotSurge = true }

// nominate changes the nominations of the pods that have no node, and the expected one.
func (a *Actuator) nominate(names []string, from, to string) {
	for _, name := range names {
		if pod := a.t.Pods[name]; pod != nil && pod.Node == "" && pod.NominatedNode == from {
			changed := pod.Pod
			changed.NominatedNode, changed.Steered = to, to != ""
			a.t.putPod(changed)
		}
	}
}

func (a *Actuator) open(name string) {
	if hasTaint(a.t.Nodes[name], groups.PlacingTaint) && !a.t.Settings.DryRun {
		a.t.editNode(name, func(node *events.Node) { untaint(node, groups.PlacingTaint) })
		a.workloads.StartDaemons(name)
	}
}

// openOverdue lifts the placing taints that no plan lifts in time.
func (a *Actuator) openOverdue(changes *events.Changes) {
	grace := state.PlacingLimit
	if !a.t.Settings.Up.Steer {
		grace = 0
	}
	for _, node := range changes.Nodes {
		if hasTaint(&node, groups.PlacingTaint) {
			a.t.After(grace, func() { a.open(node.Name) })
		}
	}
}

// writeSoftTaints asks the scheduler to avoid the unneeded nodes. Those that are needed again come first.
func (a *Actuator) writeSoftTaints() {
	var needed, unneeded []string
	for _, host := range a.t.Hosts {
		switch tainted, wanted := hasTaint(host.Node, softTaint), slices.Contains(a.unneeded, host.Name); {
		case tainted && !wanted:
			needed = append(needed, host.Name)
		case wanted && !tainted:
			unneeded = append(unneeded, host.Name)
		}
	}
	for i, name := range slices.Concat(needed, unneeded) {
		if a.softTaintWrites >= a.t.Settings.Drain.SoftTaintCount {
			return
		}
		if a.softTaintWrites++; a.softTaintWrites == 1 {
			a.t.After(softTaintPeriod, func() {
				a.softTaintWrites = 0
				a.writeSoftTaints()
			})
		}
		a.t.editNode(name, func(node *events.Node) {
			untaint(node, softTaint)
			if i >= len(needed) {
				node.Taints = append(node.Taints, events.Taint{Key: softTaint, Effect: "PreferNoSchedule"})
			}
		})
	}
}
