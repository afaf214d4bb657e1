// Package grouper publishes what each group's next node will look like, and
// which groups are alike.
package grouper

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"evenkeel.dev/evenkeel/services/internal/decide/agenda"
	"evenkeel.dev/evenkeel/services/internal/service"
)

// Config is what the grouper needs. The cluster's settings come from the log.
type Config struct{ Link service.Link }

// Run groups one cluster until ctx ends.
func Run(ctx context.Context, c Config) error {
	return service.Lead(ctx, c.Link.Holding(service.ResidentPods), "grouper", work)
}

func work(ctx context.Context, log *service.Log) error {
	grouper := agenda.NewGrouper(time.Now())
	var cause trace.SpanContext
	for {
		var entries []service.Entry
		var err error
		switch due := grouper.Next(); {
		case !log.State().Synced:
			entries, err = log.Next(ctx, time.Time{})
		case due.IsZero() || time.Now().Before(due):
			entries, err = log.Next(ctx, due)
		default:
			traced := trace.ContextWithRemoteSpanContext(ctx, cause)
			entries, err = log.Step(func() ([]service.Entry, error) { return regroup(traced, log, grouper) })
		}
		if err != nil {
			return err
		}
		for _, e := range entries {
			isCause := grouper.Note(log.State(), e.Body, time.Now())
			if isCause {
				cause = e.Span
			}
		}
	}
}

// regroup publishes a grouping if it differs from the last, and returns what was folded meanwhile.
func regroup(ctx context.Context, log *service.Log, grouper *agenda.Grouper) ([]service.Entry, error) {
	ctx, span := otel.Tracer("evenkeel.dev/grouper").Start(ctx, "group")
	defer span.End()
	grouping := grouper.Group(log.State(), time.Now(), time.Now)
	if grouping == nil {
		return nil, nil
	}
	grouping.InputSequence = log.Input().Sequence
	if _, err := log.Publish(ctx, grouping); err != nil {
		return nil, err
	}
	return log.Sync(ctx)
}
