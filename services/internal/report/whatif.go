package report

import (
	"fmt"

	"evenkeel.dev/evenkeel/services/internal/whatif"
)

// WhatIf lays out what added workloads change.
func (p *Page) WhatIf(effect *whatif.Effect) {
	p.section(Neutral, "What is added", []string{"WORKLOAD", "PODS"}, rows(effect.Workloads, func(w whatif.Workload) Row {
		return Row{Cells: []string{w.Workload, Change(w.From, w.To)}, Notes: w.Notes}
	}))
	if len(effect.Hooks) > 0 {
		p.Line("Helm's hooks that an install does not run are left out: %s", p.Names(effect.Hooks))
	}
	difference(p, "Beyond what the cluster would do anyway", effect.Difference)
	if effect.AtMaximum != nil {
		difference(p, "With the autoscalers at their maximum", *effect.AtMaximum)
	}
	if len(effect.Incomplete) > 0 {
		p.Heading(Bad, "This answer may be incomplete: see the problems of %s", p.Names(effect.Incomplete))
	}
}

func difference(p *Page, when string, d whatif.Difference) {
	verb, price := "adds", anHour(", for ", d.Price)
	if d.Nodes < 0 {
		verb = "frees"
	}
	if d.Price < 0 {
		price = anHour(", saving ", -d.Price)
	}
	p.Heading(Good, "%s, that %s %s%s", when, verb, Count(max(d.Nodes, -d.Nodes), "node"), price)
	p.Table([]string{"GROUP", "NODES", "PRICE"}, rows(d.NodeGroups, func(g whatif.GroupDelta) Row {
		return Row{Cells: []string{g.NodeGroup, fmt.Sprintf("%+d", g.Nodes), Price(g.Price)}}
	}))
	if d.Unplaced > 0 {
		p.Heading(Bad, "It leaves %s without a node", Count(d.Unplaced, "more pod"))
	}
}
