// Package document is a report that is laid out once, and written as tables for a terminal or as a page with charts.
package document

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// Document is a headline and what bears it out. All its text stays text.
type Document struct {
	Title, Headline string
	Time            time.Time
	Sections        []Section
}

// Section is left out if it is empty. Only a page shows its charts.
type Section struct {
	Title  string
	Header []string
	Rows   []report.Row
	Notes  []string

	Bars []Bar
	// Scale is the value of a full bar. Zero is the largest one's.
	Scale float64
	Lines []Line
}

// Tone is what a bar's colour says.
type Tone int

// The tones: what is, what could be, and a figure for comparison.
const (
	Given Tone = iota
	Proposed
	Aside
)

// Bar is one of a bar chart.
type Bar struct {
	Label, Text string
	Value       float64
	Tone        Tone
}

// Line is values at even steps from one time to another. Those of a section share their times.
type Line struct {
	Label    string
	From, To time.Time
	Values   []float64
}

func (d Document) shown() []Section {
	return slices.DeleteFunc(slices.Clone(d.Sections), func(s Section) bool { return len(s.Rows)+len(s.Notes)+len(s.Lines) == 0 })
}

// Lay writes a document for a terminal.
func (d Document) Lay(p *report.Page) {
	p.Heading(report.Good, "%s", d.Headline)
	for _, s := range d.shown() {
		if len(s.Rows)+len(s.Notes) == 0 {
			continue
		}
		p.Heading(report.Neutral, "%s", s.Title)
		p.Table(s.Header, s.Rows)
		for _, note := range s.Notes {
			p.Line("%s", note)
		}
	}
}

//go:embed page.html
var pageText string

var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"plain": report.Plain, "bars": barChartOf, "lines": lineChartOf,
}).Parse(pageText))

// WriteHTML writes one page that needs no other file, and has no script.
func (d Document) WriteHTML(w io.Writer) error {
	d.Sections = d.shown()
	return page.Execute(w, d)
}
