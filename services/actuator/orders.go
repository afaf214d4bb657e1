package actuator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/service"
)

// lookBack is how far a new actuator searches the log for orders without an outcome.
const lookBack = 2 * time.Minute

// lastWrite is how long a resize may go on past its order's lifetime.
const lastWrite = 3 * time.Second

var (
	tracer = otel.Tracer("evenkeel.dev/evenkeel/services/actuator")

	errDryRun   = errors.New("dry run")
	errReleased = errors.New("released")
)

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", provider.ErrRefused, fmt.Sprintf(format, args...))
}

// order is what every kind of order has.
type order struct {
	plan, id, group, node string
	planned               events.Time
}

// late refuses an order that is too old to begin.
func (o order) late() error {
	if age := time.Since(o.planned.Std()); age > state.OrderLifetime {
		return refuse("the plan is %s old, and an order must begin within %s", age.Round(time.Second), state.OrderLifetime)
	}
	return nil
}

// carryOut starts those of a plan's orders that are new.
func (t *term) carryOut(ctx context.Context, entry service.Entry, plan *events.Plan) {
	ctx = trace.ContextWithRemoteSpanContext(ctx, entry.Span)
	for _, up := range plan.ScaleUp {
		if o, ok := t.admit(ctx, plan, up.Order, up.NodeGroup, ""); ok {
			t.grow(ctx, o, up)
		}
	}
	for _, release := range plan.Release {
		t.drains.release(func(d *drain) bool { return d.id == release.Order }, release.Reason.Message)
	}
	if t.dryRun {
		t.skipRemovals(ctx, plan)
		return
	}
	t.steer(plan)
	t.cancelMachines(ctx, plan)
	t.retractReplicas(ctx, plan)
	t.drainNodes(ctx, plan)
	t.reflect(plan)
}

// reflect passes on what a plan says should show on the cluster's objects.
func (t *term) reflect(plan *events.Plan) {
	if !plan.ScaleUpOnly {
		t.unneeded.put(plan.Unneeded)
	}
	t.classes.put(conditionsOf(plan))
}

// admit returns false for an order that was seen before, or that a dry run ends at once.
func (t *term) admit(ctx context.Context, plan *events.Plan, id, group, node string) (order, bool) {
	o := order{plan: plan.ID, id: id, group: group, node: node, planned: plan.Time}
	if _, seen := t.begun[id]; seen {
		return o, false
	}
	t.begun[id] = time.Now()
	if t.dryRun {
		t.start(ctx, "skip", o, "", func(context.Context) error { return errDryRun })
	}
	return o, !t.dryRun
}

func (t *term) skipRemovals(ctx context.Context, plan *events.Plan) {
	for _, cancel := range plan.Cancel {
		t.admit(ctx, plan, cancel.Order, cancel.NodeGroup, cancel.Node)
	}
	for _, down := range plan.ScaleDown {
		t.admit(ctx, plan, down.Order, down.NodeGroup, down.Node)
	}
}

// grow resizes a group once its earlier resizes have ended.
func (t *term) grow(ctx context.Context, o order, up events.ScaleUp) {
	previous, done := t.resizes[o.group], make(chan struct{})
	t.resizes[o.group] = done
	group := t.log.State().NodeGroups[o.group]
	reached := group != nil && group.Target == up.To
	t.start(ctx, "resize", o, fmt.Sprintf("grown from %d to %d", up.From, up.To), func(ctx context.Context) error {
		defer close(done)
		if previous != nil {
			<-previous
		}
		switch err := o.late(); {
		case err != nil && reached:
			return nil // by an actuator that did not live to say so
		case err != nil:
			return err
		case t.rules.Load().pause.ScaleUp:
			return refuse("scale-up is paused")
		}
		// Soon after this the planner gives the order up, and may buy the same nodes elsewhere.
		ctx, cancel := context.WithDeadline(ctx, o.planned.Std().Add(state.OrderLifetime+lastWrite))
		defer cancel()
		return t.Provider.Grow(ctx, o.group, up.From, up.To)
	})
}

// unlessLeaving drops a refusal if an earlier actuator has carried out the order.
func (t *term) unlessLeaving(ctx context.Context, o order, machine string, refusal error) error {
	if leaving, err := t.Provider.Check(ctx, o.group, machine, o.node); err != nil || !leaving {
		return refusal
	}
	return t.Provider.Remove(ctx, o.group, machine, o.node)
}

// start runs an order as a task, and publishes its outcome.
func (t *term) start(ctx context.Context, action string, o order, success string, run func(context.Context) error) {
	t.tasks.Go(func() {
		ctx, span := tracer.Start(ctx, action, trace.WithAttributes(attribute.String("evenkeel.order", o.id), attribute.String("evenkeel.node_group", o.group)))
		defer span.End()
		err := run(ctx)
		result, message := judge(err, success)
		if errors.Is(err, errHandedOver) || result == events.Failed && ctx.Err() != nil {
			return // whoever takes the order up will know how it ended
		}
		if err != nil && !t.dryRun {
			span.SetStatus(codes.Error, message)
		}
		// A verdict is worth publishing even while stopping.
		ctx, cancel := outlive(ctx)
		defer cancel()
		if err := t.publish(ctx, o, result, message); err != nil {
			t.fail(err)
		}
	})
}

// outlive returns a context that ends a short while after ctx.
func outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(farewell, cancel) })
	return longer, func() { stop(); cancel() }
}

func judge(err error, success string) (events.Result, string) {
	if err == nil {
		return events.Applied, success
	}
	for sentinel, result := range map[error]events.Result{
		errDryRun: events.NotApplied, errReleased: events.Released, provider.ErrRefused: events.Refused, provider.ErrOutOfStock: events.OutOfStock,
	} {
		if errors.Is(err, sentinel) {
			return result, strings.TrimPrefix(err.Error(), sentinel.Error()+": ")
		}
	}
	return events.Failed, err.Error()
}

func (t *term) publish(ctx context.Context, o order, result events.Result, message string) error {
	level := slog.LevelInfo
	if result == events.Failed || result == events.OutOfStock {
		level = slog.LevelWarn
	}
	t.logger.Log(ctx, level, "order", "order", o.id, "group", o.group, "node", o.node, "result", result, "message", message)
	_, err := t.log.Publish(ctx, &events.Outcome{Plan: o.plan, Order: o.id, NodeGroup: o.group, Node: o.node, Result: result, Message: message})
	return err
}

// catchUp takes up the recent orders that have no final outcome. The folded state
// has only the last plan, so it reads them from the log.
func (t *term) catchUp(ctx context.Context) error {
	maps.DeleteFunc(t.begun, func(_ string, seen time.Time) bool { return time.Since(seen) > 2*lookBack })
	last := t.log.State().Plan
	if last == nil {
		return nil
	}
	if time.Since(last.Time.Std()) < lookBack {
		plans, err := t.readRecent(ctx)
		if err != nil {
			return fmt.Errorf("read recent plans: %w", err)
		}
		for _, entry := range plans {
			t.carryOut(ctx, entry, entry.Body.(*events.Plan))
		}
	}
	t.reflect(last)
	return nil
}

// readRecent returns the recent plans that have been folded, and notes the orders that have ended.
func (t *term) readRecent(ctx context.Context) ([]service.Entry, error) {
	stream, err := t.Link.Bus.Open(ctx, t.Link.Cluster)
	if err != nil {
		return nil, err
	}
	var plans []service.Entry
	for m, err := range stream.Read(ctx, bus.Query{Since: time.Now().Add(-lookBack), Kinds: []events.Kind{events.KindPlan, events.KindOutcome}}) {
		if err != nil {
			return nil, err
		}
		body, _ := m.Body() // the fold has reported what cannot be decoded
		switch body := body.(type) {
		case *events.Plan:
			if m.Sequence <= t.log.Input().Sequence {
				traced := propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier(m.Attributes))
				plans = append(plans, service.Entry{Body: body, Span: trace.SpanContextFromContext(traced)})
			}
		case *events.Outcome:
			if body.Result != events.Evicting {
				t.begun[body.Order] = time.Now()
			}
		}
	}
	return plans, nil
}
