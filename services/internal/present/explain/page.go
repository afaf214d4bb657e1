package explain

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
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
		var rows []report.Row
		for _, line := range Merge(section.Reasons) {
			rows = append(rows, report.Row{Cells: []string{line.Code, p.Names(line.NodeGroups), line.Message}})
		}
		p.Table(nil, rows)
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
	var rows []report.Row
	for _, f := range facts {
		rows = append(rows, report.Row{Cells: []string{f.Name, f.Value, f.Source}})
	}
	return rows
}

func zoneRows(p *report.Page, zones []Zone) []report.Row {
	most := slices.MaxFunc(zones, func(a, b Zone) int { return a.Nodes - b.Nodes }).Nodes
	var rows []report.Row
	for _, z := range zones {
		rows = append(rows, report.Row{Cells: []string{cmp.Or(z.Name, "(no zone)"), strconv.Itoa(z.Nodes), report.Bar(z.Nodes, z.Nodes, most), p.Names(z.NodeGroups)}})
	}
	return rows
}

// Shared is a reason, with all the groups that it holds for.
type Shared struct {
	events.Reason
	NodeGroups []string
}

// Merge gives each message once.
func Merge(reasons []events.Reason) []Shared {
	var all []Shared
	places := map[string]int{}
	for _, why := range reasons {
		at, seen := places[why.Message]
		if !seen {
			at, places[why.Message], all = len(all), len(all), append(all, Shared{Reason: why})
		}
		if why.NodeGroup != "" {
			all[at].NodeGroups = append(all[at].NodeGroups, why.NodeGroup)
		}
	}
	return all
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
