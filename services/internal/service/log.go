package service

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Log is an active service's view of its cluster's log. Publish is safe from any
// goroutine; the other methods belong to one.
type Log struct {
	role     role
	stream   *bus.Stream
	writer   *bus.Writer
	keeper   *keeper
	arrivals chan arrival
	stop     context.CancelCauseFunc // ends the work

	fold      *Fold
	peeked    []arrival // taken from arrivals, and not folded yet
	caughtUp  bool
	published atomic.Uint64
}

// State is the fold so far. Ask again after each Next or Sync, which may replace it.
func (l *Log) State() *state.State { return l.fold.State }

// Input identifies what State was folded from.
func (l *Log) Input() events.Input { return l.fold.Input() }

// Next waits until something is folded or until passes (zero: never), and folds
// all that has arrived. After folding afresh it returns an entry whose body is an
// *events.SnapshotEnd in place of the events folded.
func (l *Log) Next(ctx context.Context, until time.Time) ([]Entry, error) {
	if !l.role.folds {
		return nil, errors.New("this service does not read the log")
	}
	var due <-chan time.Time
	if !until.IsZero() {
		due = time.After(time.Until(until))
	}
	if len(l.peeked) == 0 {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-due:
		case a := <-l.arrivals:
			l.peeked = append(l.peeked, a)
		}
	}
	var entries []Entry
	for _, a := range l.peeked {
		entries = l.take(ctx, a, entries)
	}
	l.peeked = nil
	for range len(l.arrivals) {
		entries = l.take(ctx, <-l.arrivals, entries)
	}
	return entries, nil
}

// Peek returns, without waiting, the events that have arrived since the last Peek or Next.
// It leaves State as it is, and Next folds them. It passes over a snapshot's chunks.
func (l *Log) Peek() []events.Body {
	var bodies []events.Body
	for range len(l.arrivals) {
		a := <-l.arrivals
		l.peeked = append(l.peeked, a)
		if a.afresh != nil {
			bodies = append(bodies, &events.SnapshotEnd{})
		} else if a.message.Kind() != events.KindSnapshotChunk {
			if body, err := l.role.Decoder.decode(a.message); err == nil { // Next reports the error
				bodies = append(bodies, body)
			}
		}
	}
	return bodies
}

func (l *Log) take(ctx context.Context, a arrival, entries []Entry) []Entry {
	if a.afresh != nil {
		l.fold, l.caughtUp = a.afresh, true
		return append(entries, Entry{Sequence: l.fold.sequence, Time: l.fold.State.Heard, Body: &events.SnapshotEnd{}})
	}
	entry := l.add(ctx, l.fold, a.message)
	lag.Record(ctx, max(time.Since(a.message.Time()).Seconds(), 0), l.role.labels())
	if entry.Body == nil {
		return entries
	}
	entry.Span = spanOf(a.message)
	return append(entries, entry)
}

func spanOf(m bus.Message) trace.SpanContext {
	traced := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier(m.Attributes))
	return trace.SpanContextFromContext(traced)
}

// Read returns past events, folded or not, and leaves State as it is. It passes over those that cannot be decoded.
func (l *Log) Read(ctx context.Context, q bus.Query) ([]Entry, error) {
	var entries []Entry
	for m, err := range l.stream.Read(ctx, q) {
		if err != nil {
			return nil, err
		}
		if body, err := m.Body(); err == nil { // the fold reports the error
			entries = append(entries, Entry{Sequence: m.Sequence, Time: events.At(m.Time()), Body: body, Span: spanOf(m)})
		}
	}
	return entries, nil
}

func (l *Log) add(ctx context.Context, fold *Fold, m bus.Message) Entry {
	entry, err := fold.Add(m)
	if err != nil {
		l.role.count(ctx, undecodable)
		l.role.Logger.Warn("an event is lost; scale-down stops until the next snapshot", "sequence", m.Sequence, "error", err)
	}
	return entry
}

// Sync folds until this replica's last Publish is in State.
func (l *Log) Sync(ctx context.Context) ([]Entry, error) {
	var entries []Entry
	for target := l.published.Load(); l.fold.sequence < target; {
		more, err := l.Next(ctx, time.Time{})
		if err != nil {
			return entries, err
		}
		entries = append(entries, more...)
	}
	return entries, nil
}

// Step runs one decision. If that does not end, or ends again and again in a panic or an
// event that is too large, the process turns unhealthy. Any other error is the bus's.
func (l *Log) Step(decide func() ([]Entry, error)) ([]Entry, error) {
	l.role.beginStep()
	entries, err := decide()
	if !errors.Is(err, events.ErrTooLarge) {
		l.role.progressed()
	}
	return entries, err
}

// Publish appends an event that carries ctx's trace. If the error is
// events.ErrTooLarge, cut the body and try again; return any other from work.
func (l *Log) Publish(ctx context.Context, body events.Body) (uint64, error) {
	if l.writer == nil {
		return 0, fmt.Errorf("a follower cannot publish a %s event", body.Kind())
	}
	began := time.Now()
	sequence, err := l.writer.Publish(ctx, body)
	if ctx.Err() == nil {
		l.role.wrote(err)
	}
	if errors.Is(err, bus.ErrFenced) || errors.Is(err, bus.ErrNoLog) {
		l.stop(err)
	}
	if err != nil {
		return 0, err
	}
	l.role.observePublish(ctx, body.Kind(), time.Since(began))
	for last := l.published.Load(); last < sequence && !l.published.CompareAndSwap(last, sequence); {
		last = l.published.Load()
	}
	if end, ok := body.(*events.SnapshotEnd); ok && l.keeper != nil {
		l.keeper.snapshotAt(end.FirstSequence)
		l.role.report(nil)
	}
	return sequence, nil
}
