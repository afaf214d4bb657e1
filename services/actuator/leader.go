package actuator

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/actuator/internal/drain"
	"evenkeel.dev/evenkeel/services/actuator/internal/nominate"
	"evenkeel.dev/evenkeel/services/actuator/internal/observe"
	"evenkeel.dev/evenkeel/services/actuator/internal/order"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
)

// leader is the log's only actuator, for as long as it is that. One goroutine folds the log
// and tells the parts, which start tasks; tasks never touch the folded state.
type leader struct {
	mode
	log   *service.Log
	tasks sync.WaitGroup

	orders     *order.Runner
	groups     *order.Groups
	resizer    *order.Resizer
	drainer    *drain.Drainer
	softTaints *drain.SoftTaints
	nominator  *nominate.Nominator
	observer   *observe.Observer
	statuses   *observe.ResourceStatus
}

// lead returns nil when the mode changes.
func (a *actuator) lead(ctx context.Context, log *service.Log, m mode) error {
	unchanged := func() bool { return log.State().Synced && a.modeOf(log.State()) == m }
	if !unchanged() {
		return nil
	}
	ctx, fail := context.WithCancelCause(ctx)
	l := a.newLeader(log, m, fail)
	defer l.tasks.Wait()
	defer fail(nil)
	defer l.observer.Stop()
	l.see(log.State())
	// Orders are taken up before marks are, so that none is both undone and begun again.
	if err := l.catchUp(ctx); err != nil {
		return err
	}
	if !m.dryRun {
		l.tasks.Go(func() { l.softTaints.Run(ctx, l.drainer.Recover(ctx)) })
		l.tasks.Go(func() { l.statuses.Run(ctx) })
		l.tasks.Go(func() { l.nominator.Run(ctx) })
		status := l.observer.Report(ctx, observe.Config{
			Client: a.background, Logger: a.logger, Stopping: a.stopping,
			Namespace: m.namespace, StatusConfigMap: a.StatusConfigMap, RepeatEvents: a.RecordDuplicatedEvents,
		})
		l.tasks.Go(func() { status.Run(ctx) })
	}
	if err := l.follow(ctx, unchanged); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (a *actuator) newLeader(log *service.Log, m mode, fail context.CancelCauseFunc) *leader {
	l := &leader{mode: m, log: log}
	deletions := order.NewDeletions(a.Provider)
	l.orders = order.NewRunner(log, a.logger, &l.tasks, fail)
	l.groups = order.NewGroups(l.orders, a.Provider)
	l.resizer = order.NewResizer(l.orders, deletions, l.groups, a.Provider, a.kube)
	l.drainer = drain.NewDrainer(drain.Config{
		Orders: l.orders, Deletions: deletions, Tasks: &l.tasks,
		Provider: a.Provider, Client: a.kube, Outages: &a.outages, Logger: a.logger,
	})
	l.softTaints = drain.NewSoftTaints(a.kube, a.logger)
	l.nominator = nominate.NewNominator(a.opener)
	l.observer = observe.NewObserver(otel.GetMeterProvider(), a.Link.Cluster, log.State())
	l.statuses = observe.NewResourceStatus(a.custom, a.logger)
	return l
}

func (l *leader) follow(ctx context.Context, unchanged func() bool) (err error) {
	var entries []service.Entry
	for err == nil && unchanged() {
		l.see(l.log.State())
		for _, entry := range entries {
			if err := l.handle(ctx, entry); err != nil {
				return err
			}
		}
		due := l.observer.Observe(ctx, l.log.State(), entries, time.Now())
		entries, err = l.log.Next(ctx, due)
	}
	return err
}

// see lets each part copy what its tasks need of the folded state.
func (l *leader) see(s *state.State) {
	l.groups.See(s)
	l.resizer.See(s)
	l.drainer.See(s)
	l.softTaints.See(s)
	l.nominator.See(s)
}

func (l *leader) handle(ctx context.Context, entry service.Entry) error {
	switch body := entry.Body.(type) {
	case *events.Plan:
		l.carryOut(ctx, entry.Span, order.Aged(body, l.log.State().Plan))
	case *events.Changes:
		if !l.dryRun {
			l.drainer.SeeChanges(ctx, l.log.State(), body)
			l.softTaints.SeeChanges(body)
		}
	case *events.SnapshotEnd: // stands for events that were folded unseen
		l.drainer.ForgetRemoved(l.log.State())
		return l.catchUp(ctx)
	}
	return nil
}

// carryOut starts those of a plan's orders that are new.
func (l *leader) carryOut(ctx context.Context, span trace.SpanContext, plan *events.Plan) {
	ctx, s := trace.ContextWithRemoteSpanContext(ctx, span), l.log.State()
	if l.dryRun {
		l.orders.Skip(ctx, plan)
		return
	}
	l.groups.Create(ctx, s, plan)
	l.resizer.Grow(ctx, s, plan)
	l.drainer.Release(plan)
	l.nominator.Add(s, plan)
	l.resizer.DeleteMachines(ctx, s, plan)
	l.resizer.RetractReplicas(ctx, plan)
	l.drainer.Drain(ctx, s, plan)
	l.groups.Delete(ctx, plan)
	l.showOnObjects(plan)
}

// showOnObjects passes on what only the last plan decides.
func (l *leader) showOnObjects(plan *events.Plan) {
	l.softTaints.Update(plan)
	l.statuses.Update(l.log.State(), plan)
}

// catchUp takes up the recent orders that have no final outcome.
func (l *leader) catchUp(ctx context.Context) error {
	plans, err := l.orders.RecentPlans(ctx)
	if err != nil {
		return fmt.Errorf("read recent plans: %w", err)
	}
	for _, entry := range plans {
		l.carryOut(ctx, entry.Span, order.Aged(entry.Body.(*events.Plan), l.log.State().Plan))
	}
	if !l.dryRun {
		l.drainer.SeeAll(ctx, l.log.State())
	}
	if last := l.log.State().Plan; last != nil {
		l.showOnObjects(last)
	}
	return nil
}
