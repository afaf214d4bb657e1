package report

import (
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Placement says what a placement does at its node, such as "nominate 3 pods, open".
func Placement(p events.Placement) string {
	var steps []string
	if len(p.Withdrawn) > 0 {
		steps = append(steps, "withdraw "+Count(len(p.Withdrawn), "pod"))
	}
	if len(p.Pods) > 0 {
		steps = append(steps, "nominate "+Count(len(p.Pods), "pod"))
	}
	if p.Open {
		steps = append(steps, "open")
	}
	return strings.Join(steps, ", ")
}
