// Package planner publishes a plan whenever the cluster, or a timer, calls for one.
package planner

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
)

// Config is what the planner needs. The cluster's settings come from the log.
type Config struct{ Link service.Link }

// Run plans for one cluster until ctx ends.
func Run(ctx context.Context, c Config) error {
	return service.Lead(ctx, c.Link, state.Planner, func(ctx context.Context, log *service.Log) error {
		return (&term{log: log, logger: c.Link.Logger, agenda: newAgenda(time.Now())}).work(ctx)
	})
}

// term is one replica's time as the active planner.
type term struct {
	log    *service.Log
	logger *slog.Logger
	agenda *agenda
	told   gist
}

func (t *term) work(ctx context.Context) error {
	for {
		var entries []service.Entry
		var err error
		s, now := t.log.State(), time.Now()
		switch due, whole := t.agenda.next(); {
		case !s.Synced || s.Grouping == nil:
			entries, err = t.log.Next(ctx, time.Time{})
		case due.IsZero() || now.Before(due):
			entries, err = t.log.Next(ctx, due)
		default:
			entries, err = t.log.Step(func() ([]service.Entry, error) { return t.plan(ctx, whole) })
		}
		if err != nil {
			return err
		}
		for _, e := range entries {
			t.agenda.note(t.log.State(), e, time.Now())
		}
	}
}

// plan makes and publishes one plan, and returns what was folded meanwhile.
func (t *term) plan(ctx context.Context, whole bool) ([]service.Entry, error) {
	ctx, span := otel.Tracer("evenkeel.dev/planner").Start(trace.ContextWithRemoteSpanContext(ctx, t.agenda.cause), "plan")
	defer span.End()
	s, input, began := t.log.State(), t.log.Input(), time.Now()
	options := plan.Options{ID: fmt.Sprintf("%d-%d", events.At(began), input.Sequence%1e6), ScaleUpOnly: !whole}
	made, memory := t.agenda.attempt(s, began, options, outside{time.Now, t.log.Peek})
	if made == nil {
		t.agenda.gaveWay(began, time.Now())
		span.SetAttributes(attribute.Bool("plan.abandoned", true))
		return t.log.Next(ctx, time.Now())
	}
	made.Input = input
	t.agenda.planned(s, made, began, time.Now())
	span.SetAttributes(attribute.String("plan.id", made.ID), attribute.Int("plan.scale_ups", len(made.ScaleUp)), attribute.Int("plan.scale_downs", len(made.ScaleDown)))

	// The memory goes first: an order that nobody remembers could be placed twice,
	// while one that was never published only lapses.
	checkpoint, err := memory.Checkpoint()
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(checkpoint.Memory, s.Checkpoints[state.Planner]) {
		if _, err := t.log.Publish(ctx, checkpoint); err != nil {
			return nil, err
		}
	}
	if t.told.update(made) || acts(made) && !s.Settings.DryRun {
		if _, err := t.log.Publish(ctx, made); err != nil {
			return nil, err
		}
		t.announce(made)
	}
	return t.log.Sync(ctx)
}

func acts(p *events.Plan) bool {
	return len(p.ScaleUp)+len(p.ScaleDown)+len(p.Cancel)+len(p.Release)+len(p.Placements) > 0
}

func (t *term) announce(p *events.Plan) {
	for _, up := range p.ScaleUp {
		t.logger.Info("planned a scale-up", "order", up.Order, "group", up.NodeGroup, "from", up.From, "to", up.To, "why", up.Reasons[0].Message)
	}
	for _, down := range p.ScaleDown {
		t.logger.Info("planned a removal", "order", down.Order, "node", down.Node, "why", down.Reasons[0].Message)
	}
	for _, cancel := range p.Cancel {
		t.logger.Info("planned a cancellation", "order", cancel.Order, "machine", cancel.Machine, "why", cancel.Reason.Message)
	}
	for _, release := range p.Release {
		t.logger.Info("planned a release", "order", release.Order, "node", release.Node, "why", release.Reason.Message)
	}
}
