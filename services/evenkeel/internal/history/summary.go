package history

import (
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Summary is the output of `evenkeel audit --summary`.
type Summary struct {
	From events.Time `json:"from"`
	To   events.Time `json:"to"`
	Totals
	Groups []GroupCost `json:"groups"`
	// Added and Removed count the nodes of evenkeel's applied orders, by reason code.
	Added   map[string]int `json:"added"`
	Removed map[string]int `json:"removed"`
	// StockOuts is by group.
	StockOuts map[string]int `json:"stockOuts"`
	Pauses    []Pause        `json:"pauses"`
	Waits     Waits          `json:"waits"`
	// Lost counts the gaps in the log, and the events that cannot be decoded.
	Lost int `json:"lost,omitempty"`
}

// Pause is a time in which scale-up or scale-down was paused.
type Pause struct {
	Of   string      `json:"of"`
	From events.Time `json:"from"`
	To   events.Time `json:"to"`
}

// Waits is how long the pods that were seen without a node waited for one, in seconds.
type Waits struct {
	Pods    int     `json:"pods"`
	Median  float64 `json:"median"`
	P95     float64 `json:"p95"`
	Longest float64 `json:"longest"`
}

// openOrder is what an order adds to a count if it is applied.
type openOrder struct {
	counts map[string]int
	code   string
	nodes  int
}

type summing struct {
	Summary
	tally     *Tally
	stockOuts StockOuts
	orders    map[string]openOrder
	// paused is since when, by what is.
	paused map[string]events.Time
}

// Summarise adds up a stretch of a log. A zero since or until leaves that end open.
func Summarise(log Log, since, until time.Time) (_ *Summary, err error) {
	s := &summing{orders: map[string]openOrder{}, paused: map[string]events.Time{}}
	s.Added, s.Removed, s.StockOuts, s.Pauses = map[string]int{}, map[string]int{}, map[string]int{}, []Pause{}
	if s.Lost, err = log.Read(since, until, Reader{s.begin, s.add}); err != nil {
		return nil, err
	}
	s.notePause(events.Pause{})
	s.From, s.To, s.Totals, s.Groups = s.tally.From, s.tally.To, s.tally.Totals(), s.tally.Groups()
	for group, times := range s.stockOuts.ByGroup {
		s.StockOuts[group] = len(times)
	}
	if waits := s.tally.Waits(); len(waits) > 0 {
		rank := func(percent int) float64 { return waits[(len(waits)*percent+99)/100-1].Seconds() }
		s.Waits = Waits{len(waits), rank(50), rank(95), rank(100)}
	}
	return &s.Summary, nil
}

func (s *summing) begin(now *state.State, at events.Time) {
	s.tally = NewTally(now, at)
	s.notePause(now.Pause)
}

func (s *summing) add(now *state.State, body events.Body, at events.Time) {
	s.tally.Add(now, body, at)
	s.stockOuts.Add(body, at)
	s.notePause(now.Pause)
	switch b := body.(type) {
	case *events.Plan:
		for _, up := range b.ScaleUp {
			s.orders[up.Order] = openOrder{s.Added, firstCode(up.Reasons), up.To - up.From}
		}
		for _, down := range b.ScaleDown {
			s.orders[down.Order] = openOrder{s.Removed, firstCode(down.Reasons), 1}
		}
	case *events.Outcome:
		if o, known := s.orders[b.Order]; known && b.Result == events.Applied {
			o.counts[o.code] += o.nodes
		}
		if b.Result != events.Evicting {
			delete(s.orders, b.Order)
		}
	}
}

func firstCode(reasons []events.Reason) string {
	if len(reasons) == 0 {
		return ""
	}
	return reasons[0].Code
}

func (s *summing) notePause(pause events.Pause) {
	note := func(of string, on bool) {
		switch since, was := s.paused[of]; {
		case on && !was:
			s.paused[of] = s.tally.To
		case was && !on:
			s.Pauses = append(s.Pauses, Pause{of, since, s.tally.To})
			delete(s.paused, of)
		}
	}
	note("scale-up", pause.ScaleUp)
	note("scale-down", pause.ScaleDown)
}
