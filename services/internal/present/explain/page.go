package explain

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// stepWidth is where advice wraps.
const stepWidth = 96

// Lay writes an answer for a terminal.
func Lay(p *report.Page, a *Answer) {
	p.Heading(report.Neutral, "%s %s", a.Subject(), a.Summary)
	p.Table(nil, factRows(a.Facts))
	if len(a.Zones) > 0 {
		p.Heading(report.Neutral, "Nodes by zone")
		p.Table(nil, zoneRows(p, a.Zones))
	}
	if len(a.Template) > 0 {
		p.Heading(report.Neutral, "Its next node")
		p.Table([]string{"FACT", "VALUE", "FROM"}, factRows(a.Template))
	}
	for _, section := range a.Sections {
		p.Heading(report.Caution, "%s", section.Title)
		p.Table(nil, report.Rows(report.Merge(section.Reasons), func(line report.Shared) report.Row {
			return report.Row{Cells: []string{line.Code, p.Names(line.NodeGroups), line.Message}}
		}))
	}
	p.Heading(report.Good, "What to do")
	for _, step := range a.Steps {
		bullet := "-"
		for _, line := range wrap(strings.TrimPrefix(step.Code+": ", ": ") + step.Text) {
			p.Line("%s %s", bullet, line)
			bullet = " "
		}
	}
	if a.Read != nil {
		p.Heading(report.Neutral, "%s", a.Read)
	}
}

// Subject names the object, to begin the summary's sentence.
func (a *Answer) Subject() string { return strings.ToUpper(a.Kind[:1]) + a.Kind[1:] + " " + a.Name }

func factRows(facts []Fact) []report.Row {
	return report.Rows(facts, func(f Fact) report.Row { return report.Row{Cells: []string{f.Name, f.Value, f.Source}} })
}

func zoneRows(p *report.Page, zones []Zone) []report.Row {
	most := slices.MaxFunc(zones, func(a, b Zone) int { return a.Nodes - b.Nodes }).Nodes
	return report.Rows(zones, func(z Zone) report.Row {
		bar := report.Bar(z.Nodes, z.Nodes, most)
		return report.Row{Cells: []string{cmp.Or(z.Name, "(no zone)"), strconv.Itoa(z.Nodes), bar, p.Names(z.NodeGroups)}}
	})
}

func wrap(text string) []string {
	var lines []string
	for _, word := range strings.Fields(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < stepWidth {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
