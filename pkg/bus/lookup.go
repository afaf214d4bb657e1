package bus

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"evenkeel.dev/evenkeel/pkg/events"
)

// outcomeHorizon is how long an order may stay open and still have its outcome in a prelude.
const outcomeHorizon = 24 * time.Hour

// lasting are the kinds whose latest event holds until the next one, whatever snapshots come between.
var lasting = []events.Kind{events.KindCheckpoint, events.KindClaim, events.KindGrouping, events.KindPlan}

// Last returns a service's latest message of a kind, or the zero Message. Either may be "*".
func (s *Stream) Last(ctx context.Context, service string, kind events.Kind) (Message, error) {
	return s.found(s.stream.GetLastMsgForSubject(ctx, Subject(s.cluster, service, kind)))
}

// First is like Last, for the first message at or after a sequence.
func (s *Stream) First(ctx context.Context, service string, kind events.Kind, from uint64) (Message, error) {
	return s.found(s.stream.GetMsg(ctx, max(from, 1), jetstream.WithGetMsgSubject(Subject(s.cluster, service, kind))))
}

// Before is like Last, for the latest message before a sequence.
func (s *Stream) Before(ctx context.Context, service string, kind events.Kind, sequence uint64) (Message, error) {
	best, err := s.Last(ctx, service, kind)
	if err != nil || best.Sequence < sequence {
		return best, err
	}
	if best, err = s.First(ctx, service, kind, 0); err != nil || best.Sequence >= sequence {
		return Message{}, err
	}
	// The stream's leader only searches forwards, so bisect.
	for high := sequence; best.Sequence+1 < high; {
		middle := best.Sequence + (high-best.Sequence)/2
		next, err := s.First(ctx, service, kind, middle)
		if err != nil {
			return Message{}, err
		}
		if next.Sequence == 0 || next.Sequence >= high {
			high = middle
		} else {
			best = next
		}
	}
	return best, nil
}

func (s *Stream) found(raw *jetstream.RawStreamMsg, err error) (Message, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Message{}, nil
	}
	if err != nil {
		return Message{}, s.wrap(err)
	}
	return received(raw.Sequence, raw.Subject, raw.Header, raw.Data), nil
}

// Prelude returns what to fold before the snapshot that starts at a sequence, in
// the order to fold it: each service's checkpoint, claim, grouping and plan in
// force there, and then the outcomes from a day before the planner's checkpoint.
func (s *Stream) Prelude(ctx context.Context, sequence uint64) ([]Message, error) {
	info, err := s.Info(ctx)
	if err != nil {
		return nil, err
	}
	var prelude []Message
	var since time.Time
	for _, subject := range slices.Sorted(maps.Keys(info.State.Subjects)) {
		on := Message{Subject: subject}
		if !slices.Contains(lasting, on.Kind()) {
			continue
		}
		m, err := s.Before(ctx, on.Service(), on.Kind(), sequence)
		if err != nil {
			return nil, err
		}
		if m.Sequence > 0 {
			prelude = append(prelude, m)
		}
		if m.Service() == "planner" && m.Kind() == events.KindCheckpoint {
			since = m.Time().Add(-outcomeHorizon)
		}
	}
	slices.SortFunc(prelude, func(a, b Message) int { return cmp.Compare(a.Sequence, b.Sequence) })
	if since.IsZero() {
		return prelude, nil
	}
	for m, err := range s.Read(ctx, Query{Since: since, Kinds: []events.Kind{events.KindOutcome}}) {
		if err != nil || m.Sequence >= sequence {
			return prelude, err
		}
		prelude = append(prelude, m)
	}
	return prelude, nil
}

// SnapshotStart returns the first sequence of the snapshot that a snapshot-end
// message completes, or zero if the log does not hold its first chunk.
func (s *Stream) SnapshotStart(ctx context.Context, end Message) (uint64, error) {
	body, _ := end.Body() // an end that cannot be decoded completes nothing
	marker, ok := body.(*events.SnapshotEnd)
	if !ok {
		return 0, nil
	}
	if marker.Chunks == 0 {
		return end.Sequence, nil
	}
	chunk, err := s.First(ctx, end.Service(), events.KindSnapshotChunk, marker.FirstSequence)
	if err != nil || chunk.Sequence != marker.FirstSequence {
		return 0, err
	}
	return chunk.Sequence, nil
}

// Snapshot is where a snapshot starts in the log, and when it was completed.
type Snapshot struct {
	Sequence uint64
	Time     time.Time
}

// Snapshots yields the log's whole snapshots, oldest first. An error is the last thing it yields.
func (s *Stream) Snapshots(ctx context.Context) iter.Seq2[Snapshot, error] {
	return func(yield func(Snapshot, error) bool) {
		for end, err := range s.Read(ctx, Query{Kinds: []events.Kind{events.KindSnapshotEnd}}) {
			if err != nil {
				yield(Snapshot{}, err)
				return
			}
			body, _ := end.Body() // an end that cannot be decoded completes nothing
			if marker, ok := body.(*events.SnapshotEnd); ok && !yield(Snapshot{cmp.Or(marker.FirstSequence, end.Sequence), end.Time()}, nil) {
				return
			}
		}
	}
}

// SnapshotAt returns the first sequence of the snapshot in force at a time: the
// last one completed by then, else the oldest. It returns zero if there is none.
func (s *Stream) SnapshotAt(ctx context.Context, at time.Time) (sequence uint64, err error) {
	for snapshot, err := range s.Snapshots(ctx) {
		if err != nil || sequence > 0 && snapshot.Time.After(at) {
			return sequence, err
		}
		sequence = snapshot.Sequence
	}
	return sequence, nil
}
