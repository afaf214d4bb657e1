package bus

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"evenkeel.dev/evenkeel/pkg/events"
)

const (
	// Without a count, the client makes room for a million messages in every reader.
	prefetchMessages, prefetchBytes = 256, 8 << 20
	// lookupPause is how often a reader without a consumer looks for new messages.
	lookupPause   = time.Second
	pullHeartbeat = 2 * time.Second
	// readPatience is how long a reader tries to get back to a log that does not answer.
	readPatience = 30 * time.Second
)

var errInterrupted = errors.New("the consumer was interrupted")

// Query selects messages. The zero Query selects all that the log holds now.
type Query struct {
	// From is the first sequence. If it is zero, Since is the first time, by the server's clock.
	From  uint64
	Since time.Time
	Kinds []events.Kind
	// Follow waits for new messages instead of ending with the log.
	Follow bool
}

// Read yields the selected messages in order, each once, across reconnections.
// An error is the last thing it yields. Messages that retention has removed are
// passed over in silence: a reader that needs them all must leave Kinds empty
// and check that each sequence is the previous plus one.
func (s *Stream) Read(ctx context.Context, q Query) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		r := &reader{Stream: s, query: q, yield: yield}
		if err := r.run(ctx); err != nil {
			yield(Message{}, err)
		}
	}
}

type reader struct {
	*Stream
	query Query
	yield func(Message, error) bool
	end   uint64
	last  Message
}

func (r *reader) run(ctx context.Context) (err error) {
	if r.end, err = r.findEnd(ctx); err != nil || r.end == 0 {
		return err
	}
	for {
		consumer, err := retry(ctx, readPatience, func() (jetstream.Consumer, error) { return r.open(ctx) })
		if err != nil {
			return err
		}
		var done bool
		if consumer == nil {
			done, err = r.lookUp(ctx)
		} else {
			done, err = r.drain(ctx, consumer)
		}
		if done || err != nil {
			return err
		}
	}
}

// findEnd returns the last sequence to yield, or zero if there is nothing.
func (r *reader) findEnd(ctx context.Context) (end uint64, err error) {
	if r.query.Follow {
		return math.MaxUint64, nil
	}
	for _, subject := range r.subjects() {
		last, err := r.stream.GetLastMsgForSubject(ctx, subject)
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound):
		case err != nil:
			return 0, r.wrap(err)
		case last.Sequence >= r.query.From && (r.query.From > 0 || !last.Time.Before(r.query.Since)):
			end = max(end, last.Sequence)
		}
	}
	return end, nil
}

func (r *reader) subjects() (subjects []string) {
	for _, kind := range r.query.Kinds {
		subjects = append(subjects, Subject(r.cluster, "*", kind))
	}
	if subjects == nil {
		return []string{Subject(r.cluster, "*", "*")}
	}
	return subjects
}

// open makes a consumer. Unlike the client's ordered consumer, it resumes at the
// last message and not after it, which shows whether the log is still the same.
// It returns none if the log answers but nobody makes consumers: a reader's are made by the services.
func (r *reader) open(ctx context.Context) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	config := jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute}
	if len(r.query.Kinds) > 0 {
		config.FilterSubjects = r.subjects()
	}
	if from := max(r.last.Sequence, r.query.From); from > 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, from
	} else if !r.query.Since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &r.query.Since
	}
	consumer, err := r.stream.CreateConsumer(ctx, config)
	if errors.Is(r.wrap(err), jetstream.ErrJetStreamNotEnabled) {
		_, err := r.js.Stream(ctx, r.Name())
		return nil, r.wrap(err)
	}
	if err != nil {
		return nil, r.wrap(err)
	}
	if r.last.Sequence > 0 && len(r.query.Kinds) == 0 && consumer.CachedInfo().NumPending == 0 {
		return nil, r.wrap(ErrRewritten)
	}
	return consumer, nil
}

// drain yields a consumer's messages. It returns false and no error if another consumer must take over.
func (r *reader) drain(ctx context.Context, consumer jetstream.Consumer) (done bool, err error) {
	defer r.discard(consumer)
	connected, stop := r.whileConnected(ctx)
	defer stop()
	for first := uint64(1); ; first += prefetchMessages {
		// The client's buffer holds as many messages as it may ask for, and overflows with the server's
		// status messages. So each page asks for only half of what its buffer holds.
		page, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(2*prefetchMessages, prefetchBytes),
			jetstream.StopAfter(prefetchMessages), jetstream.PullHeartbeat(pullHeartbeat))
		if err != nil {
			return false, r.wrap(err)
		}
		done, err := r.drainPage(connected, page, first)
		page.Stop()
		if errors.Is(err, errInterrupted) {
			return false, context.Cause(ctx)
		}
		if done || err != nil {
			return done, err
		}
	}
}

// drainPage takes first, the consumer's own number for the page's first message, to see that none is skipped.
func (r *reader) drainPage(ctx context.Context, page jetstream.MessagesContext, first uint64) (done bool, err error) {
	for i := range uint64(prefetchMessages) {
		raw, err := page.Next(jetstream.NextContext(ctx))
		if err != nil || ctx.Err() != nil {
			return false, errInterrupted
		}
		meta, err := raw.Metadata()
		if err != nil || meta.Sequence.Consumer != first+i {
			return false, errInterrupted
		}
		if done, err := r.pass(received(meta.Sequence.Stream, raw.Subject(), raw.Headers(), raw.Data())); done || err != nil {
			return done, err
		}
	}
	return false, nil
}

// lookUp is drain without a consumer, and far slower. It goes as far as the log's present end.
func (r *reader) lookUp(ctx context.Context) (done bool, err error) {
	for from := max(r.last.Sequence, r.query.From, 1); ; {
		raw, err := r.stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(Subject(r.cluster, "*", "*")))
		if err != nil {
			break
		}
		from = raw.Sequence + 1
		m := received(raw.Sequence, raw.Subject, raw.Header, raw.Data)
		if r.query.From == 0 && raw.Time.Before(r.query.Since) || len(r.query.Kinds) > 0 && !slices.Contains(r.query.Kinds, m.Kind()) {
			continue
		}
		if done, err := r.pass(m); done || err != nil {
			return done, err
		}
	}
	select {
	case <-ctx.Done():
	case <-time.After(lookupPause):
	}
	return false, context.Cause(ctx)
}

// pass yields a message unless it has done so before, and says whether the reading is over.
func (r *reader) pass(m Message) (done bool, err error) {
	if m.Sequence <= r.last.Sequence {
		if m.Attributes["id"] != r.last.Attributes["id"] {
			return false, r.wrap(ErrRewritten)
		}
		return false, nil
	}
	r.last = Message{Sequence: m.Sequence, Attributes: m.Attributes}
	return m.Sequence > r.end || !r.yield(m, nil) || m.Sequence == r.end, nil
}

// whileConnected ends with the connection, which a consumer's heartbeat would show only seconds later.
func (r *reader) whileConnected(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	changed := r.js.Conn().StatusChanged(nats.RECONNECTING, nats.CLOSED)
	go func() {
		select {
		case <-ctx.Done():
		case <-changed:
		}
		r.js.Conn().RemoveStatusListener(changed)
		cancel()
	}()
	return ctx, cancel
}

// discard deletes a consumer without waiting. If that fails, the server does it a minute later.
func (r *reader) discard(consumer jetstream.Consumer) {
	go func() {
		_ = r.stream.DeleteConsumer(context.Background(), consumer.CachedInfo().Name)
	}()
}
