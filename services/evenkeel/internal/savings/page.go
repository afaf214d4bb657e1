package savings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/present/document"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// Document lays a report out, for a terminal and for a page alike.
func Document(r *Report) document.Document {
	d := document.Document{Title: "What evenkeel would save", Headline: r.headline(), Time: r.Time.Std()}
	d.Sections = []document.Section{r.steps(), r.usage(), r.additions(), r.obstacles(), r.omissions()}
	return d
}

func (r *Report) headline() string {
	if len(r.Unpriced) == 0 || r.Before.Hourly == 0 {
		return r.saving()
	}
	return fmt.Sprintf("%s. This is only part of the bill: it leaves out %s without a price",
		r.saving(), report.Count(len(r.Unpriced), "node"))
}

func (r *Report) saving() string {
	before, after := r.Before, r.After
	evictions := report.Count(after.Evictions, "eviction")
	switch {
	case after.Hourly < before.Hourly:
		return fmt.Sprintf("Save %s a month (%s): from %s to %s an hour, for %s", report.Money(before.Monthly-after.Monthly),
			report.Percent(before.Hourly-after.Hourly, before.Hourly), report.Price(before.Hourly),
			cmp.Or(report.Price(after.Hourly), "0"), evictions)
	case after.Nodes < before.Nodes:
		return fmt.Sprintf("Remove %s without a known price, for %s", report.Count(before.Nodes-after.Nodes, "node"), evictions)
	}
	return "Nothing to save" + report.AnHour(" on ", before.Hourly)
}

func (r *Report) steps() document.Section {
	s := document.Section{
		Title:  "Step by step, each on top of those above it",
		Header: []string{"STEP", "NODES", "AN HOUR", "A MONTH", "SAVED", "EVICTIONS", "WITH"},
	}
	add := func(title, flags string, b Bill, tone document.Tone) {
		saved, monthly := "", ""
		if b.Hourly < r.Before.Hourly {
			saved = report.Percent(r.Before.Hourly-b.Hourly, r.Before.Hourly)
		}
		if b.Hourly > 0 {
			monthly = report.Money(b.Monthly)
			s.Bars = append(s.Bars, document.Bar{Label: title, Value: b.Hourly, Text: monthly + " a month", Tone: tone})
		}
		cells := []string{title, strconv.Itoa(b.Nodes), report.Price(b.Hourly), monthly, saved, strconv.Itoa(b.Evictions), flags}
		s.Rows = append(s.Rows, report.Row{Cells: cells})
	}
	add("Today", "", r.Before, document.Given)
	for _, step := range r.Steps {
		add(titles[step.Name], step.Flags, step.Bill, document.Proposed)
	}
	if r.LowerBound > 0 {
		monthly := report.Money(r.LowerBound*report.HoursAMonth) + " a month"
		s.Bars = append(s.Bars, document.Bar{Label: "Lower bound", Value: r.LowerBound, Text: monthly, Tone: document.Aside})
		s.Notes = append(s.Notes, "No packing of these pods costs less than "+report.Price(r.LowerBound)+" an hour, or "+monthly+".")
	}
	if r.Spot != nil {
		s.Notes = append(s.Notes, fmt.Sprintf("Not counted: on spot machines (%s), the bill would be %s an hour, or %s a month.",
			r.Spot.Flags, report.Price(r.Spot.Hourly), report.Money(r.Spot.Monthly)))
	}
	return s
}

func (r *Report) usage() document.Section {
	s := document.Section{Title: "Requested against allocatable", Header: []string{"RESOURCE", "TODAY", "", "AFTER", ""}, Scale: 1}
	for _, name := range slices.Sorted(maps.Keys(r.Before.Allocatable)) {
		row := report.Row{Cells: []string{name}}
		for i, b := range []Bill{r.Before, r.After.Bill} {
			requested, allocatable := float64(b.Requested[name]), float64(b.Allocatable[name])
			share := report.Percent(requested, allocatable)
			row.Cells = append(row.Cells, amounts(name, requested, allocatable), share)
			s.Bars = append(s.Bars, document.Bar{
				Label: name + []string{" today", " after"}[i], Value: requested / max(allocatable, 1), Text: share,
				Tone: []document.Tone{document.Given, document.Proposed}[i],
			})
		}
		s.Rows = append(s.Rows, row)
	}
	return s
}

func amounts(resource string, requested, allocatable float64) string {
	switch resource {
	case "cpu":
		return fmt.Sprintf("%.1f of %.1f cores", requested/1000, allocatable/1000)
	case "memory":
		return fmt.Sprintf("%.0f of %.0f GiB", requested/(1<<30), allocatable/(1<<30))
	}
	return fmt.Sprintf("%.0f of %.0f", requested, allocatable)
}

func (r *Report) additions() document.Section {
	end := r.After
	return document.Section{
		Title:  fmt.Sprintf("Keep %s, remove %d and add %d", report.Count(len(end.Keep), "node"), len(end.Remove), end.Nodes-len(end.Keep)),
		Header: []string{"TYPE", "ZONE", "NODES", "EACH AN HOUR", "GROUP"},
		Notes:  []string{"-o json names each node, and where each evicted pod goes."},
		Rows: report.Rows(end.Add, func(a Addition) report.Row {
			machine := report.MachineOf(events.CreateGroup{MachineType: a.MachineType, Spot: a.Spot})
			return report.Row{Cells: []string{machine, a.Zone, strconv.Itoa(a.Count), report.Price(a.Price), cmp.Or(a.NodeGroup, "(new)")}}
		}),
	}
}

func (r *Report) obstacles() document.Section {
	return document.Section{Title: "What stands in the way of the rest", Rows: report.Rows(r.Obstacles, func(o Obstacle) report.Row {
		what := report.Count(len(o.Nodes), "node")
		if len(o.Pods) > 0 {
			what = report.Count(len(o.Pods), "pod") + " on " + what
		}
		if o.Hourly > 0 {
			what += fmt.Sprintf(": %s a month, of which up to %s can be saved",
				report.Money(o.Hourly*report.HoursAMonth), report.Money(o.AtStake*report.HoursAMonth))
		}
		return report.Row{Cells: []string{o.Code, what}, Notes: slices.DeleteFunc([]string{o.Example, o.Remedy}, isEmpty)}
	})}
}

func isEmpty(text string) bool { return text == "" }

func (r *Report) omissions() document.Section {
	s := document.Section{Title: "What this rests on"}
	if len(r.Unpriced) > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("No price is known for %s, which no sum counts: %s. --catalogue gives prices.",
			report.Count(len(r.Unpriced), "node"), reason.Some(r.Unpriced)))
	}
	if r.Pending > 0 {
		s.Notes = append(s.Notes, "Both bills leave out "+report.Count(r.Pending, "pending pod")+".")
	}
	for _, problem := range r.Problems {
		s.Rows = append(s.Rows, report.Row{Cells: []string{problem.Object, problem.Message}})
	}
	if r.Read != nil {
		s.Notes = append(s.Notes, r.Read.String()+".")
	}
	s.Notes = append(s.Notes, "These are today's requests at list prices, for 730 hours a month.",
		"A live cluster gets there a few nodes at a time, and may stop short:",
		"evenkeel makes no replacement that could leave a pod pending.")
	return s
}
