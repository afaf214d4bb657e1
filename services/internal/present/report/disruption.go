package report

import (
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

// Replaces says that there is more to a disruption than the order which removes its node.
func Replaces(d events.Disruption) bool { return cause.Replaces(d.Reason) || cause.IsNotice(d.Reason) }

// Deadline says what happens at a disruption's deadline, if it has one.
func Deadline(d events.Disruption) string {
	at := d.Deadline.Std().Format(time.RFC3339)
	switch {
	case d.Deadline == 0:
		return ""
	case cause.IsNotice(d.Reason):
		return "the machine stops at " + at
	}
	return "called off if not done by " + at
}

func (p *Page) disruptions(all []events.Disruption) {
	header := []string{"NODES", "CAUSE", "STAGE", "DEADLINE"}
	p.Section(Caution, "Nodes being replaced", header, Rows(list.Keep(all, Replaces), func(d events.Disruption) Row {
		return Row{Cells: []string{reason.Some(d.Nodes), d.Reason.Code, d.Stage, Deadline(d)}}
	}))
}
