package main

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"evenkeel.dev/evenkeel/pkg/bus"
)

// spanFlags choose a stretch of time.
type spanFlags struct{ since, until moment }

func (s *spanFlags) declare(f *pflag.FlagSet) {
	f.Var(&s.since, "since", "start, as an age (90m, 1d), a time of day (03:10) or a date (2026-01-31 08:00); else the start of the log")
	f.Var(&s.until, "until", "end, written as --since")
}

// resolve takes the start of a recording, or zero for the bus.
func (s *spanFlags) resolve(start time.Time) (since, until time.Time, err error) {
	since = s.since.after(start)
	if until = s.until.after(cmp.Or(since, start)); !until.IsZero() && until.Before(since) {
		err = errors.New("--until is before --since")
	}
	return since, until, err
}

// moment is a time as people type it. Without an offset, it is in the local zone.
type moment struct {
	text string
	time time.Time
	// daily says that only the time of day was given.
	daily bool
}

var (
	dayLayouts   = []string{"15:04", "15:04:05"}
	wholeLayouts = []string{"2006-01-02", "2006-01-02T15:04", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", time.RFC3339}
	longAge      = regexp.MustCompile(`^(\d{1,4})([dw])(.*)$`)
)

func (*moment) Type() string     { return "time" }
func (m *moment) String() string { return m.text }

func (m *moment) Set(text string) error {
	*m = moment{text: text}
	if age, ok := parseAge(text); ok {
		m.time = time.Now().Add(-age)
		return nil
	}
	for _, layout := range slices.Concat(dayLayouts, wholeLayouts) {
		if parsed, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			m.time, m.daily = parsed, slices.Contains(dayLayouts, layout)
			return nil
		}
	}
	return errors.New("want an age such as 90m or 1d, a time of day such as 03:10, or a date such as 2026-01-31 or 2026-01-31T08:00Z")
}

// parseAge adds days and weeks to Go's units.
func parseAge(text string) (age time.Duration, ok bool) {
	if parts := longAge.FindStringSubmatch(text); parts != nil {
		count, _ := strconv.Atoi(parts[1]) // it has only digits
		unit := map[string]time.Duration{"d": 24 * time.Hour, "w": 7 * 24 * time.Hour}[parts[2]]
		age, text = time.Duration(count)*unit, cmp.Or(parts[3], "0")
	}
	rest, err := time.ParseDuration(text)
	return age + rest, err == nil && rest >= 0 && age >= 0 && age+rest >= 0
}

// after returns the time, or zero if none was given. A time of day is the first from start on, or else the last that has passed.
func (m *moment) after(start time.Time) time.Time {
	if !m.daily {
		return m.time
	}
	from := start.Truncate(time.Minute).Local()
	if start.IsZero() {
		from = time.Now().AddDate(0, 0, -1)
	}
	on := func(day int) time.Time {
		return time.Date(from.Year(), from.Month(), day, m.time.Hour(), m.time.Minute(), m.time.Second(), 0, time.Local)
	}
	if on(from.Day()).Before(from) {
		return on(from.Day() + 1)
	}
	return on(from.Day())
}

// startOf returns the time of a recording's first snapshot.
func startOf(path string) (start time.Time, err error) {
	err = readRecording(path, func(recording *bus.Recording) error {
		for m, err := range recording.Messages() {
			if start = m.Time(); err != nil || m.Sequence >= recording.Start {
				return err
			}
		}
		return nil
	})
	return start, err
}
