package watcher

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/service"
)

const (
	snapshotInterval = time.Hour
	factsPerEvent    = 2000
	// minSnapshotWeight keeps a small cluster from taking a snapshot every few changes.
	minSnapshotWeight = 2000
)

// publisher moves the mirror's content into the log.
type publisher struct {
	mirror *mirror
	log    *service.Log
	logger *slog.Logger
	// interval is the longest time between two snapshots.
	interval time.Duration
	// untilSnapshot is how many more changed objects it takes to outweigh the last snapshot.
	untilSnapshot int
	snapshotDue   <-chan time.Time
	pace          pace
}

func (p *publisher) run(ctx context.Context, answers <-chan struct{}) error {
	err := p.snapshot(ctx)
	for err == nil {
		changed := p.mirror.changed
		if len(answers) > 0 { // a heartbeat that has waited goes first
			changed = nil
		}
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-p.snapshotDue:
			err = p.snapshot(ctx)
		case <-answers:
			_, err = p.log.Publish(ctx, &events.Heartbeat{})
		case <-changed:
			p.gather()
			if err = p.changes(ctx); err == nil && p.untilSnapshot < 0 {
				err = p.snapshot(ctx)
			}
		}
	}
	return err
}

// gather lets more changes join the first.
func (p *publisher) gather() {
	select {
	case <-p.mirror.urgent:
		time.Sleep(p.pace.urgent(time.Now()))
	case <-time.After(p.pace.ordinary(time.Now())):
	}
	select {
	case <-p.mirror.urgent: // about to be answered
	default:
	}
	p.pace.last = time.Now()
}

func (p *publisher) changes(ctx context.Context) error {
	facts, since := p.mirror.takeChanges()
	if len(facts) == 0 {
		return nil
	}
	p.untilSnapshot -= len(facts)
	return traced(ctx, "watcher.changes", since, len(facts), func(ctx context.Context) error {
		return inEvents(facts, factsPerEvent, func(batch *events.Changes) error {
			_, err := p.log.Publish(ctx, batch)
			return err
		})
	})
}

func (p *publisher) snapshot(ctx context.Context) error {
	began := time.Now()
	facts := p.mirror.takeAll()
	p.untilSnapshot, p.snapshotDue = max(len(facts), minSnapshotWeight), time.After(p.interval)
	return traced(ctx, "watcher.snapshot", began, len(facts), func(ctx context.Context) error {
		var end events.SnapshotEnd
		err := inEvents(facts, factsPerEvent, func(batch *events.Changes) error {
			sequence, err := p.log.Publish(ctx, &events.SnapshotChunk{Index: end.Chunks, Objects: *batch})
			if err == nil {
				end.FirstSequence = cmp.Or(end.FirstSequence, sequence)
				end.Chunks++
			}
			return err
		})
		if err != nil {
			return err
		}
		p.logger.Debug("publishing a snapshot", "objects", len(facts), "chunks", end.Chunks)
		_, err = p.log.Publish(ctx, &end)
		return err
	})
}

// inEvents publishes facts in order, halving a batch until it fits.
func inEvents(facts []kube.Fact, size int, publish func(*events.Changes) error) error {
	for part := range slices.Chunk(facts, size) {
		var batch events.Changes
		kube.AddAll(&batch, part)
		err := publish(&batch)
		if errors.Is(err, events.ErrTooLarge) && len(part) > 1 {
			err = inEvents(part, (len(part)+1)/2, publish)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// traced starts a trace at the moment when the watcher learnt of the change.
func traced(ctx context.Context, name string, since time.Time, objects int, publish func(context.Context) error) error {
	ctx, span := otel.Tracer("evenkeel.dev/evenkeel/services/watcher").Start(ctx, name, trace.WithNewRoot(),
		trace.WithSpanKind(trace.SpanKindProducer), trace.WithTimestamp(since), trace.WithAttributes(attribute.Int("evenkeel.objects", objects)))
	defer span.End()
	err := publish(ctx)
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	return err
}
