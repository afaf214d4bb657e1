package evict

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// protectedVictims knows the nodes with an expendable pod that an annotation or a disruption budget protects.
// The scheduler ignores annotations when it preempts, breaks a budget if it must, and picks the node itself.
// So a pod that could go to such a node must not need to preempt anywhere.
type protectedVictims struct {
	nodes []*events.Node
	// reached keeps the answers of inReachOf, by a shape's Rules.
	reached map[string]bool
}

func findProtectedVictims(j *Judge) protectedVictims {
	protected := func(p *state.Pod) bool { return p.GoneBy == 0 && (j.Moves(p) || len(j.annotationBlockers(p)) > 0) }
	found, seen := protectedVictims{reached: map[string]bool{}}, map[string]bool{}
	for _, alike := range j.cluster.Prioritised {
		if !j.cluster.Expendable(alike[0]) {
			continue
		}
		for _, shape := range alike {
			for _, p := range j.cluster.Bound[shape.ID] {
				if node := j.cluster.Nodes[p.Node]; node != nil && !seen[p.Node] && protected(p) {
					found.nodes, seen[p.Node] = append(found.nodes, node), true
				}
			}
		}
	}
	return found
}

// inReachOf says that a shape selects and tolerates one of the nodes.
func (v protectedVictims) inReachOf(shape *events.Shape) bool {
	if len(v.nodes) == 0 {
		return false
	}
	reached, known := v.reached[shape.Rules]
	if !known {
		selects := selector.Nodes(shape.NodeSelector, shape.NodeAffinity)
		reached = slices.ContainsFunc(v.nodes, func(n *events.Node) bool {
			_, tainted := selector.Untolerated(n.Taints, shape.Tolerations)
			return !tainted && selects(n.Name, n.Labels)
		})
		v.reached[shape.Rules] = reached
	}
	return reached
}
