package controller

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// Journal announces a service's changes.
type Journal struct {
	logger *slog.Logger
	// log is nil for a service that runs alone.
	log  *service.Log
	stop context.CancelCauseFunc
	// proposed holds each workload's last dry-run change, which would otherwise repeat on every visit.
	proposed *utilcache.Expiring
}

// NewJournal returns a journal that only logs.
func NewJournal(logger *slog.Logger) *Journal {
	return &Journal{logger: logger, proposed: utilcache.NewExpiring()}
}

// Record announces a change that was made, or that dry-run holds back.
func (j *Journal) Record(ctx context.Context, change events.WorkloadChange) {
	if change.DryRun {
		gist := fmt.Sprint(change.From, change.To, change.Subsets)
		if last, _ := j.proposed.Get(change.Workload); last == gist {
			return
		}
		j.proposed.Set(change.Workload, gist, Reminder)
	}
	j.logger.Info("scaled workload", "workload", change.Workload, "from", change.From, "to", change.To,
		"dryRun", change.DryRun, "reason", change.Reasons[0].Message)
	_ = j.Publish(ctx, &change) // a failure starts the service over
}

// Publish appends an event to the log, if there is one. A failure ends Serve.
func (j *Journal) Publish(ctx context.Context, body events.Body) error {
	if j.log == nil {
		return nil
	}
	_, err := j.log.Publish(ctx, body)
	if err != nil {
		j.stop(err)
	}
	return err
}

// Service is the part of a service that differs from the next.
type Service interface {
	// See is called before Run and after each batch of events. It must not keep the state.
	See(s *state.State, entries []service.Entry)
	// Run works until ctx ends.
	Run(ctx context.Context)
}

// Serve runs a service beside the fold of the log, from the first whole snapshot
// on, since only that says whether the cluster is in dry-run.
func Serve(ctx context.Context, log *service.Log, logger *slog.Logger, start func(context.Context, *Journal) Service) error {
	for !log.State().Synced {
		if _, err := log.Next(ctx, time.Time{}); err != nil {
			return err
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	journal := NewJournal(logger)
	journal.log, journal.stop = log, stop
	s := start(ctx, journal)
	s.See(log.State(), []service.Entry{{Body: &events.SnapshotEnd{}}})
	defer async.Start(ctx, s.Run)()
	for {
		entries, err := log.Next(ctx, time.Time{})
		if err != nil {
			stop(err)
			return context.Cause(ctx)
		}
		if log.State().Synced {
			s.See(log.State(), entries)
		}
	}
}
