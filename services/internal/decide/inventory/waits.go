package inventory

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// followWaits returns since when the group has waited for each of its dated machines without a node.
// One that replaces another inherits that one's wait, or a health check that is quicker than the
// provision time would restart the clock for ever.
func (f machines) followWaits(g *Group, nodeless []*events.Machine, missing int) state.Times {
	last := f.state.Memory.Waits[g.ID]
	if last.Revision != g.Revision {
		last = state.Waits{} // another template deserves a fresh start
	}
	vacant := slices.Clone(last.Vacant)
	for id, since := range last.Machines {
		if m := f.state.Machines[id]; m == nil || m.Deleting && m.Node == "" {
			vacant = append(vacant, since)
		}
	}
	slices.Sort(vacant)
	givenUp := max(last.Target-g.Target, 0)
	vacant = vacant[min(givenUp, len(vacant)):]

	waits := state.Waits{Revision: g.Revision, Target: g.Target, Machines: state.Times{}}
	for _, m := range nodeless {
		switch since, known := last.Machines[m.ID]; {
		case m.Created == 0 || m.Node != "":
		case known:
			waits.Machines[m.ID] = since
		case len(vacant) > 0:
			waits.Machines[m.ID], vacant = min(vacant[0], m.Created), vacant[1:]
		default:
			waits.Machines[m.ID] = m.Created
		}
	}
	if !g.RollingOut { // a rollout also replaces machines beyond the target
		vacant = vacant[:min(max(missing, 0), len(vacant))]
	}
	if waits.Vacant = vacant; len(waits.Machines)+len(vacant) > 0 {
		f.Memory.Waits[g.ID] = waits
	}
	return waits.Machines
}
