package audit

import (
	"cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// objects follows what the watcher says of pauses, and of the pod that the filter names.
type objects struct {
	pause events.Pause
	// stages is what was last said of each such pod, and waiting has the owners of those without a node.
	stages, waiting map[string]string
	// snapshot is the pause in the chunks so far.
	snapshot events.Pause
}

// news returns a line for each change.
func (o *objects) news(body events.Body, f Filter) (lines []string) {
	pause, changes := o.pause, &events.Changes{}
	switch b := body.(type) {
	case *events.Changes:
		changes, pause = b, *cmp.Or(b.Pause, &pause)
	case *events.SnapshotChunk:
		if changes = &b.Objects; b.Index == 0 {
			o.snapshot = events.Pause{}
		}
		o.snapshot = *cmp.Or(changes.Pause, &o.snapshot)
	case *events.SnapshotEnd:
		pause = o.snapshot
	}
	for _, pod := range changes.Pods {
		if f.follows(pod.Name) {
			lines = append(lines, o.notePod(pod)...)
		}
	}
	for _, gone := range changes.Removed {
		if gone.Field == state.Pause.Name {
			pause = events.Pause{}
		}
		if gone.Field == state.FieldPods && f.follows(gone.Key) {
			lines = append(lines, "pod "+gone.Key+" is gone")
			delete(o.stages, gone.Key)
			delete(o.waiting, gone.Key)
		}
	}
	lines = append(lines, pauseNews("scale-up", o.pause.ScaleUp, pause.ScaleUp)...)
	lines = append(lines, pauseNews("scale-down", o.pause.ScaleDown, pause.ScaleDown)...)
	o.pause = pause
	return lines
}

func pauseNews(what string, was, is bool) []string {
	switch {
	case is && !was:
		return []string{what + " is paused"}
	case was && !is:
		return []string{what + " is resumed"}
	}
	return nil
}

func (o *objects) notePod(pod events.Pod) []string {
	stage := "is on node " + pod.Node
	delete(o.waiting, pod.Name)
	switch {
	case pod.GoneBy != 0:
		stage = "is terminating"
	case pod.Gated:
		stage = "has scheduling gates"
	case pod.Node == "":
		stage, o.waiting[pod.Name] = "waits for a node", census.Owner(&pod)
	}
	if o.stages[pod.Name] == stage {
		return nil
	}
	o.stages[pod.Name] = stage
	return []string{"pod " + pod.Name + " " + stage}
}
