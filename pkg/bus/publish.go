package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/propagation"

	"evenkeel.dev/evenkeel/pkg/events"
)

const (
	tryTimeout = 2 * time.Second
	// publishPatience outlasts the election of a new stream leader.
	publishPatience = 15 * time.Second
	// A replicated stream says "try again" while another write, or an earlier try of this one, is under way.
	codeTryInFlight   jetstream.ErrorCode = 10158
	codeWriteInFlight jetstream.ErrorCode = 10164
)

// Writer publishes for one service until a later claim fences it. It is safe for concurrent use.
type Writer struct {
	stream  *Stream
	service string
	claim   uint64

	turn  chan struct{} // holds a token during a write: one at a time, so that a retry keeps its place
	count uint64
}

// Claim makes the caller the service's only writer on this log. From then on,
// every earlier Writer of the service gets ErrFenced.
func (s *Stream) Claim(ctx context.Context, service, replica string) (*Writer, error) {
	if err := CheckName(service); err != nil {
		return nil, fmt.Errorf("service name: %w", err)
	}
	if err := checkServer(s.js.Conn()); err != nil {
		return nil, err
	}
	w := &Writer{stream: s, service: service, turn: make(chan struct{}, 1)}
	previous, err := s.Last(ctx, service, events.KindClaim)
	if err != nil {
		return nil, err
	}
	w.claim = previous.Sequence
	m, err := w.encode(ctx, &events.Claim{Replica: replica}, rand.Text())
	if err != nil {
		return nil, err
	}
	if w.claim, err = w.send(ctx, m); err != nil {
		return nil, err
	}
	return w, nil
}

// Sequence is that of the writer's claim.
func (w *Writer) Sequence() uint64 { return w.claim }

// Publish appends an event that carries ctx's trace, and returns its sequence.
// It retries for 15 seconds, and stores the event at most once. After an error
// other than events.ErrTooLarge or ErrFenced, the event may still be stored.
func (w *Writer) Publish(ctx context.Context, body events.Body) (uint64, error) {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	w.count++
	m, err := w.encode(ctx, body, fmt.Sprintf("%d-%d", w.claim, w.count))
	if err != nil {
		return 0, err
	}
	return w.send(ctx, m)
}

func (w *Writer) encode(ctx context.Context, body events.Body, id string) (Message, error) {
	e, err := events.Encode(body, id, "/evenkeel/"+w.stream.cluster+"/"+w.service, time.Now())
	if err != nil {
		return Message{}, err
	}
	m := Message{Subject: Subject(w.stream.cluster, w.service, body.Kind()), Attributes: attributes(e), Data: e.Data()}
	propagation.TraceContext{}.Inject(ctx, propagation.MapCarrier(m.Attributes))
	return m, nil
}

func (w *Writer) send(ctx context.Context, m Message) (uint64, error) {
	sequence, err := retry(ctx, publishPatience, func() (uint64, error) { return w.try(ctx, m) })
	if err != nil {
		return 0, fmt.Errorf("publish on %s: %w", m.Subject, err)
	}
	return sequence, nil
}

func (w *Writer) try(ctx context.Context, m Message) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	s := w.stream
	ack, err := s.js.PublishMsg(ctx, m.toNATS(), jetstream.WithMsgID(m.Attributes["id"]),
		jetstream.WithExpectStream(s.Name()), jetstream.WithRetryAttempts(0),
		jetstream.WithExpectLastSequenceForSubject(w.claim, Subject(s.cluster, w.service, events.KindClaim)))
	var refusal *jetstream.APIError
	switch {
	case err == nil:
		return ack.Sequence, nil
	case errors.As(err, &refusal) && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
		return 0, ErrFenced
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		if _, missing := s.js.Stream(ctx, s.Name()); errors.Is(missing, jetstream.ErrStreamNotFound) {
			return 0, ErrNoLog
		}
	}
	return 0, err
}

// passing says whether the same request may succeed shortly. A full store
// counts, since the watcher trims it.
func passing(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode == codeTryInFlight || refusal.ErrorCode == codeWriteInFlight || refusal.Code >= 500
	}
	return !errors.Is(err, ErrFenced) && !errors.Is(err, ErrNoLog) && !errors.Is(err, ErrRewritten) &&
		!errors.Is(err, nats.ErrConnectionClosed) && !errors.Is(err, nats.ErrMaxPayload)
}

// jittered varies each pause by up to a fifth. Unlike the library's own jitter, it draws from a source that a test can seed.
type jittered struct{ backoff.BackOff }

func (j jittered) NextBackOff() time.Duration {
	return time.Duration(float64(j.BackOff.NextBackOff()) * (0.8 + 0.4*mathrand.Float64()))
}

// retry repeats a request while its errors are passing ones, and returns the last try's.
func retry[T any](ctx context.Context, patience time.Duration, try func() (T, error)) (T, error) {
	pauses := jittered{&backoff.ExponentialBackOff{InitialInterval: 2 * time.Millisecond, Multiplier: 3, MaxInterval: 500 * time.Millisecond}}
	result, err := backoff.Retry(ctx, func() (T, error) {
		result, err := try()
		if err != nil && !passing(err) {
			err = backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(patience))
	if err != nil {
		return result, backoff.AsRetryError(err).LastErr
	}
	return result, nil
}
