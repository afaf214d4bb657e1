package clusterapi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// catalog is a set of objects, with the way from owners to what they own.
type catalog struct {
	objects  map[key]*object
	children map[key][]*object
}

func newCatalog(objects []*object) catalog {
	c := catalog{objects: make(map[key]*object, len(objects)), children: map[key][]*object{}}
	for _, o := range objects {
		c.objects[o.key()] = o
	}
	for _, o := range c.objects {
		for _, kind := range groupKinds {
			if name := o.owner(kind); name != "" {
				owner := o.sibling(kind, name)
				c.children[owner] = append(c.children[owner], o)
			}
		}
	}
	return c
}

// family is a group with all that it owns.
type family struct {
	group *object
	// sets are a MachineDeployment's, oldest revision first.
	sets     []*object
	machines []*object
}

func (c catalog) family(group *object) family {
	f := family{group: group}
	for _, child := range c.children[group.key()] {
		switch child.Kind {
		case kindSet:
			f.sets = append(f.sets, child)
			f.machines = append(f.machines, c.children[child.key()]...)
		case kindMachine:
			f.machines = append(f.machines, child)
		}
	}
	revision := func(set *object) int {
		n, _ := strconv.Atoi(set.Annotations["machinedeployment.clusters.x-k8s.io/revision"]) // a set without one is oldest
		return n
	}
	slices.SortFunc(f.sets, func(a, b *object) int {
		return cmp.Or(cmp.Compare(revision(a), revision(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(f.machines, func(a, b *object) int { return cmp.Compare(a.Name, b.Name) })
	return f
}

func (f family) oldSets() []*object { return f.sets[:max(0, len(f.sets)-1)] }

func (f family) rollingOut() bool {
	return slices.ContainsFunc(f.oldSets(), func(set *object) bool { return set.replicas() > 0 || set.Status.Replicas > 0 })
}

func (f family) outdated(machine *object) bool {
	if machine.health.outdated || len(f.sets) == 0 {
		return machine.health.outdated
	}
	// A changed template shows on the MachineDeployment before its new set exists.
	newest := f.sets[len(f.sets)-1]
	made := newest.infrastructure().name
	return machine.owner(kindSet) != newest.Name || made != "" && made != f.group.infrastructure().name
}

func machineID(machine *object) string { return machine.Namespace + "/" + machine.Name }

func (f family) members() []events.Machine {
	var members []events.Machine
	group, known := f.group.id(), map[string]bool{}
	for _, m := range f.machines {
		known[strings.ToLower(m.Spec.ProviderID)] = true
		members = append(members, events.Machine{
			ID: machineID(m), NodeGroup: group, ProviderID: m.Spec.ProviderID, Node: m.Status.NodeRef.Name,
			Created: events.At(m.CreationTimestamp.Time), Deleting: m.deleting(), Outdated: f.outdated(m),
			Failure: m.health.failure, OutOfStock: m.health.outOfStock,
		})
	}
	// While one of a pool's Machines lacks its provider ID, any entry of the list may be that Machine.
	for _, id := range f.group.Spec.ProviderIDList {
		if !known[""] && !known[strings.ToLower(id)] {
			members = append(members, events.Machine{ID: id, NodeGroup: group, ProviderID: id, Fixed: true})
		}
	}
	return members
}

// inventory converts the managed groups of a catalog, in the order of their IDs.
func (s scope) inventory(c catalog) provider.Inventory {
	var groups []*object
	for _, o := range c.objects {
		if o.apiGroup == s.apiGroup && s.discovers(o) {
			groups = append(groups, o)
		}
	}
	slices.SortFunc(groups, func(a, b *object) int { return cmp.Compare(a.id(), b.id()) })
	var inventory provider.Inventory
	for _, o := range groups {
		s.add(&inventory, c, o)
	}
	return inventory
}

func (s scope) add(inventory *provider.Inventory, c catalog, o *object) {
	least, most, err := s.bounds(o)
	if err != nil {
		inventory.Problems = append(inventory.Problems, events.Problem{Object: o.id(), Message: err.Error() + "; the group is left out"})
	}
	if most == 0 {
		return
	}
	f, template := c.family(o), cmp.Or(c.objects[o.infrastructure()], &object{})
	g, faults := s.describe(o, template.hardware)
	// Cluster API gives a group without replicas its minimum.
	g.Min, g.Max, g.Target = least, most, *cmp.Or(o.Spec.Replicas, &least)
	g.Paused, g.RollingOut = s.paused(o, c.objects[o.sibling(kindCluster, s.clusterOf(o))]), f.rollingOut()
	for _, part := range slices.Concat([]*object{template}, f.sets, f.machines) {
		if part.fault != "" {
			faults = append(faults, part.id()+" "+part.fault)
		}
	}
	if len(faults) > 0 {
		inventory.Problems = append(inventory.Problems, events.Problem{Object: g.ID, Message: strings.Join(faults, "; ")})
	}
	inventory.NodeGroups = append(inventory.NodeGroups, g)
	inventory.Machines = append(inventory.Machines, f.members()...)
}
