package agenda

import "time"

// RestUntil keeps changes from calling for a search for nodes to remove before then. Timers still do.
func (a *Planner) RestUntil(until time.Time) { a.wholeRested = later(until, a.wholeRested) }
