package actuator

import (
	"cmp"
	"context"
	"maps"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
)

const (
	scaleUp, scaleDown, cancelMachine = "scale-up", "scale-down", "cancel"
	// Cluster Autoscaler's words for failures.
	apiCallError, providerError, timedOut = "apiCallError", "cloudProviderError", "timeout"
	// forgetOrdersAfter bounds the ledger if outcomes are lost.
	forgetOrdersAfter = 24 * time.Hour
)

// ledger counts orders as their outcomes enter the log.
type ledger struct {
	cluster                           attribute.KeyValue
	added, removed, failedUps, errors metric.Int64Counter
	evictions, orders                 metric.Int64Counter
	unregistered                      metric.Int64UpDownCounter // a counter's name would have to end in _total
	reaction, planning                metric.Float64Histogram

	open map[string]openOrder
	// refused holds the pods that the scheduler has refused, by name.
	refused          map[string]*refusal
	lastUp, lastDown events.Time
}

type openOrder struct {
	action, code     string
	nodes, evictions int
	planned          events.Time
	// cause is when the first pod that a scale-up answers was refused, if that was seen.
	cause events.Time
}

type refusal struct {
	owner    string
	sequence uint64
	at       events.Time
	// answered says that a plan has seen the pod. What it waits after that is not reaction time.
	answered bool
}

func newLedger(ctx context.Context, meter metric.Meter, cluster attribute.KeyValue) *ledger {
	l := &ledger{cluster: cluster, open: map[string]openOrder{}, refused: map[string]*refusal{}}
	// rate() misses a series' first step unless it starts at zero. The errors carry nothing to act on.
	counter := func(name, help, label string, values ...string) metric.Int64Counter {
		c, _ := meter.Int64Counter(name, metric.WithDescription(help))
		for _, value := range values {
			c.Add(ctx, 0, with(label, value))
		}
		return c
	}
	l.added = counter(theirs+"scaled_up_nodes", "Nodes ordered from the provider", "")
	l.added.Add(ctx, 0)
	l.removed = counter(theirs+"scaled_down_nodes", "Nodes removed", "reason", "empty", "underutilized", "unready")
	l.failedUps = counter(theirs+"failed_scale_ups", "Times that a group failed to grow", "reason", apiCallError, providerError, timedOut)
	l.errors = counter(theirs+"errors", "Orders that failed", "type", apiCallError, providerError)
	l.evictions = counter(ours+"evictions", "Pods moved by finished removals", "")
	for _, code := range []string{reason.Underused, reason.Unready, reason.Replacement, reason.Migration} {
		l.evictions.Add(ctx, 0, with("reason", code, cluster))
	}
	l.orders = counter(ours+"orders", "Orders that have ended", "")
	for _, action := range []string{scaleUp, scaleDown, cancelMachine} {
		for _, result := range []events.Result{events.Applied, events.Refused, events.Failed, events.OutOfStock} {
			l.countOrder(ctx, action, result, 0)
		}
	}
	l.unregistered, _ = meter.Int64UpDownCounter(theirs+"old_unregistered_nodes_removed_count", metric.WithDescription("Machines deleted because their node never registered"))
	l.unregistered.Add(ctx, 0)
	buckets := metric.WithExplicitBucketBoundaries(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
	l.reaction, _ = meter.Float64Histogram(ours+"reaction_seconds", buckets, metric.WithDescription("From a refused pod entering the log to the resize"))
	l.planning, _ = meter.Float64Histogram(theirs+"function_duration_seconds", buckets, metric.WithDescription("Time to make and publish a plan"))
	return l
}

func with(label, value string, more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(append(more, attribute.String(label, value))...)
}

func (l *ledger) countOrder(ctx context.Context, action string, result events.Result, n int64) {
	l.orders.Add(ctx, n, with("action", action, l.cluster, attribute.String("result", string(result))))
}

func (l *ledger) enter(ctx context.Context, s *state.State, entry service.Entry) {
	switch body := entry.Body.(type) {
	case *events.Changes:
		for _, pod := range body.Pods {
			if pod.Refused && l.refused[pod.Name] == nil {
				l.refused[pod.Name] = &refusal{owner: census.Owner(&pod), sequence: entry.Sequence, at: entry.Time}
			} else if pod.Node != "" {
				delete(l.refused, pod.Name)
			}
		}
		for _, gone := range body.Removed {
			if gone.Field == state.FieldPods {
				delete(l.refused, gone.Key)
			}
		}
	case *events.SnapshotEnd:
		maps.DeleteFunc(l.refused, func(name string, _ *refusal) bool { return s.Pods[name] == nil || !s.Pods[name].Refused })
	case *events.Plan:
		l.plan(ctx, body, entry.Time)
	case *events.Outcome:
		if o, known := l.open[body.Order]; known && body.Result != events.Evicting {
			delete(l.open, body.Order)
			l.end(ctx, o, body.Result, entry.Time)
		}
	}
}

func (l *ledger) plan(ctx context.Context, plan *events.Plan, published events.Time) {
	took := max(published.Sub(plan.Time).Seconds(), 0)
	l.planning.Record(ctx, took, with("function", "main"))
	if plan.ScaleUpOnly {
		l.planning.Record(ctx, took, with("function", "scaleUp"))
	}
	maps.DeleteFunc(l.open, func(_ string, o openOrder) bool { return plan.Time.Sub(o.planned) > forgetOrdersAfter })
	causes := l.answer(plan)
	for _, up := range plan.ScaleUp {
		o := openOrder{action: scaleUp, nodes: up.To - up.From, planned: plan.Time}
		for _, d := range up.For {
			if at := causes[d.Owner]; at != 0 {
				o.cause = min(cmp.Or(o.cause, at), at)
			}
		}
		l.open[up.Order] = o
	}
	for _, down := range plan.ScaleDown {
		o := openOrder{action: scaleDown, code: reason.Underused, evictions: len(down.Evictions), planned: plan.Time}
		if len(down.Reasons) > 0 {
			o.code = down.Reasons[0].Code
		}
		l.open[down.Order] = o
	}
	for _, c := range plan.Cancel {
		l.open[c.Order] = openOrder{action: cancelMachine, code: c.Reason.Code, planned: plan.Time}
	}
}

// answer returns, by owner, when the first pod was refused that no earlier plan saw.
func (l *ledger) answer(plan *events.Plan) map[string]events.Time {
	causes := map[string]events.Time{}
	for _, r := range l.refused {
		if !r.answered && r.sequence <= plan.Input.Sequence {
			r.answered, causes[r.owner] = true, min(cmp.Or(causes[r.owner], r.at), r.at)
		}
	}
	return causes
}

func (l *ledger) end(ctx context.Context, o openOrder, result events.Result, at events.Time) {
	l.countOrder(ctx, o.action, result, 1)
	switch {
	case result == events.Applied:
		l.applied(ctx, o, at)
	case o.action == scaleUp && result == events.OutOfStock:
		l.failedUps.Add(ctx, 1, with("reason", providerError))
	case o.action == scaleUp && result == events.Failed:
		l.failedUps.Add(ctx, 1, with("reason", apiCallError))
		l.errors.Add(ctx, 1, with("type", providerError))
	case result == events.Failed:
		l.errors.Add(ctx, 1, with("type", apiCallError))
	}
}

func (l *ledger) applied(ctx context.Context, o openOrder, at events.Time) {
	switch {
	case o.action == scaleUp:
		l.lastUp = at
		l.added.Add(ctx, int64(o.nodes))
		if o.cause != 0 {
			l.reaction.Record(ctx, max(at.Sub(o.cause).Seconds(), 0), metric.WithAttributes(l.cluster))
		}
	case o.action == scaleDown:
		l.lastDown = at
		l.removed.Add(ctx, 1, with("reason", cmp.Or(map[string]string{reason.Empty: "empty", reason.Unready: "unready"}[o.code], "underutilized")))
		if o.evictions > 0 {
			l.evictions.Add(ctx, int64(o.evictions), with("reason", o.code, l.cluster))
		}
	case o.code == reason.Unregistered:
		l.unregistered.Add(ctx, 1)
		l.failedUps.Add(ctx, 1, with("reason", timedOut))
	default:
		l.failedUps.Add(ctx, 1, with("reason", providerError))
	}
}
