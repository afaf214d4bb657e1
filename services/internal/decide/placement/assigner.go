package placement

import (
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Assigner turns stored assignments, which name classes, into assignments for demands. It gives no demand more than it has pods.
type Assigner struct {
	All      []Assignment
	demands  map[string][]*demand.Demand
	assigned map[*demand.Demand]int
}

// NewAssigner returns one without assignments.
func NewAssigner(demands []*demand.Demand) *Assigner {
	return &Assigner{demands: demand.ByKey(demands), assigned: map[*demand.Demand]int{}}
}

// Assign adds those of one node.
func (a *Assigner) Assign(n *inventory.Node, stored []state.Assignment) {
	for _, one := range stored {
		for _, d := range a.demands[one.Key] {
			if count := min(one.Count, d.Waiting()-a.assigned[d]); count > 0 {
				a.add(n, d, count)
				one.Count -= count
			}
		}
	}
}

func (a *Assigner) add(n *inventory.Node, d *demand.Demand, count int) {
	a.All = append(a.All, Assignment{n, d, count})
	a.assigned[d] += count
}

// Nominees are the pending pods that carry our nomination, by node and demand.
type Nominees map[string]map[*demand.Demand][]*state.Pod

// NomineesOf finds them.
func NomineesOf(demands []*demand.Demand) Nominees {
	all := Nominees{}
	for _, d := range demands {
		for _, classed := range d.Pods {
			pod := classed.Pod
			if !pod.Steered {
				continue
			}
			if all[pod.NominatedNode] == nil {
				all[pod.NominatedNode] = map[*demand.Demand][]*state.Pod{}
			}
			all[pod.NominatedNode][d] = append(all[pod.NominatedNode][d], pod)
		}
	}
	return all
}

// assignNominees gives our nominees the first claim on their nodes, where they still have to fit. It counts them by node and class.
func (a *Assigner) assignNominees(c *Cluster, demands []*demand.Demand) map[*inventory.Node]map[string]int {
	all, counts := NomineesOf(demands), map[*inventory.Node]map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		n := c.Inventory.Node(name)
		if n == nil || !n.Usable() {
			continue
		}
		counts[n] = map[string]int{}
		for _, d := range demands {
			if count := len(all[name][d]); count > 0 {
				a.add(n, d, count)
				counts[n][d.Key()] += count
			}
		}
	}
	return counts
}

// stillToCome returns a node's stored assignments, less the pods that steering has brought to it.
func stillToCome(c *Cluster, n *inventory.Node, stored []state.Assignment, nominated map[string]int) []state.Assignment {
	if c.steering[n.Name].At == 0 {
		return stored
	}
	stored = slices.Clone(stored)
	for i, one := range stored {
		bound := list.Count(c.State.PodsOn(n.Name), func(pod *state.Pod) bool { return strings.HasPrefix(one.Key, pod.Spec.Rules) })
		stored[i].Count -= nominated[one.Key] + bound
	}
	return stored
}
