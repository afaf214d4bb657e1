package backtest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"evenkeel.dev/evenkeel/services/evenkeel/internal/history"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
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
			costOf(t), change, strconv.Itoa(t.Evictions),
			fmt.Sprintf("%.0f", t.PendingPodSeconds), strconv.Itoa(t.NodesStarted), label,
		}
		s.Rows = append(s.Rows, report.Row{Cells: cells})
	}
	add(recordedLabel, r.Recorded, "")
	for _, run := range r.Runs {
		change := ""
		if r.Recorded.Cost > 0 && r.comparable(run) {
			change = fmt.Sprintf("%+.1f%%", 100*(run.Cost/r.Recorded.Cost-1))
		}
		add(run.Flags.String(), run.Totals, change)
	}
	best := slices.MinFunc(r.Runs, func(a, b Run) int {
		return cmp.Or(list.TrueFirst(r.comparable(a), r.comparable(b)), cmp.Compare(a.Cost, b.Cost))
	})
	headline := fmt.Sprintf("These %s cost %s, and would have cost %s with %s",
		explain.Span(r.To.Sub(r.From)), costOf(r.Recorded), costOf(best.Totals), best.Flags)
	return document.Document{
		Title: "The same load under other settings", Headline: headline, Time: r.To.Std(), Sections: []document.Section{s, chart},
	}
}

// comparable says that a run has not merely moved its cost to nodes without a price, or away from them.
func (r *Result) comparable(run Run) bool {
	return math.Abs(run.UnpricedNodeHours-r.Recorded.UnpricedNodeHours) <= r.Recorded.NodeHours/100
}

func costOf(t history.Totals) string {
	if t.UnpricedNodeHours == 0 {
		return report.Money(t.Cost)
	}
	return fmt.Sprintf("%s plus %.2f node-hours without a price", report.Money(t.Cost), t.UnpricedNodeHours)
}
