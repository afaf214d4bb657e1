// Package planner publishes a plan whenever the cluster, or a timer, calls for one.
package planner

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/agenda"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
)

// Config is what the planner needs. The cluster's settings come from the log.
type Config struct{ Link service.Link }

// Run plans for one cluster until ctx ends.
func Run(ctx context.Context, c Config) error {
	return service.Lead(ctx, c.Link, state.Planner, func(ctx context.Context, log *service.Log) error {
		return (&leader{log: log, logger: c.Link.Logger, agenda: agenda.NewPlanner(time.Now())}).work(ctx)
	})
}

// leader is a replica while it is the active planner.
type leader struct {
	log    *service.Log
	logger *slog.Logger
	agenda *agenda.Planner
	// cause is the span of the change that the next plan answers.
	cause trace.SpanContext
}

func (l *leader) work(ctx context.Context) error {
	for {
		var entries []service.Entry
		var err error
		s, now := l.log.State(), time.Now()
		switch due, _ := l.agenda.Next(); {
		case !s.Synced || s.Grouping == nil:
			entries, err = l.log.Next(ctx, time.Time{})
		case due.IsZero() || now.Before(due):
			entries, err = l.log.Next(ctx, due)
		default:
			entries, err = l.log.Step(func() ([]service.Entry, error) { return l.plan(ctx) })
		}
		if err != nil {
			return err
		}
		for _, e := range entries {
			isCause := l.agenda.Note(l.log.State(), e.Body, time.Now())
			if isCause {
				l.cause = e.Span
			}
		}
	}
}

// plan makes and publishes one plan, and returns what was folded meanwhile.
func (l *leader) plan(ctx context.Context) ([]service.Entry, error) {
	ctx, span := otel.Tracer("evenkeel.dev/planner").Start(trace.ContextWithRemoteSpanContext(ctx, l.cause), "plan")
	defer span.End()
	s, input, began := l.log.State(), l.log.Input(), time.Now()
	id := fmt.Sprintf("%d-%d", events.At(began), input.Sequence%1e6)
	made, memory := l.agenda.Plan(s, began, id, agenda.Meanwhile{Clock: time.Now, Arrived: l.log.Peek})
	if made == nil {
		span.SetAttributes(attribute.Bool("plan.abandoned", true))
		return l.log.Next(ctx, time.Now())
	}
	made.Input, l.cause = input, trace.SpanContext{}
	span.SetAttributes(attribute.String("plan.id", made.ID),
		attribute.Int("plan.scale_ups", len(made.ScaleUp)), attribute.Int("plan.scale_downs", len(made.ScaleDown)))

	news, err := l.agenda.News(s, made, memory)
	if err != nil {
		return nil, err
	}
	for _, body := range news {
		if _, err := l.log.Publish(ctx, body); err != nil {
			return nil, err
		}
		if body == made {
			l.announce(made)
		}
	}
	return l.log.Sync(ctx)
}

func (l *leader) announce(p *events.Plan) {
	for _, up := range p.ScaleUp {
		l.logger.Info("planned a scale-up",
			"order", up.Order, "group", up.NodeGroup, "from", up.From, "to", up.To, "why", up.Reasons[0].Message)
	}
	for _, down := range p.ScaleDown {
		l.logger.Info("planned a removal", "order", down.Order, "node", down.Node, "why", down.Reasons[0].Message)
	}
	for _, cancel := range p.Cancel {
		l.logger.Info("planned a cancellation", "order", cancel.Order, "machine", cancel.Machine, "why", cancel.Reason.Message)
	}
	for _, release := range p.Release {
		l.logger.Info("planned a release", "order", release.Order, "node", release.Node, "why", release.Reason.Message)
	}
}
