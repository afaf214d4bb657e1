package inventory

import (
	"cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

// Fault is something wrong with a node that calls for its repair.
type Fault struct {
	// Condition is empty if the node is not Ready.
	Condition  string
	Since, Due events.Time
}

// Fault returns the one of a registered node's faults that is due first, or nil.
func (n *Node) Fault(rules settings.Repair) (first *Fault) {
	if m := n.Member; m.Phase == groups.Unready && m.NotReadySince != 0 {
		first = &Fault{Since: m.NotReadySince, Due: m.NotReadySince.Add(rules.UnreadyTime)}
	}
	for _, c := range n.Member.Conditions {
		patience, listed := rules.Conditions[c.Type]
		if since := cmp.Or(c.Since, n.Member.Created); listed && (first == nil || since.Add(patience) < first.Due) {
			first = &Fault{Condition: c.Type, Since: since, Due: since.Add(patience)}
		}
	}
	return first
}

// HealthOf counts some registered nodes.
func HealthOf(nodes []*Node) (health census.Health) {
	for _, n := range nodes {
		health.Add(*n.Member)
	}
	return health
}
