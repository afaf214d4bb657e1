package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"evenkeel.dev/evenkeel/services/internal/present/explain"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// Lay writes a summary for a terminal.
func Lay(p *report.Page, s *Summary) {
	p.Heading(report.Neutral, "The nodes cost %s in the %s from %s to %s", report.Money(s.Cost), explain.Span(s.To.Sub(s.From)),
		report.Stamp(s.From.Std()), report.Stamp(s.To.Std()))
	p.Line("%.1f node-hours, %s started, %s", s.NodeHours, report.Count(s.NodesStarted, "node"), report.Count(s.Evictions, "eviction"))
	if w := s.Waits; w.Pods > 0 {
		p.Line("%s waited for a node: half of them up to %s, 95%% up to %s, and the longest %s",
			report.Count(w.Pods, "pod"), seconds(w.Median), seconds(w.P95), seconds(w.Longest))
	}
	if s.UnpricedNodeHours > 0 {
		p.Line("The cost leaves out %.1f node-hours without a price", s.UnpricedNodeHours)
	}
	if s.Lost > 0 {
		p.Line("The log has %s here, so these figures may be off", report.Count(s.Lost, "gap"))
	}
	p.Section(report.Neutral, "By group", []string{"GROUP", "CAPACITY", "NODE-HOURS", "COST"}, report.Rows(s.Groups, groupRow))
	p.Section(report.Good, "Nodes added", []string{"BECAUSE", "NODES"}, countRows(s.Added))
	p.Section(report.Caution, "Nodes removed", []string{"BECAUSE", "NODES"}, countRows(s.Removed))
	p.Section(report.Bad, "Stock-outs", []string{"GROUP", "TIMES"}, countRows(s.StockOuts))
	p.Section(report.Caution, "Pauses", []string{"OF", "FROM", "FOR"}, report.Rows(s.Pauses, func(pause Pause) report.Row {
		return report.Row{Cells: []string{pause.Of, report.Stamp(pause.From.Std()), explain.Span(pause.To.Sub(pause.From))}}
	}))
}

func seconds(n float64) string { return explain.Span(time.Duration(n * float64(time.Second))) }

func groupRow(g GroupCost) report.Row {
	cost := report.Money(g.Cost)
	if g.Cost == 0 && g.UnpricedNodeHours > 0 {
		cost = "unknown"
	}
	return report.Row{Cells: []string{cmp.Or(g.NodeGroup, "(no group)"), g.CapacityType, fmt.Sprintf("%.1f", g.NodeHours), cost}}
}

func countRows(counts map[string]int) []report.Row {
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	return report.Rows(keys, func(key string) report.Row { return report.Row{Cells: []string{key, strconv.Itoa(counts[key])}} })
}
