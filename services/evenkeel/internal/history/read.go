package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/report"
	"evenkeel.dev/evenkeel/services/internal/service"
)

// Log is a stretch of a log that begins with a snapshot.
type Log struct {
	// Start is that snapshot's sequence. The messages before it are its prelude.
	Start    uint64
	Messages iter.Seq2[bus.Message, error]
}

// OfRecording can be read once.
func OfRecording(r *bus.Recording) Log { return Log{r.Start, r.Messages()} }

// OfStream begins with the snapshot that is in force at a time, or else the oldest.
func OfStream(ctx context.Context, stream *bus.Stream, at time.Time) (Log, error) {
	start, err := stream.SnapshotAt(ctx, at)
	if err != nil {
		return Log{}, err
	}
	if start == 0 {
		return Log{}, errNoSnapshot
	}
	prelude, err := stream.Prelude(ctx, start)
	return Log{start, func(yield func(bus.Message, error) bool) {
		for _, m := range prelude {
			if !yield(m, nil) {
				return
			}
		}
		stream.Read(ctx, bus.Query{From: start})(yield)
	}}, err
}

var errNoSnapshot = errors.New("the log has no whole snapshot")

// Reader is told of a log's events from the first whole snapshot on.
type Reader struct {
	// Begin is called once, with the state as it is at since, or after that snapshot if it is later.
	Begin func(s *state.State, at events.Time)
	// Add is called for each later event, once it is folded. The last is a heartbeat at until, if the log goes on past that.
	Add func(s *state.State, body events.Body, at events.Time)
}

// Read folds a log, and counts the events that it has lost. A zero since or until leaves that end open.
func (l Log) Read(since, until time.Time, r Reader) (lost int, err error) {
	fold, begun := service.NewFold(), false
	for m, err := range l.Messages {
		if err != nil {
			return lost, err
		}
		if m.Sequence < l.Start {
			fold.Recall(m)
			continue
		}
		if !begun && fold.State.Synced && !m.Time().Before(since) {
			begun = true
			r.Begin(fold.State, events.At(since))
		}
		if !until.IsZero() && m.Time().After(until) {
			if begun {
				r.Add(fold.State, &events.Heartbeat{}, events.At(until))
			}
			break
		}
		entry, err := fold.Add(m)
		if err != nil && begun {
			lost++
		}
		if begun && entry.Body != nil {
			r.Add(fold.State, entry.Body, entry.Time)
		} else if !begun && fold.State.Synced && !m.Time().Before(since) {
			begun = true
			r.Begin(fold.State, entry.Time)
		}
	}
	if !begun {
		return lost, errors.New("the log has no state from that stretch of time")
	}
	return lost, nil
}

// StateAt folds a log up to a time, or with zero to its end, and returns the time that it has come to.
// It decodes nothing before the last snapshot but what outlasts one.
func (l Log) StateAt(at time.Time) (*state.State, events.Time, error) {
	var kept []bus.Message
	var last time.Time
	start, goesOn := l.Start, false
	for m, err := range l.Messages {
		if err != nil {
			return nil, 0, err
		}
		if goesOn = m.Sequence >= l.Start && !at.IsZero() && m.Time().After(at); goesOn {
			break
		}
		kept, last = append(kept, m), m.Time()
		if m.Kind() != events.KindSnapshotEnd {
			continue
		}
		body, _ := m.Body() // an end that cannot be decoded completes nothing
		if end, ok := body.(*events.SnapshotEnd); ok {
			start = cmp.Or(end.FirstSequence, m.Sequence)
			kept = withPreludeOnly(kept, start)
		}
	}

	fold := service.NewFold()
	for _, m := range kept {
		if m.Sequence < start {
			fold.Recall(m)
		} else {
			_, _ = fold.Add(m) // the state notes what is lost
		}
	}
	switch {
	case !fold.State.Synced && !at.IsZero():
		return nil, 0, fmt.Errorf("the log has no state from as early as %s", report.Stamp(at))
	case !fold.State.Synced:
		return nil, 0, errNoSnapshot
	case !goesOn && at.Sub(last) > inventory.StaleAfter:
		return nil, 0, fmt.Errorf("the log ends at %s, before %s", report.Stamp(last), report.Stamp(at))
	}
	return fold.State, events.At(cmp.Or(at, last)), nil
}

// withPreludeOnly drops what the snapshot at a sequence makes needless.
func withPreludeOnly(messages []bus.Message, start uint64) []bus.Message {
	latest := map[string]uint64{}
	for _, m := range messages {
		if m.Sequence < start {
			latest[m.Subject] = m.Sequence
		}
	}
	return slices.DeleteFunc(messages, func(m bus.Message) bool {
		if m.Sequence >= start {
			return false
		}
		switch m.Kind() {
		case events.KindOutcome:
			return false
		case events.KindCheckpoint, events.KindGrouping, events.KindPlan:
			return latest[m.Subject] != m.Sequence
		}
		return true
	})
}
