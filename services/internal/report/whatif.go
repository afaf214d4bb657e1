package report

import (
	"fmt"

	"evenkeel.dev/evenkeel/services/internal/whatif"
)

// WhatIf lays out what added workloads change.
func (p *Page) WhatIf(effect *whatif.Effect) {
	p.section(Neutral, "What is added", []string{"WORKLOAD", "PODS"}, rows(effect.Workloads, func(w whatif.Workload) Row {
		row := Row{Cells: []string{w.Workload, Change(w.From, w.To)}}
		if w.Replaced {
			row.Notes = []string{"its pods ask for more than they do now, so all are replaced"}
		}
		return row
	}))
	verb := "adds"
	if effect.Nodes < 0 {
		verb = "frees"
	}
	p.Heading(Good, "Beyond what the cluster would do anyway, that %s %s%s",
		verb, Count(max(effect.Nodes, -effect.Nodes), "node"), anHour(", for ", effect.Price))
	p.Table([]string{"GROUP", "NODES", "PRICE"}, rows(effect.NodeGroups, func(g whatif.GroupDelta) Row {
		return Row{Cells: []string{g.NodeGroup, fmt.Sprintf("%+d", g.Nodes), Price(g.Price)}}
	}))
	if effect.Unplaced > 0 {
		p.Heading(Bad, "It leaves %s without a node", Count(effect.Unplaced, "more pod"))
	}
}
