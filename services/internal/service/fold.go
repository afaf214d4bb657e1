package service

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"time"

	"go.opentelemetry.io/otel/trace"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Entry is one folded event. Its Body belongs to the state, and maybe to other services: do not write to it.
type Entry struct {
	Sequence uint64
	Time     events.Time
	Body     events.Body
	Span     trace.SpanContext
}

// Fold turns messages into state, the same way for a live service and for a replay.
type Fold struct {
	State *state.State

	pods     Pods
	decoder  *Decoder
	sequence uint64
	whole    hash.Hash // since the start of the last whole snapshot
	begun    hash.Hash // since the start of a snapshot under way
	chunks   int
}

// ErrMissing is what Add returns for a message that comes after a gap.
var ErrMissing = errors.New("it is missing from the log")

// NewFold returns the fold of no messages.
func NewFold() *Fold { return &Fold{State: state.New(), whole: sha256.New()} }

// Recall folds a message of the prelude, and passes over one that cannot be decoded:
// a reader that saw it at the time has trusted its state again since the snapshot.
func (f *Fold) Recall(m bus.Message) {
	if body, err := f.decoder.decode(m); err == nil {
		f.State.Apply(f.pods.narrow(body, f.State), events.At(m.Time()))
	}
}

// Add folds the next message. The entry has no body if the event is of an unknown
// type or cannot be decoded. An error is already noted in the state.
func (f *Fold) Add(m bus.Message) (Entry, error) {
	var lost error
	if f.sequence > 0 && m.Sequence != f.sequence+1 {
		lost = ErrMissing
		f.State.Undecodable(f.sequence+1, lost)
	}
	f.sequence = m.Sequence
	entry := Entry{Sequence: m.Sequence, Time: events.At(m.Time())}
	body, err := f.decoder.decode(m)
	f.hash(m, body)
	switch {
	case errors.Is(err, events.ErrUnknownType):
	case err != nil:
		f.State.Undecodable(m.Sequence, err)
		return entry, err
	default:
		entry.Body = body
		f.State.Apply(f.pods.narrow(body, f.State), entry.Time)
	}
	return entry, lost
}

func (f *Fold) hash(m bus.Message, body events.Body) {
	if chunk, ok := body.(*events.SnapshotChunk); ok {
		if chunk.Index == 0 {
			f.begun, f.chunks = sha256.New(), 0
		}
		f.chunks++
	}
	if end, ok := body.(*events.SnapshotEnd); ok {
		if end.Chunks == 0 {
			f.whole = sha256.New()
		} else if f.begun != nil && f.chunks == end.Chunks {
			f.whole = f.begun
		}
		f.begun = nil
	}
	for _, h := range []hash.Hash{f.whole, f.begun} {
		if h != nil {
			h.Write(fmt.Appendf(nil, "%q %q %q %d\n", m.Subject, m.Attributes["id"], m.Time().Format(time.RFC3339Nano), len(m.Data)))
			h.Write(m.Data)
		}
	}
}

// Input identifies what has been folded.
func (f *Fold) Input() events.Input {
	return events.Input{Sequence: f.sequence, Hash: hex.EncodeToString(f.whole.Sum(nil)[:16])}
}
