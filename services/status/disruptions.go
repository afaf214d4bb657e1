package status

import (
	"cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// disruption is one that is under way.
type disruption struct {
	events.Disruption
	Progress string
	// Notice says that its deadline is when the cloud stops the machine.
	Notice bool
}

var stageWords = map[state.Stage]string{
	state.Replacing: "waits for a new node", state.Ordered: "drain ordered", state.Evicting: "draining", state.Undoing: "called off",
}

func disruptionsOf(plan *events.Plan) (all []disruption) {
	for _, d := range list.First(plan.Disruptions, mostDisruptions) {
		progress := cmp.Or(stageWords[state.Stage(d.Stage)], d.Stage)
		if d.ID == "" {
			progress = "dry run"
		}
		all = append(all, disruption{d, progress, cause.IsNotice(d.Reason)})
	}
	return all
}
