// Package backtest puts a recording's load on the simulator, under other settings.
// It reads from the recording what the cluster was asked for and how its cloud behaved, and leaves out what the autoscaler did.
package backtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/history"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/present/document"
)

// Result is the output of `evenkeel simulate`.
type Result struct {
	From     events.Time    `json:"from"`
	To       events.Time    `json:"to"`
	Recorded history.Totals `json:"recorded"`
	Runs     []Run          `json:"runs"`
	// Notes say what the recording does not show, and what was assumed in its place.
	Notes []string `json:"notes,omitempty"`

	// prices has the recording's line, and then each run's.
	prices []document.Line
}

// Run is the load under one setting.
type Run struct {
	Flags Flags `json:"flags"`
	history.Totals
}

// Flags replace the recorded ones of their names.
type Flags map[string][]string

func (f Flags) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		for _, value := range f[name] {
			words = append(words, "--"+name+"="+value)
		}
	}
	return cmp.Or(strings.Join(words, " "), "the recorded flags")
}

// Simulate makes one run for each setting. It tells progress how far it has come.
func Simulate(log history.Log, all []Flags, progress func(string)) (*Result, error) {
	progress("reading the recording")
	s, err := readScript(log)
	if err != nil {
		return nil, err
	}
	r := &Result{From: s.tally.From, To: s.tally.To, Recorded: s.tally.Totals(), Notes: s.notes()}
	r.prices = []document.Line{s.tally.PriceLine(recordedLabel)}
	for _, flags := range all {
		if _, err := settings.Parse(*flags.over(s.settings)); err != nil {
			return nil, fmt.Errorf("with the recorded flags: %w", err)
		}
	}
	for i, flags := range all {
		tally := playTypical(s, flags, func(percent int) { progress(fmt.Sprintf("simulating run %d of %d: %d%%", i+1, len(all), percent)) })
		r.Runs, r.prices = append(r.Runs, Run{flags, tally.Totals()}), append(r.prices, tally.PriceLine(flags.String()))
	}
	return r, nil
}

// over also ends a dry run, whose orders are what a simulation is to carry out.
func (f Flags) over(recorded events.Settings) *events.Settings {
	changed := &events.Settings{Flags: map[string][]string{}}
	maps.Copy(changed.Flags, recorded.Flags)
	maps.Copy(changed.Flags, f)
	delete(changed.Flags, "dry-run")
	return changed
}
