package groups

import "evenkeel.dev/evenkeel/pkg/events"

const (
	million = 1_000_000
	// mostMemoryShare bounds the guess: small nodes hold back a far larger share than big ones.
	mostMemoryShare = million / 20
)

// reserve is the least that the cluster's nodes hold back from pods: an amount
// of CPU, and a share of memory in millionths.
type reserve struct {
	known            bool
	cpu, memoryShare int64
}

func (r *reserve) note(n *events.Node) {
	memory := n.Capacity["memory"] >> 10
	if memory == 0 || n.Allocatable["cpu"] == 0 || n.Allocatable["memory"] == 0 {
		return
	}
	cpu, share := max(n.Capacity["cpu"]-n.Allocatable["cpu"], 0), max(memory-n.Allocatable["memory"]>>10, 0)*million/memory
	if r.known {
		cpu, share = min(cpu, r.cpu), min(share, r.memoryShare)
	}
	*r = reserve{known: true, cpu: cpu, memoryShare: min(share, mostMemoryShare)}
}

// of returns what a node of this capacity is likely to hold back, or nil.
func (r reserve) of(capacity events.Resources) events.Resources {
	if r.cpu == 0 && r.memoryShare == 0 {
		return nil
	}
	return events.Resources{"cpu": min(r.cpu, capacity["cpu"]), "memory": (capacity["memory"] >> 10 * r.memoryShare / million) << 10}
}
