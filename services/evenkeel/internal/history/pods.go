// Package history answers from a log what a stretch of time cost, and what the cluster was like at one moment.
package history

import (
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// PodChange is a pod before and after an event. Either is nil if the pod is not there.
type PodChange struct{ Before, After *state.Pod }

// Pods remembers the pods that a state had, which the fold does not. The zero value has none.
type Pods struct{ known map[string]*state.Pod }

// Changes takes an event that has been folded. A pod that another has replaced under the same name gives two changes.
func (p *Pods) Changes(s *state.State, body events.Body) (changes []PodChange) {
	if p.known == nil {
		p.known = map[string]*state.Pod{}
	}
	for _, name := range p.touched(s, body) {
		before, after := p.known[name], s.Pods[name]
		if p.known[name] = after; after == nil {
			delete(p.known, name)
		}
		switch {
		case before == after:
		case before != nil && after != nil && before.UID != after.UID:
			changes = append(changes, PodChange{Before: before}, PodChange{After: after})
		default:
			changes = append(changes, PodChange{before, after})
		}
	}
	return changes
}

func (p *Pods) touched(s *state.State, body events.Body) (names []string) {
	switch b := body.(type) {
	case *events.SnapshotEnd:
		names = slices.AppendSeq(slices.Collect(maps.Keys(p.known)), maps.Keys(s.Pods))
		slices.Sort(names)
	case *events.Changes:
		for _, pod := range b.Pods {
			names = append(names, pod.Name)
		}
		for _, gone := range b.Removed {
			if gone.Field == state.FieldPods {
				names = append(names, gone.Key)
			}
		}
	}
	return names
}

// Wanted says that a pod is part of the load: it is there, may be scheduled, is not ending, and does not come with a node.
func Wanted(pod *state.Pod) bool {
	return pod != nil && !pod.Daemon && !pod.Mirror && !pod.Gated && pod.GoneBy == 0 && !pod.Superseded
}

// Ends says that a pod has stopped being part of the load.
func (c PodChange) Ends() bool { return Wanted(c.Before) && !Wanted(c.After) }

// Begins says that a pod has become part of the load.
func (c PodChange) Begins() bool { return !Wanted(c.Before) && Wanted(c.After) }

// Evicted says that a pod ends on a node which is being drained or is gone, whoever is doing that.
func (c PodChange) Evicted(s *state.State) bool {
	if !c.Ends() || c.Before.Node == "" {
		return false
	}
	node := s.Nodes[c.Before.Node]
	return node == nil || node.Cordoned || Draining(node)
}

// Draining says that evenkeel, Cluster Autoscaler or Karpenter is removing a node.
func Draining(node *events.Node) bool {
	return node.Deleting || slices.ContainsFunc(node.Taints, func(t events.Taint) bool {
		return t.Key == fit.DrainTaint || t.Key == "karpenter.sh/disrupted" || t.Key == "karpenter.sh/disruption"
	})
}
