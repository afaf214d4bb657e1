package actuator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"k8s.io/apimachinery/pkg/util/wait"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
)

// term is one stretch as the log's only actuator. One goroutine folds the log and
// starts a task for each order; tasks never touch the folded state.
type term struct {
	*actuator
	mode
	log   *service.Log
	tasks sync.WaitGroup
	fail  context.CancelCauseFunc
	rules atomic.Pointer[rules]

	// begun holds when each recent order, or plan with placements, was first seen.
	begun map[string]time.Time
	// resizes holds, by group, what closes when its last resize ends.
	resizes   map[string]chan struct{}
	drains    drains
	deletions deletionQueue
	// recovered closes once all that an earlier actuator left is being seen to.
	recovered  chan struct{}
	unneeded   mailbox[[]string]
	classes    mailbox[classConditions]
	placements mailbox[[]placement]
}

// rules is what tasks need of the folded state.
type rules struct {
	settings.Settings
	pause events.Pause
	// halt says why no drain may begin, if none may.
	halt string
	// slots holds a token for each node that is evicting.
	slots chan struct{}
}

// work returns nil when the mode changes.
func (a *actuator) work(ctx context.Context, log *service.Log, m mode) error {
	ctx, fail := context.WithCancelCause(ctx)
	t := &term{
		actuator: a, mode: m, log: log, fail: fail, begun: map[string]time.Time{}, resizes: map[string]chan struct{}{},
		drains: drains{byNode: map[string]*drain{}}, recovered: make(chan struct{}),
		deletions: deletionQueue{last: map[string]*deletionBatch{}},
		unneeded:  newMailbox[[]string](), classes: newMailbox[classConditions](), placements: newMailbox[[]placement](),
	}
	defer t.tasks.Wait()
	defer fail(nil)
	if !log.State().Synced || a.modeOf(log.State()) != m {
		return nil
	}
	t.readRules(log.State())
	// Orders are taken up before marks are, so that none is both undone and begun again.
	if err := t.catchUp(ctx); err != nil {
		return err
	}
	if !m.dryRun {
		t.tasks.Go(func() { t.keepSoftTaints(ctx, t.recover(ctx)) })
		t.tasks.Go(func() { t.keepClassConditions(ctx) })
		t.tasks.Go(func() { t.keepSteering(ctx) })
	}
	err := t.follow(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (t *term) follow(ctx context.Context) (err error) {
	var shown *signals
	if !t.dryRun {
		shown = t.startSignals(ctx)
		shown.noteUnneeded(t.log.State().Plan)
	}
	meters, stop := startMeters(ctx, otel.GetMeterProvider(), t.Link.Cluster, t.log.State())
	defer stop()
	var entries []service.Entry
	for s := t.log.State(); s.Synced && t.modeOf(s) == t.mode; s = t.log.State() {
		t.readRules(s)
		for _, entry := range entries {
			if err := t.handle(ctx, entry); err != nil {
				return err
			}
		}
		due := meters.observe(ctx, s, entries, time.Now())
		if shown != nil {
			due = sooner(due, shown.observe(s, entries))
		}
		if entries, err = t.log.Next(ctx, due); err != nil {
			return err
		}
	}
	return nil
}

func (t *term) handle(ctx context.Context, entry service.Entry) error {
	switch body := entry.Body.(type) {
	case *events.Plan:
		t.carryOut(ctx, entry, body)
	case *events.Changes:
		t.noticeNodes(ctx, body)
	case *events.SnapshotEnd: // stands for events that were folded unseen
		t.drains.forgetRemoved(func(node string) bool { return t.log.State().Nodes[node] == nil })
		return t.catchUp(ctx)
	}
	return nil
}

func (t *term) readRules(s *state.State) {
	t.noteSettings(s)
	r := &rules{Settings: s.Settings, pause: s.Pause, halt: haltOf(s)}
	if s.Pause.ScaleDown {
		t.drains.release(func(*drain) bool { return true }, r.halt)
	}
	if last := t.rules.Load(); last != nil && cap(last.slots) == r.Drain.Parallelism {
		r.slots = last.slots
	} else {
		r.slots = make(chan struct{}, r.Drain.Parallelism)
	}
	t.rules.Store(r)
}

// haltOf says why no drain may begin, if none may.
func haltOf(s *state.State) (why string) {
	switch {
	case s.Pause.ScaleDown:
		return "scale-down is paused"
	case !s.Settings.Down.Enabled:
		return "--scale-down-enabled is false"
	}
	for _, problem := range s.Problems {
		if problem.StopsScaleDown {
			why = max(why, fmt.Sprintf("scale-down is stopped by %s: %s", problem.Object, problem.Message))
		}
	}
	return why
}

// persist repeats an attempt until it succeeds or ctx ends, and logs each new error once.
func (t *term) persist(ctx context.Context, message string, attempt func() error) error {
	said := ""
	delays := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.1, Steps: 10, Cap: 10 * time.Second}.DelayFunc()
	return delays.Until(ctx, true, true, func(context.Context) (bool, error) {
		err := attempt()
		if err != nil && err.Error() != said && !errors.Is(err, context.Canceled) {
			said = err.Error()
			t.logger.Warn(message, "error", err)
		}
		return err == nil, nil
	})
}

// mailbox holds the latest value of its only sender, who never waits.
type mailbox[T any] chan T

func newMailbox[T any]() mailbox[T] { return make(chan T, 1) }

func (m mailbox[T]) put(value T) {
	select {
	case <-m:
	default:
	}
	m <- value
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
