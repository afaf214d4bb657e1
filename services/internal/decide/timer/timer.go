// Package timer works out when a plan must be made again although nothing has changed.
package timer

import "evenkeel.dev/evenkeel/pkg/events"

// Set holds the end of the first timer that is still running.
type Set struct {
	Now events.Time
	// Next is zero if no timer runs.
	Next events.Time
}

// Add notes when timers end. Those that have ended are left out.
func (s *Set) Add(ends ...events.Time) {
	for _, end := range ends {
		if end > s.Now && (s.Next == 0 || end < s.Next) {
			s.Next = end
		}
	}
}
