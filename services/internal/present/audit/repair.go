package audit

import (
	"fmt"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// repairGaps says what was wrong with the log's files, and what that has cost.
func repairGaps(r *events.Repair) []string {
	cause := "the log was repaired: " + r.Message
	if r.KeptIn != "" {
		cause += "; kept in " + r.KeptIn
	}
	if len(r.Lost) == 0 {
		return []string{cause + "; no stored event is lost"}
	}
	gaps := []string{cause}
	for _, loss := range r.Lost {
		from := "the start of the log"
		if loss.After != 0 {
			from = report.Instant(loss.After.Std())
		}
		count := report.Count(loss.Events, "event")
		gaps = append(gaps, fmt.Sprintf("the disk lost up to %s between %s and %s", count, from, report.Instant(loss.Before.Std())))
	}
	return gaps
}
