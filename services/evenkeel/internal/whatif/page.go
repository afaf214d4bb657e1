package whatif

import (
	"fmt"

	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// Write lays out what added workloads change, the answer first.
func (effect *Effect) Write(p *report.Page) {
	difference(p, "This", effect.Difference)
	if effect.AtMaximum != nil {
		difference(p, "With its autoscalers at their maximum, it", *effect.AtMaximum)
	}
	if len(effect.Incomplete) > 0 {
		p.Heading(report.Bad, "This answer may be incomplete: see the problems of %s", p.Names(effect.Incomplete))
	}
	p.Section(report.Neutral, "What is added", []string{"WORKLOAD", "PODS"}, report.Rows(effect.Workloads, func(w Workload) report.Row {
		return report.Row{Cells: []string{w.Workload, report.Change(w.From, w.To)}, Notes: w.Notes}
	}))
	if len(effect.Hooks) > 0 {
		p.Line("Helm's hooks that an install does not run are left out: %s", p.Names(effect.Hooks))
	}
}

func difference(p *report.Page, subject string, d Difference) {
	verb, price := "adds", report.AnHour(", for ", d.Price)
	if d.Nodes < 0 {
		verb = "frees"
	}
	if d.Price < 0 {
		price = report.AnHour(", saving ", -d.Price)
	}
	p.Heading(report.Good, "%s %s %s%s", subject, verb, report.Count(max(d.Nodes, -d.Nodes), "node"), price)
	p.Table([]string{"GROUP", "NODES", "PRICE"}, report.Rows(d.NodeGroups, func(g GroupDelta) report.Row {
		return report.Row{Cells: []string{g.NodeGroup, fmt.Sprintf("%+d", g.Nodes), report.Price(g.Price)}}
	}))
	if d.Unplaced > 0 {
		p.Heading(report.Bad, "It leaves %s without a node", report.Count(d.Unplaced, "more pod"))
	}
}
