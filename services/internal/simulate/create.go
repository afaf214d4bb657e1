package simulate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// createGroup copies a group with a machine type of the catalogue.
func (c *Cloud) createGroup(order events.CreateGroup) (events.Result, string) {
	model, machine := c.t.NodeGroups[order.Model], c.t.MachineTypes[order.MachineType]
	switch {
	case c.t.NodeGroups[order.NodeGroup] != nil:
		return events.Applied, "the group exists"
	case c.RefusesGroups != "":
		return events.Failed, c.RefusesGroups
	case model == nil || model.Model == nil || machine == nil:
		return events.Refused, "the model or the machine type is gone"
	}
	labels, taints := map[string]string{corev1.LabelInstanceTypeStable: machine.Name}, slices.Concat(machine.Taints, order.Taints)
	maps.Copy(labels, machine.Labels)
	maps.Copy(labels, order.Labels)
	if order.Spot && model.Model.Spot != nil {
		maps.Copy(labels, model.Model.Spot.Labels)
		taints = append(taints, model.Model.Spot.Taints...)
	}
	declared := events.NodeGroup{
		ID: order.NodeGroup, Name: order.Name, Max: order.Max, Zone: order.Zone, MachineType: machine.Name, Origin: &order.GroupOrigin,
		Capacity: machine.Capacity, Labels: merged(model.Labels, labels), Taints: slices.Concat(model.Taints, taints),
		DefaultLabels: model.DefaultLabels,
	}
	group := *c.Groups[order.Model]
	group.Stock, group.made = nil, 0
	if c.SoldOut[machine.Name] {
		group.Stock, group.Shortage = new(0), MachinesFail
	}
	if earlier := c.Groups[order.NodeGroup]; earlier != nil {
		group.made = earlier.made
	}
	group.Node.Labels, group.Node.Taints = merged(group.Node.Labels, labels), slices.Concat(group.Node.Taints, taints)
	group.Node.Capacity, group.Node.Allocatable = machine.Capacity, machine.Allocatable
	c.Groups[order.NodeGroup] = &group
	c.t.Publish(&events.Changes{NodeGroups: []events.NodeGroup{declared}})
	return events.Applied, "created"
}

func merged(labels, more map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, labels)
	maps.Copy(all, more)
	return all
}

func (c *Cloud) deleteGroup(order events.DeleteGroup) (events.Result, string) {
	switch declared := c.t.NodeGroups[order.NodeGroup]; {
	case declared == nil:
		return events.Applied, "the group is gone"
	case declared.Origin == nil || declared.Target > 0:
		return events.Refused, "the group has machines, or is not evenkeel's"
	}
	c.t.Remove(state.NodeGroups.Name, order.NodeGroup)
	return events.Applied, "deleted"
}
