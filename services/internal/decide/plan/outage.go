package plan

import "evenkeel.dev/evenkeel/services/internal/decide/state"

// followOutage notes when contact with the API server came back. The scheduler's caches can be stale for a while after that.
func (p *planner) followOutage() {
	switch outage := &p.memory.Outage; {
	case p.Problems[state.APIServer] != nil:
		outage.Lasts = true
	case outage.Lasts:
		*outage = state.Outage{Ended: p.now}
	}
}
