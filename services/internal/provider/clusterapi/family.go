package clusterapi

import (
	"cmp"
	"slices"
	"strconv"
)

const revisionKey = "machinedeployment.clusters.x-k8s.io/revision"

// catalog is a set of objects, with the way from owners to what they own.
type catalog struct {
	objects  map[key]*object
	children map[key][]*object
	// complete holds the kinds, as keys without a name, of which it has every object in the namespace, or in all.
	complete map[key]bool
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

// existing says which of the objects exist. It leaves out those that the catalog cannot tell.
func (c catalog) existing(keys []key) map[key]bool {
	exists := map[key]bool{}
	for _, k := range keys {
		if c.objects[k] != nil || c.complete[key{k.apiGroup, k.kind, k.namespace, ""}] || c.complete[key{k.apiGroup, k.kind, "", ""}] {
			exists[k] = c.objects[k] != nil
		}
	}
	return exists
}

// family is a group with all that it owns.
type family struct {
	group *object
	// sets are a MachineDeployment's. The last is the current one, which a higher count would grow.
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
		n, _ := strconv.Atoi(set.Annotations[revisionKey]) // a set without one is oldest
		return n
	}
	// A paused MachineDeployment scales the set that has replicas, whatever its revision.
	scaled := func(set *object) int {
		if group.Spec.Paused {
			return min(set.replicas(), 1)
		}
		return 0
	}
	slices.SortFunc(f.sets, func(a, b *object) int {
		return cmp.Or(cmp.Compare(scaled(a), scaled(b)), cmp.Compare(revision(a), revision(b)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(f.machines, func(a, b *object) int { return cmp.Compare(a.Name, b.Name) })
	return f
}

// currentSet is the object that makes the group's new Machines.
func (f family) currentSet() *object {
	if len(f.sets) == 0 {
		return f.group
	}
	return f.sets[len(f.sets)-1]
}

func (f family) oldSets() []*object { return f.sets[:max(0, len(f.sets)-1)] }

func (f family) oldSetsHaveReplicas() bool {
	return slices.ContainsFunc(f.oldSets(), func(set *object) bool { return set.replicas() > 0 })
}

func (f family) replicasInSets() (replicas int) {
	for _, set := range f.sets {
		replicas += set.replicas()
	}
	return replicas
}

// rollingOut says that Cluster API is replacing Machines by itself.
func (f family) rollingOut() bool {
	inUse := func(set *object) bool { return set.replicas() > 0 || set.Status.Replicas > 0 }
	return !f.group.onDelete() && slices.ContainsFunc(f.oldSets(), inUse)
}

// pausedMidway says that a resize would be shared out among sets of different templates.
func (f family) pausedMidway() bool { return f.group.Spec.Paused && f.oldSetsHaveReplicas() }

// templateChanged says that the group has a template for which it has no set yet.
func (f family) templateChanged() bool {
	made := f.currentSet().hardwareSource()
	return made.infrastructure.name != "" && made != f.group.hardwareSource()
}

func (f family) heldAtOldTemplate() bool { return f.group.Spec.Paused && f.templateChanged() }

// effective returns the group with the template that its next Machine will really have.
func (f family) effective() *object {
	if !f.heldAtOldTemplate() {
		return f.group
	}
	g := *f.group
	g.Spec.Template.Spec = f.currentSet().Spec.Template.Spec
	g.Spec.Template.Spec.Taints = f.group.Spec.Template.Spec.Taints // Cluster API changes these in place
	g.Annotations = withoutPromises(g.Annotations)
	return &g
}

func (f family) outdated(machine *object) bool {
	inOldSet := len(f.sets) > 0 && machine.owner(kindSet) != f.currentSet().Name
	if f.group.Spec.Paused && len(f.sets) > 0 {
		return inOldSet
	}
	return inOldSet || machine.health.outdated || f.templateChanged()
}
