package inventory

import (
	"cmp"
	"maps"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// RemovalSilence is how long a removal may show no sign of life.
	RemovalSilence = time.Minute
	// cancelPause spaces out attempts to delete one machine.
	cancelPause = 30 * time.Second
)

// removals moves each removal on by its outcome and by what the watcher shows.
type removals struct{ *reading }

func (f removals) follow() {
	for _, r := range f.state.Memory.Removals {
		g, machine, n := f.byID[r.NodeGroup], f.state.Machines[r.Machine], f.byName[r.Node]
		if g == nil {
			continue
		}
		if machine == nil || machine.Deleting || r.Node != "" && n == nil {
			f.noteGone(g, r)
			continue
		}
		f.advance(&r)
		if deadline := f.deadline(r, n); deadline != 0 {
			if f.now >= deadline {
				continue
			}
			f.Timers.Add(deadline)
		}
		f.Removals = append(f.Removals, r)
		if r.Stage != state.Undoing {
			g.Leaving++
		}
		if n != nil {
			n.Removal, n.AwaitsDeletion = &r, r.AwaitsDeletion
		}
	}
	for _, times := range []state.Times{f.Memory.Deleted, f.Memory.Failed} {
		maps.DeleteFunc(times, func(id string, _ events.Time) bool { return f.byID[id] == nil })
	}
}

func (f removals) noteGone(g *Group, r state.Removal) {
	if r.Node != "" && r.Stage != state.Waiting {
		f.Memory.Deleted[g.ID] = f.now
	}
	byUs := r.Stage == state.Evicting || r.Stage == state.Deleting || f.state.Outcomes[r.Order].Result == events.Applied
	if r.From > 0 && byUs {
		resizes(f).note(g, false, r.From, f.now)
	}
}

func (f removals) advance(r *state.Removal) {
	was := r.Stage
	switch result := f.state.Outcomes[r.Order].Result; result {
	case events.Evicting:
		if was == state.Ordered {
			r.Stage = state.Evicting
		}
	case events.Applied:
		r.Stage = state.Deleting
	case events.Released, events.NotApplied:
		r.Stage = state.Undoing
	case events.Refused, events.Failed, events.OutOfStock:
		r.Stage = state.Undoing
		if was != state.Undoing {
			f.rest(r, result)
		}
	}
	if r.Stage != was {
		r.At = f.now
	}
}

func (f removals) rest(r *state.Removal, result events.Result) {
	if r.Node == "" {
		f.Resting[r.Machine] = f.now.Add(cancelPause)
		return
	}
	f.Resting[r.Machine] = f.now.Add(f.state.Settings.Down.Recheck)
	if result == events.Failed {
		f.Memory.Failed[r.NodeGroup] = f.now
	}
}

// deadline is when a removal is over although its machine is still there, or zero while its drain is under way.
func (f removals) deadline(r state.Removal, n *Node) events.Time {
	draining := n != nil && n.HasTaint(fit.DrainTaint)
	podsEnding := n != nil && len(roomOfEvicted(f.state.Cluster, n)) > 0
	result := f.state.Outcomes[r.Order].Result
	switch limits := f.state.Settings.Nodes; {
	case r.Stage == state.Waiting:
		return r.At.Add(cmp.Or(r.Patience, limits.ProvisionTime+limits.StartupTime))
	case r.Stage == state.Undoing && !draining && !podsEnding && result != "" && result != events.Evicting:
		return f.now
	case draining && (r.Stage == state.Ordered || r.Stage == state.Evicting):
		return 0
	}
	return r.At.Add(RemovalSilence)
}
