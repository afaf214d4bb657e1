// Package order runs each order of a plan once, and publishes how it ended.
// It also carries out the orders that need only the provider.
package order

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// lookBack is how far a new leader searches the log for orders without an outcome.
const lookBack = 2 * time.Minute

var (
	// ErrReleased says that a later plan, or a pause, has called the order off.
	ErrReleased = errors.New("released")
	// ErrHandedOver says that another task, or the next leader, reports on the order.
	ErrHandedOver = errors.New("handed over")

	errDryRun = errors.New("dry run")
	tracer    = otel.Tracer("evenkeel.dev/evenkeel/services/actuator")
)

// PodError is a failure that one pod has caused.
type PodError struct {
	Pod string
	// Code is a reason code, if the planner is to learn from it.
	Code string
	Err  error
}

func (e *PodError) Error() string { return "pod " + e.Pod + " " + e.Err.Error() }

// Order is what every kind of order has. Node and Machine are those to remove, if any.
type Order struct {
	Plan, ID, Group, Node, Machine string
	Planned                        events.Time
}

// Of returns one of a plan's orders.
func Of(plan *events.Plan, id, group, node, machine string) Order {
	return Order{Plan: plan.ID, ID: id, Group: group, Node: node, Machine: machine, Planned: plan.Time}
}

// Late refuses an order that is too old to begin.
func (o Order) Late() error {
	if age := time.Since(o.Planned.Std()); age > state.OrderLifetime {
		return provider.Refuse("the plan is %s old, and an order must begin within %s", age.Round(time.Second), state.OrderLifetime)
	}
	return nil
}

// Aged returns a plan that is at least as old as a newer one shows it to be. Otherwise an actuator whose
// clock is behind would begin an order that the planner has given up, and has placed elsewhere.
func Aged(plan, newest *events.Plan) *events.Plan {
	now := events.At(time.Now())
	if newest == nil || newest.Time <= now {
		return plan
	}
	aged := *plan
	aged.Time = now.Add(plan.Time.Sub(newest.Time))
	return &aged
}

// Runner runs orders as tasks. Start and Publish are safe from any goroutine; the rest belong to the one that folds the log.
type Runner struct {
	log    *service.Log
	logger *slog.Logger
	tasks  *sync.WaitGroup
	fail   context.CancelCauseFunc
	// seen holds when each recent order was admitted, or found to have ended.
	seen map[string]time.Time
}

// NewRunner returns a runner that calls fail if an outcome cannot be published.
func NewRunner(log *service.Log, logger *slog.Logger, tasks *sync.WaitGroup, fail context.CancelCauseFunc) *Runner {
	return &Runner{log: log, logger: logger, tasks: tasks, fail: fail, seen: map[string]time.Time{}}
}

// Admit says whether an order is new, and notes that it has been seen.
func (r *Runner) Admit(o Order) bool {
	if _, seen := r.seen[o.ID]; seen {
		return false
	}
	r.seen[o.ID] = time.Now()
	return true
}

// Skip ends a plan's new orders as a dry run does.
func (r *Runner) Skip(ctx context.Context, plan *events.Plan) {
	skip := func(id, group, node string) {
		if o := Of(plan, id, group, node, ""); r.Admit(o) {
			r.Start(ctx, "skip", o, "", func(context.Context) error { return errDryRun })
		}
	}
	for _, create := range plan.CreateGroups {
		skip(create.Order, create.NodeGroup, "")
	}
	for _, deletion := range plan.DeleteGroups {
		skip(deletion.Order, deletion.NodeGroup, "")
	}
	for _, up := range plan.ScaleUp {
		skip(up.Order, up.NodeGroup, "")
	}
	for _, cancel := range plan.Cancel {
		skip(cancel.Order, cancel.NodeGroup, cancel.Node)
	}
	for _, down := range plan.ScaleDown {
		skip(down.Order, down.NodeGroup, down.Node)
	}
}

// Start runs an order as a task, in a span named action, and publishes its outcome.
func (r *Runner) Start(ctx context.Context, action string, o Order, success string, run func(context.Context) error) {
	r.tasks.Go(func() {
		ctx, span := tracer.Start(ctx, action)
		defer span.End()
		span.SetAttributes(attribute.String("evenkeel.order", o.ID), attribute.String("evenkeel.node_group", o.Group))
		err := run(ctx)
		outcome := outcomeOf(err, success)
		if errors.Is(err, ErrHandedOver) || outcome.Result == events.Failed && ctx.Err() != nil {
			return // whoever takes the order up will know how it ended
		}
		if err != nil && outcome.Result != events.NotApplied {
			span.SetStatus(codes.Error, outcome.Message)
		}
		// An outcome is worth publishing even while stopping.
		ctx, cancel := async.Outlive(ctx)
		defer cancel()
		_ = r.Publish(ctx, o, outcome) // a failure starts the leader over
	})
}

// outcomeOf fills in the result, and what explains it.
func outcomeOf(err error, success string) events.Outcome {
	if err == nil {
		return events.Outcome{Result: events.Applied, Message: success}
	}
	if _, is := errors.AsType[*provider.UnansweredError](err); is {
		return events.Outcome{Result: events.Failed, Message: err.Error(), Unanswered: true}
	}
	for sentinel, result := range map[error]events.Result{
		errDryRun: events.NotApplied, ErrReleased: events.Released,
		provider.ErrRefused: events.Refused, provider.ErrOutOfStock: events.OutOfStock,
	} {
		if errors.Is(err, sentinel) {
			return events.Outcome{Result: result, Message: strings.TrimPrefix(err.Error(), sentinel.Error()+": ")}
		}
	}
	outcome := events.Outcome{Result: events.Failed, Message: err.Error()}
	if failure, ok := errors.AsType[*PodError](err); ok {
		outcome.Pod, outcome.Code = failure.Pod, failure.Code
	}
	return outcome
}

// Publish logs an outcome and appends it to the log, under the order's names.
func (r *Runner) Publish(ctx context.Context, o Order, outcome events.Outcome) error {
	level := slog.LevelInfo
	if outcome.Result == events.Failed || outcome.Result == events.OutOfStock {
		level = slog.LevelWarn
	}
	r.logger.Log(ctx, level, "order", "order", o.ID, "group", o.Group, "node", o.Node, "result", outcome.Result, "message", outcome.Message)
	outcome.Plan, outcome.Order, outcome.NodeGroup, outcome.Node = o.Plan, o.ID, o.Group, o.Node
	_, err := r.log.Publish(ctx, &outcome)
	if err != nil {
		r.fail(err)
	}
	return err
}

// RecentPlans reads the folded plans that may still have open orders, since the state
// has only the last. Those of their orders that have ended will not be admitted.
func (r *Runner) RecentPlans(ctx context.Context) (plans []service.Entry, err error) {
	maps.DeleteFunc(r.seen, func(_ string, at time.Time) bool { return time.Since(at) > 2*lookBack })
	if last := r.log.State().Plan; last == nil || time.Since(last.Time.Std()) >= lookBack {
		return nil, nil
	}
	recent := bus.Query{Since: time.Now().Add(-lookBack), Kinds: []events.Kind{events.KindPlan, events.KindOutcome}}
	entries, err := r.log.Read(ctx, recent)
	for _, entry := range entries {
		switch body := entry.Body.(type) {
		case *events.Plan:
			if entry.Sequence <= r.log.Input().Sequence {
				plans = append(plans, entry)
			}
		case *events.Outcome:
			if body.Result != events.Evicting {
				r.seen[body.Order] = time.Now()
			}
		}
	}
	return plans, err
}
