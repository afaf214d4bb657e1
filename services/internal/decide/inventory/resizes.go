package inventory

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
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

// resizes finds the resizes that someone has undone.
type resizes struct{ *reading }

// note remembers that a group has been resized from a size.
func (f resizes) note(g *Group, up bool, from int, at events.Time) {
	last, known := f.Memory.Resizes[g.ID]
	resize := state.Resize{Up: up, First: from, From: from, At: at}
	if known && last.Up == up {
		resize.First = last.First
	}
	f.Memory.Resizes[g.ID] = resize
}

// dropCrossedResizes forgets the resizes that evenkeel's own orders may be about to reverse.
func (f resizes) dropCrossedResizes() {
	shrinks := func(id string) {
		if f.Memory.Resizes[id].Up {
			delete(f.Memory.Resizes, id)
		}
	}
	for _, r := range removalsOf(f.state.Memory.Disruptions) {
		shrinks(r.NodeGroup)
	}
	for _, cancel := range f.Cancels {
		shrinks(cancel.NodeGroup)
	}
	for _, up := range f.state.Memory.ScaleUps {
		if !up.Open {
			continue
		}
		if !f.Memory.Resizes[up.NodeGroup].Up {
			delete(f.Memory.Resizes, up.NodeGroup)
		}
		for _, r := range removalsOf(f.Disruptions) {
			if r.NodeGroup == up.NodeGroup {
				r.From = 0
			}
		}
	}
}

// follow holds the groups whose resizes have been undone.
func (f resizes) follow() {
	f.dropCrossedResizes()
	for _, id := range slices.Sorted(maps.Keys(f.Memory.Resizes)) {
		g, resize := f.byID[id], f.Memory.Resizes[id]
		delete(f.Memory.Resizes, id)
		if g == nil || f.now > resize.At.Add(undoWindow) || resize.Up && (g.Reclaims || f.failedSince(g, resize.At)) {
			continue
		}
		resize.Seen = resize.Seen || g.Target != resize.From
		// A resize can be undone before the watcher has seen it.
		overdue := f.heardAfter(resize.At.Add(OrderSilence)) && f.Stale == ""
		if (resize.Seen || overdue) && (g.Target == resize.From || g.Target == resize.First) {
			f.noteUndone(g, resize)
			continue
		}
		f.Memory.Resizes[id] = resize
	}
	f.Memory.Undone = list.Keep(f.Memory.Undone, func(u state.Undone) bool {
		g := f.byID[u.NodeGroup]
		return g != nil && f.now < u.Until.Add(longestUndoPause)
	})
	for _, u := range f.Memory.Undone {
		f.holdUndone(f.byID[u.NodeGroup], u)
	}
}

func (f resizes) failedSince(g *Group, at events.Time) bool {
	return slices.ContainsFunc(f.Memory.Backoffs, func(b state.Backoff) bool { return b.NodeGroup == g.ID && b.At >= at })
}

func (f resizes) noteUndone(g *Group, resize state.Resize) {
	undone := state.Undone{NodeGroup: g.ID, Up: resize.Up, Size: g.Target, Until: f.now}
	same := func(u state.Undone) bool { return u.NodeGroup == g.ID && u.Up == resize.Up }
	if at := slices.IndexFunc(f.Memory.Undone, same); at >= 0 && f.Memory.Undone[at].Size == g.Target {
		undone.Pause = min(max(2*f.Memory.Undone[at].Pause, firstUndoPause), longestUndoPause)
	} else if f.now < resize.At.Add(quickUndo) {
		undone.Pause = firstUndoPause
	}
	undone.Until = f.now.Add(undone.Pause)
	f.Memory.Undone = append(list.Keep(f.Memory.Undone, func(u state.Undone) bool { return !same(u) }), undone)
}

// holdUndone holds a group for as long as it keeps the size that it was put back to.
func (f resizes) holdUndone(g *Group, u state.Undone) {
	if g.Target != u.Size || f.now >= u.Until {
		return
	}
	f.Timers.Add(u.Until)
	verb := "lowered"
	if u.Up {
		verb = "raised"
	}
	message := fmt.Sprintf("something set the group's size back to %d after evenkeel %s it", u.Size, verb)
	why := &events.Reason{Code: reason.ResizeUndone, Message: message, Until: u.Until}
	if u.Up {
		g.Ungrowable = why
	} else {
		g.Unshrinkable = why
	}
	f.Problems = append(f.Problems, events.Problem{
		Object: g.ID, Message: message + ", so it is not " + verb + " again for now; remove the size from the manifest or tool that sets it",
	})
}
