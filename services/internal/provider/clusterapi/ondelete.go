package clusterapi

import (
	"context"
	"slices"
)

// Under the strategy OnDelete, old sets keep their Machines for good, and a lower count always shrinks
// the oldest set. So the chosen Machine's own set is lowered first, and the group's count only follows.

// spansSets says that the group rolls out on delete, and has Machines in an old set.
func (f family) spansSets() bool { return f.group.onDelete() && f.oldSetsHaveReplicas() }

// counter returns the object whose count a mark is about: the named set, or else the group.
func (p *Provider) counter(ctx context.Context, v view, set string) (liveGroup, error) {
	if set == "" {
		return v.live, nil
	}
	return p.fetch(ctx, p.removing, v.group.sibling(kindSet, set).id())
}

// setOf names the set to lower for a Machine, or none if the group's own count will do.
func (v view) setOf(machine *object) string {
	if !v.spansSets() {
		return ""
	}
	return machine.owner(kindSet)
}

// setIsShort says that lowering the Machine's set would delete nothing.
func (v view) setIsShort(machine *object) bool {
	members := slices.DeleteFunc(v.active(), func(m *object) bool { return m.owner(kindSet) != machine.owner(kindSet) })
	return slices.ContainsFunc(v.sets, func(set *object) bool { return set.Name == v.setOf(machine) && len(members) < set.replicas() })
}

// followSets lowers the group's count to what its sets add up to. That is safe only while the deleted Machines
// still exist: after that Cluster API replaces them, and a lower count would take one of an old set.
func (p *Provider) followSets(ctx context.Context, before view, deleted []*object) error {
	to := before.group.replicas() - len(deleted)
	return retryWrite(ctx, func() error {
		v, err := p.view(ctx, before.group.id())
		if err != nil || v.group.replicas() == to {
			return err
		}
		gone := slices.ContainsFunc(deleted, func(m *object) bool { return v.all[machineID(m)] == nil })
		if gone || v.group.Generation != before.group.Generation || v.replicasInSets() != to {
			p.logger.Warn("the group changed while a Machine was deleted, so Cluster API will replace it", "group", v.group.id())
			return nil
		}
		return p.setReplicas(ctx, v.live, to)
	})
}
