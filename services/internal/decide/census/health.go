package census

import (
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

// Health counts the nodes that a cluster or a group is judged by.
type Health struct{ Unready, Total int }

// Add leaves out a virtual node, and counts one that is being drained as any other.
func (h *Health) Add(m groups.Member) {
	if m.Virtual {
		return
	}
	h.Total++
	if m.Phase == groups.Unready {
		h.Unready++
	}
}

// Unhealthy says that both --ok-total-unready-count and --max-total-unready-percentage are passed.
func (h Health) Unhealthy(limits settings.Nodes) bool {
	return h.Unready > limits.OKUnready && h.Unready*1000 > h.Total*limits.MaxUnready
}
