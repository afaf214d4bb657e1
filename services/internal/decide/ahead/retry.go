package ahead

import (
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// isRetry says that a node is yet to come from a group whose last growth failed.
func isRetry(n *inventory.Node) bool { return n.Member == nil && n.Group.FailedLast }

// needsRetry says that too few of the pods have room unless such a group delivers this time.
func (s domainSearch) needsRetry(needed int) bool {
	s.avoided = state.Times{}
	for _, g := range s.Inventory.Groups {
		if g.FailedLast {
			s.avoided[g.ID] = s.Inventory.Timers.Now
		}
	}
	if len(s.avoided) == 0 {
		return false
	}
	s.hosts = list.Keep(s.hosts, func(n *inventory.Node) bool { return !isRetry(n) })
	return s.tryEach(true).placed < needed
}

func awaitsRetry(g *inventory.Group) events.Reason {
	return events.Reason{NodeGroup: g.ID, Code: reason.BackedOff, Message: "its last growth failed, so other groups grow once it delivers"}
}
