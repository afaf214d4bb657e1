package plan

import (
	"cmp"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// removalSilence is how long a removal may show no sign of life.
	removalSilence = time.Minute
	// cancelPause spaces out attempts to delete one machine.
	cancelPause = 30 * time.Second
)

func draining(n *node) bool {
	return n != nil && slices.ContainsFunc(n.member.Taints, func(t events.Taint) bool { return t.Key == fit.DrainTaint })
}

// followRemovals moves each removal on by its outcome and by what the watcher shows.
func (p *planner) followRemovals() {
	var kept []state.Removal
	for _, r := range p.memory.Removals {
		g, machine, n := p.byID[r.NodeGroup], p.Machines[r.Machine], p.byName[r.Node]
		if g == nil {
			continue
		}
		if machine == nil || machine.Deleting || r.Node != "" && n == nil {
			if r.Node != "" && r.Stage != state.Waiting {
				p.memory.Deleted[g.ID] = p.now
			}
			if r.From > 0 && (r.Stage == state.Evicting || r.Stage == state.Deleting || p.Outcomes[r.Order].Result == events.Applied) {
				p.noteResize(g, false, r.From, p.now)
			}
			continue
		}
		p.advance(&r)
		if p.lapsed(r, n) {
			continue
		}
		kept = append(kept, r)
		if r.Stage != state.Undoing {
			g.leaving++
		}
		if n != nil {
			n.removal = &r
		}
	}
	p.memory.Removals = kept
	if p.Pause.ScaleDown {
		p.abandonSwap()
	}
}

func (p *planner) advance(r *state.Removal) {
	was := r.Stage
	switch result := p.Outcomes[r.Order].Result; result {
	case events.Evicting:
		if was == state.Ordered {
			r.Stage = state.Evicting
		}
	case events.Applied:
		r.Stage = state.Deleting
	case events.Released, events.NotApplied:
		r.Stage = state.Undoing
	case events.Refused, events.Failed, events.OutOfStock:
		if r.Stage = state.Undoing; was == state.Undoing {
			break
		}
		if r.Node == "" {
			p.memory.Resting[r.Machine] = p.now.Add(cancelPause)
			break
		}
		p.memory.Resting[r.Machine] = p.now.Add(p.Settings.Down.Recheck)
		if result == events.Failed {
			p.memory.Failed[r.NodeGroup] = p.now
		}
	}
	if r.Stage != was {
		r.At = p.now
	}
}

// lapsed says whether a removal is over although its machine is still there.
func (p *planner) lapsed(r state.Removal, n *node) bool {
	switch {
	case r.Stage == state.Waiting:
		return !p.running(r.At.Add(cmp.Or(r.Patience, p.Settings.Nodes.ProvisionTime+p.Settings.Nodes.StartupTime)))
	case r.Stage == state.Undoing && !draining(n) && !p.winding(n) && !slices.Contains([]events.Result{"", events.Evicting}, p.Outcomes[r.Order].Result):
		return true
	case draining(n) && (r.Stage == state.Ordered || r.Stage == state.Evicting):
		return false
	}
	return !p.running(r.At.Add(removalSilence))
}

// winding says that pods which a drain evicted have yet to end.
func (p *planner) winding(n *node) bool { return n != nil && len(p.roomOfEvicted(n)) > 0 }

func (p *planner) roomOfEvicted(n *node) events.Resources {
	room := events.Resources{}
	for _, pod := range p.PodsOn(n.Name) {
		if pod.GoneBy != 0 && !pod.Daemon && !p.Expendable(pod.Spec) {
			state.Add(room, pod.Spec.Requests, 1)
			room["pods"]++
		}
	}
	return room
}

// remember records a removal that this plan begins. A dry run begins nothing.
func (p *planner) remember(r state.Removal) {
	if n := p.byName[r.Node]; n != nil {
		r.Cordoned, r.From = n.member.Cordoned, n.group.Target
	}
	if r.At = p.now; !p.Settings.DryRun {
		p.memory.Removals = append(p.memory.Removals, r)
		p.wakeAt(p.now.Add(removalSilence))
	}
}

// callOff releases a node that is to be drained, or that waits for its replacement.
func (p *planner) callOff(n *node, why events.Reason) {
	at := slices.IndexFunc(p.memory.Removals, func(r state.Removal) bool { return r.Node == n.Name })
	n.group.leaving--
	if n.removal.Stage != state.Ordered {
		p.memory.Resting[n.removal.Machine] = p.now.Add(p.Settings.Down.Recheck)
	}
	if n.removal.Stage == state.Waiting {
		p.memory.Removals, n.removal = slices.Delete(p.memory.Removals, at, at+1), nil
		return
	}
	p.plan.Release = append(p.plan.Release, events.Release{Order: n.removal.Order, Node: n.Name, Reason: why})
	n.removal.Stage, n.removal.At = state.Undoing, p.now
	p.memory.Removals[at] = *n.removal
}

// abandonSwapOn gives up a swap that still waits for a node of this group.
func (p *planner) abandonSwapOn(g *group) {
	unserved := func(bin state.PlannedNode) bool { return p.byName[bin.Node] == nil || !p.byName[bin.Node].ready() }
	for _, growth := range p.memory.ScaleUps {
		waitsForIt := func(r state.Removal) bool { return r.Stage == state.Waiting && r.At == growth.At }
		if growth.NodeGroup == g.ID && slices.ContainsFunc(p.memory.Removals, waitsForIt) && slices.ContainsFunc(growth.Nodes, unserved) {
			p.abandonSwap()
		}
	}
}

// abandonSwap keeps the nodes that wait for their replacements.
func (p *planner) abandonSwap() {
	for _, n := range p.nodes {
		if n.removal != nil && n.removal.Stage == state.Waiting {
			p.callOff(n, events.Reason{})
		}
	}
}
