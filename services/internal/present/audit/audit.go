// Package audit lists the decisions in a log, and says where the log has gaps.
package audit

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// silence is how long the watcher may say nothing before that counts as a gap.
const silence = time.Minute

// Config says what to list, and where.
type Config struct {
	Filter  Filter
	Options report.Options
	// Whole is the sequence of the oldest snapshot. Before it, retention has removed messages.
	Whole uint64
	// Out gets the list. Gaps go there too in a table, and otherwise to Notes.
	Out, Notes io.Writer
}

type auditor struct {
	Config
	last     uint64
	heard    time.Time
	orders   map[string]order  // the open ones that were listed
	created  map[string]string // the last order that created each group
	standing []string          // what the last plan said that holds until one says otherwise
	stages   map[string]string // of the last plan's disruptions
	listed   bool
}

// List writes each message that passes the filter as it arrives. It needs every
// message of the log, since the others show the gaps.
func List(messages iter.Seq2[bus.Message, error], config Config) error {
	a := &auditor{Config: config, orders: map[string]order{}, created: map[string]string{}}
	a.Filter.seen = &objects{stages: map[string]string{}, waiting: map[string]string{}}
	for m, err := range messages {
		if err != nil {
			return err
		}
		if !a.Filter.Until.IsZero() && m.Time().After(a.Filter.Until) {
			break
		}
		if err := a.take(m); err != nil {
			return err
		}
	}
	if !a.listed {
		fmt.Fprintln(a.Notes, "No decision matches.")
	}
	return nil
}

func (a *auditor) take(m bus.Message) error {
	gaps := a.gapsBefore(m)
	var news []string
	if m.Service() == "watcher" && m.Kind() != events.KindHeartbeat && (a.tabular() || a.Filter.Pod != "") {
		body, _ := m.Body() // what cannot be decoded is no decision
		news = a.Filter.seen.news(body, a.Filter)
	}
	if m.Time().Before(a.Filter.Since) && !m.Time().IsZero() {
		return nil
	}
	var body events.Body
	if slices.Contains([]events.Kind{events.KindPlan, events.KindOutcome, events.KindWorkload, events.KindRepair}, m.Kind()) {
		var err error
		if body, err = m.Body(); err != nil && !errors.Is(err, events.ErrUnknownType) {
			gaps = append(gaps, fmt.Sprintf("event %d cannot be decoded: %v", m.Sequence, err))
		}
	}
	if repair, ok := body.(*events.Repair); ok {
		gaps, a.heard = append(gaps, repairGaps(repair)...), time.Time{}
	}
	for _, gap := range gaps {
		if err := a.writeNote(m, entry{tone: report.Bad, title: "gap: " + gap}); err != nil {
			return err
		}
	}
	for _, line := range news {
		a.listed = true
		if err := a.writeNote(m, entry{tone: report.Caution, title: line}); err != nil {
			return err
		}
	}
	switch b := body.(type) {
	case *events.Plan:
		return a.plan(m, b)
	case *events.Outcome:
		return a.outcome(m, b)
	case *events.WorkloadChange:
		return a.workload(m, b)
	}
	return nil
}

func (a *auditor) gapsBefore(m bus.Message) (gaps []string) {
	if a.last == 0 && m.Time().Sub(a.Filter.Since) > silence && !a.Filter.Since.IsZero() {
		gaps = append(gaps, "the log holds nothing from "+report.Instant(a.Filter.Since)+" until here")
	}
	if a.last > 0 && a.last >= a.Whole && m.Sequence != a.last+1 {
		gaps = append(gaps, fmt.Sprintf("events %d to %d are missing", a.last+1, m.Sequence-1))
		a.heard = time.Time{} // the watcher may have spoken in those
	}
	a.last = m.Sequence
	if m.Service() == "watcher" && m.Kind() != events.KindClaim && m.Sequence >= a.Whole && !m.Time().IsZero() {
		if quiet := m.Time().Sub(a.heard); !a.heard.IsZero() && quiet > silence {
			since := report.Instant(a.heard)
			gaps = append(gaps, fmt.Sprintf("the watcher said nothing for the %s since %s", quiet.Round(time.Second), since))
		}
		a.heard = m.Time()
	}
	return gaps
}

func (a *auditor) tabular() bool { return a.Options.Format != "json" && a.Options.Format != "yaml" }

// writeNote is for what is no decision, and so has no CloudEvent of its own.
func (a *auditor) writeNote(m bus.Message, e entry) error {
	out := a.Notes
	if a.tabular() {
		out = a.Out
	}
	return writeEntry(out, report.Options{}, m, e)
}

// entry is how a table shows one event.
type entry struct {
	tone  report.Tone
	title string
	rows  func(*report.Page) []report.Row
}

func writeEntry(out io.Writer, options report.Options, m bus.Message, e entry) error {
	return report.Write(out, options, e, func(p *report.Page, e entry) {
		p.Heading(e.tone, "%s  %s", report.Instant(m.Time()), e.title)
		if e.rows != nil {
			p.Table(nil, e.rows(p))
		}
	})
}

func (a *auditor) write(m bus.Message, body events.Body, e entry) error {
	a.listed = true
	if a.tabular() {
		return writeEntry(a.Out, a.Options, m, e)
	}
	event, err := m.Event()
	if err != nil {
		return err
	}
	event.SetExtension("sequence", strconv.FormatUint(m.Sequence, 10))
	event.DataBase64 = false
	if err := event.SetData(events.ContentJSON, body); err != nil {
		return err
	}
	if a.Options.Format == "json" {
		return report.WriteJSON(a.Out, event, "")
	}
	fmt.Fprintln(a.Out, "---")
	return report.Write(a.Out, a.Options, event, nil)
}
