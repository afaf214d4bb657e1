package backtest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"evenkeel.dev/evenkeel/services/evenkeel/internal/history"
	"evenkeel.dev/evenkeel/services/internal/present/document"
	"evenkeel.dev/evenkeel/services/internal/present/explain"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

const recordedLabel = "What happened"

// Document lays a result out, for a terminal and for a page alike.
func Document(r *Result) document.Document {
	s := document.Section{
		Title:  fmt.Sprintf("From %s to %s", report.Stamp(r.From.Std()), report.Stamp(r.To.Std())),
		Header: []string{"COST", "CHANGE", "EVICTIONS", "POD-SECONDS PENDING", "NODES STARTED", "WITH"},
		Notes:  r.Notes,
	}
	chart := document.Section{Title: "The hourly price", Lines: r.prices}
	add := func(label string, t history.Totals, change string) {
		cells := []string{
			report.Money(t.Cost), change, strconv.Itoa(t.Evictions),
			fmt.Sprintf("%.0f", t.PendingPodSeconds), strconv.Itoa(t.NodesStarted), label,
		}
		s.Rows = append(s.Rows, report.Row{Cells: cells})
	}
	add(recordedLabel, r.Recorded, "")
	for _, run := range r.Runs {
		change := ""
		if r.Recorded.Cost > 0 {
			change = fmt.Sprintf("%+.1f%%", 100*(run.Cost/r.Recorded.Cost-1))
		}
		add(run.Flags.String(), run.Totals, change)
	}
	best := slices.MinFunc(r.Runs, func(a, b Run) int { return cmp.Compare(a.Cost, b.Cost) })
	headline := fmt.Sprintf("These %s cost %s, and would have cost %s with %s",
		explain.Span(r.To.Sub(r.From)), report.Money(r.Recorded.Cost), report.Money(best.Cost), best.Flags)
	return document.Document{
		Title: "The same load under other settings", Headline: headline, Time: r.To.Std(), Sections: []document.Section{s, chart},
	}
}
