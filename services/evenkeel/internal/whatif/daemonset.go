package whatif

import (
	"fmt"
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// applyDaemonSet puts its pods on the nodes that are there. The planner sees to new nodes.
func (a *applier) applyDaemonSet(set events.DaemonSet, before *events.DaemonSet) Workload {
	id, shape := "DaemonSet/"+set.Name, set.Shape
	old := a.running[id]
	result := Workload{Workload: id, From: len(old), To: len(old)}
	if before != nil && before.Shape.Rules == shape.Rules {
		return result
	}
	a.remove(old)
	fresh, selects, full := events.Changes{Shapes: []events.Shape{shape}}, selector.Nodes(shape.NodeSelector, shape.NodeAffinity), 0
	for _, name := range slices.Sorted(maps.Keys(a.state.Nodes)) {
		node := a.state.Nodes[name]
		switch _, tainted := selector.Untolerated(node.Taints, shape.Tolerations); {
		case tainted || !selects(name, node.Labels):
		case exceeds(shape.Requests, freeOn(a.state, node)):
			full++
		default:
			fresh.Pods = append(fresh.Pods, events.Pod{Name: fmt.Sprint(set.Name, "-", name), Shape: shape.ID, Owner: id, Node: name, Daemon: true})
		}
	}
	a.state.Apply(&fresh, a.state.Heard)
	if full > 0 {
		a.problems.add(id, "its pod has no room on %d of today's nodes; the pods that it may preempt there are not counted", full)
	}
	result.To, result.Replaced = len(fresh.Pods)+full, len(old) > 0
	return result
}

func freeOn(s *state.State, node *events.Node) events.Resources {
	free := events.Resources{}
	state.Add(free, node.Allocatable, 1)
	for _, p := range s.PodsOn(node.Name) {
		state.Add(free, p.Spec.Requests, -1)
	}
	return free
}
