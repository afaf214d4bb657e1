package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Whoever keeps a group's size in Git, or in a template, puts it back after each resize. That ends
// busy nodes or buys idle ones, so a group is not resized again in a direction that was undone.
const (
	// undoWindow is how long after a resize a return to the old size counts as undoing it.
	undoWindow = 2 * time.Hour
	// quickUndo tells a controller from a person, whose first undoing is forgiven.
	quickUndo = time.Minute
	// The pause doubles each time. It has to end, since nothing shows that the cause is gone.
	firstUndoPause, longestUndoPause = 30 * time.Minute, 24 * time.Hour
)

// noteResize remembers that a group has been resized from a size.
func (p *planner) noteResize(g *group, up bool, from int, at events.Time) {
	last, known := p.memory.Resizes[g.ID]
	resize := state.Resize{Up: up, First: from, From: from, At: at}
	if known && last.Up == up {
		resize.First = last.First
	}
	p.memory.Resizes[g.ID] = resize
}

// dropCrossedResizes forgets the resizes that evenkeel's own orders may be about to reverse.
func (p *planner) dropCrossedResizes() {
	for _, r := range slices.Concat(p.Memory.Removals, p.memory.Removals) {
		if p.memory.Resizes[r.NodeGroup].Up {
			delete(p.memory.Resizes, r.NodeGroup)
		}
	}
	for _, growth := range p.Memory.ScaleUps {
		if !growth.Open {
			continue
		}
		if !p.memory.Resizes[growth.NodeGroup].Up {
			delete(p.memory.Resizes, growth.NodeGroup)
		}
		for i, r := range p.memory.Removals {
			if r.NodeGroup == growth.NodeGroup {
				p.memory.Removals[i].From = 0
			}
		}
	}
}

// followResizes holds the groups whose resizes have been undone.
func (p *planner) followResizes() {
	p.dropCrossedResizes()
	for _, id := range slices.Sorted(maps.Keys(p.memory.Resizes)) {
		g, resize := p.byID[id], p.memory.Resizes[id]
		delete(p.memory.Resizes, id)
		if g == nil || p.now > resize.At.Add(undoWindow) || resize.Up && (g.Reclaims || p.failedSince(g, resize.At)) {
			continue
		}
		resize.Seen = resize.Seen || g.Target != resize.From
		// A resize can be undone before the watcher has seen it.
		overdue := p.Heard > resize.At.Add(orderSilence) && p.stale() == ""
		if (resize.Seen || overdue) && (g.Target == resize.From || g.Target == resize.First) {
			p.noteUndone(g, resize)
			continue
		}
		p.memory.Resizes[id] = resize
	}
	p.memory.Undone = keep(p.memory.Undone, func(u state.Undone) bool {
		g := p.byID[u.NodeGroup]
		return g != nil && p.now < u.Until.Add(longestUndoPause)
	})
	for _, u := range p.memory.Undone {
		p.holdUndone(p.byID[u.NodeGroup], u)
	}
}

func (p *planner) failedSince(g *group, at events.Time) bool {
	return slices.ContainsFunc(p.memory.Backoffs, func(b state.Backoff) bool { return b.NodeGroup == g.ID && b.At >= at })
}

func (p *planner) noteUndone(g *group, resize state.Resize) {
	undone := state.Undone{NodeGroup: g.ID, Up: resize.Up, Size: g.Target, Until: p.now}
	same := func(u state.Undone) bool { return u.NodeGroup == g.ID && u.Up == resize.Up }
	if at := slices.IndexFunc(p.memory.Undone, same); at >= 0 && p.memory.Undone[at].Size == g.Target {
		undone.Pause = min(max(2*p.memory.Undone[at].Pause, firstUndoPause), longestUndoPause)
	} else if p.now < resize.At.Add(quickUndo) {
		undone.Pause = firstUndoPause
	}
	undone.Until = p.now.Add(undone.Pause)
	p.memory.Undone = append(keep(p.memory.Undone, func(u state.Undone) bool { return !same(u) }), undone)
}

// holdUndone holds a group for as long as it keeps the size that it was put back to.
func (p *planner) holdUndone(g *group, u state.Undone) {
	if g.Target != u.Size || !p.running(u.Until) {
		return
	}
	verb := "lowered"
	if u.Up {
		verb = "raised"
	}
	message := fmt.Sprintf("something set the group's size back to %d after evenkeel %s it", u.Size, verb)
	why := &events.Reason{Code: reason.ResizeUndone, Message: message, Until: u.Until}
	if u.Up {
		g.stuck = why
	} else {
		g.unshrinkable = why
	}
	p.plan.Problems = append(p.plan.Problems, events.Problem{
		Object: g.ID, Message: message + ", so it is not " + verb + " again for now; take its size out of whatever applies it",
	})
}
