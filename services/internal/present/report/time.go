package report

import "time"

// Stamp writes a time to the second, in the reader's zone, and names that zone.
func Stamp(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// Instant writes the time of an event, in the reader's zone, in a form that --since and --at take.
func Instant(t time.Time) string { return t.Local().Format("2006-01-02T15:04:05.000Z07:00") }
