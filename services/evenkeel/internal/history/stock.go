package history

import (
	"fmt"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
)

// sameAttempt is how near two signs of a stock-out must be to count as one.
const sameAttempt = time.Minute

// StockOuts finds the times at which the cloud had no machines for a group. The zero value has none.
type StockOuts struct {
	// ByGroup has when each was first seen.
	ByGroup map[string][]events.Time

	// seen has the machines and the growths whose failures are counted.
	seen map[string]bool
}

// Add takes the next event.
func (o *StockOuts) Add(body events.Body, at events.Time) {
	switch b := body.(type) {
	case *events.Outcome:
		if b.Result == events.OutOfStock {
			o.note(b.NodeGroup, b.Order, at)
		}
	case *events.Changes:
		for _, m := range b.Machines {
			if m.OutOfStock {
				o.note(m.NodeGroup, m.ID, at)
			}
		}
		for _, g := range b.NodeGroups {
			if g.Failure != nil && g.Failure.OutOfStock {
				o.note(g.ID, fmt.Sprint(g.ID, " ", g.Failure.At), at)
			}
		}
	}
}

func (o *StockOuts) note(group, what string, at events.Time) {
	if o.seen == nil {
		o.seen, o.ByGroup = map[string]bool{}, map[string][]events.Time{}
	}
	earlier := o.ByGroup[group]
	if !o.seen[what] && (len(earlier) == 0 || at.Sub(earlier[len(earlier)-1]) > sameAttempt) {
		o.ByGroup[group] = append(earlier, at)
	}
	o.seen[what] = true
}
