package observe

import (
	"cmp"
	"context"
	"maps"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
)

const (
	scaleUp, scaleDown, cancelMachine = "scale-up", "scale-down", "cancel"
	createGroup, deleteGroup          = "create-group", "delete-group"
	// Cluster Autoscaler's words for failures.
	apiCallError, providerError, timedOut = "apiCallError", "cloudProviderError", "timeout"
	// forgetOrdersAfter bounds the open orders if outcomes are lost.
	forgetOrdersAfter = 24 * time.Hour
)

// counters counts back-offs, and orders as their outcomes enter the log.
type counters struct {
	cluster                           attribute.KeyValue
	added, removed, failedUps, errors metric.Int64Counter
	createdGroups, deletedGroups      metric.Int64Counter
	disrupted                         metric.Int64Counter
	evictions, orders, backoffs       metric.Int64Counter
	unregistered                      metric.Int64UpDownCounter // a counter's name would have to end in _total
	reaction, planning                metric.Float64Histogram

	open map[string]openOrder
	// refused holds the pods that the scheduler has refused, by name.
	refused map[string]*refusal
	// backedOff is when each group's last back-off ends.
	backedOff        map[string]events.Time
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

// newCounters does not count the back-offs of the last plan, which may be nil.
func newCounters(meter metric.Meter, cluster attribute.KeyValue, last *events.Plan) *counters {
	ctx := context.Background()
	c := &counters{cluster: cluster, open: map[string]openOrder{}, refused: map[string]*refusal{}, backedOff: map[string]events.Time{}}
	for _, backoff := range cmp.Or(last, &events.Plan{}).Backoffs {
		c.backedOff[backoff.NodeGroup] = backoff.Until
	}
	// rate() misses a series' first step unless it starts at zero. The errors carry nothing to act on.
	counter := func(name, help, label string, values ...string) metric.Int64Counter {
		made, _ := meter.Int64Counter(name, metric.WithDescription(help))
		for _, value := range values {
			made.Add(ctx, 0, with(label, value))
		}
		return made
	}
	c.added = counter(theirs+"scaled_up_nodes", "Nodes ordered from the provider", "")
	c.added.Add(ctx, 0)
	c.createdGroups = counter(theirs+"created_node_groups", "Node groups created", "")
	c.createdGroups.Add(ctx, 0)
	c.deletedGroups = counter(theirs+"deleted_node_groups", "Node groups deleted", "")
	c.deletedGroups.Add(ctx, 0)
	c.removed = counter(theirs+"scaled_down_nodes", "Nodes removed", "reason", "empty", "underutilized", "unready")
	c.failedUps = counter(theirs+"failed_scale_ups", "Times that a group failed to grow", "reason", apiCallError, providerError, timedOut)
	c.errors = counter(theirs+"errors", "Orders that failed", "type", apiCallError, providerError)
	c.evictions = counter(ours+"evictions", "Pods moved by finished removals", "")
	c.disrupted = counter(ours+"disruptions", "Nodes whose disruption has begun", "")
	for _, why := range cause.OfNodes() {
		c.disrupted.Add(ctx, 0, with("reason", string(why), cluster))
		if why != cause.Empty {
			c.evictions.Add(ctx, 0, with("reason", string(why), cluster))
		}
	}
	c.backoffs = counter(ours+"backoffs", "Times that a group failed to grow, and was backed off", "")
	c.orders = counter(ours+"orders", "Orders that have ended", "")
	for _, action := range []string{scaleUp, scaleDown, cancelMachine, createGroup, deleteGroup} {
		for _, result := range []events.Result{events.Applied, events.Refused, events.Failed, events.OutOfStock} {
			c.countOrder(ctx, action, result, 0)
		}
	}
	c.unregistered, _ = meter.Int64UpDownCounter(theirs+"old_unregistered_nodes_removed_count",
		metric.WithDescription("Machines deleted because their node never registered"))
	c.unregistered.Add(ctx, 0)
	buckets := metric.WithExplicitBucketBoundaries(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
	c.reaction, _ = meter.Float64Histogram(ours+"reaction_seconds", buckets,
		metric.WithDescription("From a refused pod entering the log to the resize"))
	c.planning, _ = meter.Float64Histogram(theirs+"function_duration_seconds", buckets,
		metric.WithDescription("Time to make and publish a plan"))
	return c
}

func with(label, value string, more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(append(more, attribute.String(label, value))...)
}

func (c *counters) countOrder(ctx context.Context, action string, result events.Result, n int64) {
	c.orders.Add(ctx, n, with("action", action, c.cluster, attribute.String("result", string(result))))
}

func (c *counters) enter(ctx context.Context, s *state.State, entry service.Entry) {
	switch body := entry.Body.(type) {
	case *events.Changes:
		for _, pod := range body.Pods {
			if pod.Refused && c.refused[pod.Name] == nil {
				c.refused[pod.Name] = &refusal{owner: census.Owner(&pod), sequence: entry.Sequence, at: entry.Time}
			} else if pod.Node != "" {
				delete(c.refused, pod.Name)
			}
		}
		for _, gone := range body.Removed {
			if gone.Field == state.FieldPods {
				delete(c.refused, gone.Key)
			}
		}
	case *events.SnapshotEnd:
		maps.DeleteFunc(c.refused, func(name string, _ *refusal) bool { return s.Pods[name] == nil || !s.Pods[name].Refused })
	case *events.Plan:
		c.plan(ctx, body, entry.Time)
		c.countBackoffs(ctx, body)
	case *events.Outcome:
		if o, known := c.open[body.Order]; known && body.Result != events.Evicting {
			delete(c.open, body.Order)
			c.end(ctx, o, body.Result, entry.Time)
		}
	}
}

func (c *counters) plan(ctx context.Context, plan *events.Plan, published events.Time) {
	took := max(published.Sub(plan.Time).Seconds(), 0)
	c.planning.Record(ctx, took, with("function", "main"))
	if plan.ScaleUpOnly {
		c.planning.Record(ctx, took, with("function", "scaleUp"))
	}
	maps.DeleteFunc(c.open, func(_ string, o openOrder) bool { return plan.Time.Sub(o.planned) > forgetOrdersAfter })
	causes := c.answer(plan)
	for _, up := range plan.ScaleUp {
		o := openOrder{action: scaleUp, nodes: up.To - up.From, planned: plan.Time}
		for _, d := range up.For {
			if at := causes[d.Owner]; at != 0 {
				o.cause = min(cmp.Or(o.cause, at), at)
			}
		}
		c.open[up.Order] = o
	}
	for _, down := range plan.ScaleDown {
		code := string(cause.Of(down.Reasons))
		c.open[down.Order] = openOrder{action: scaleDown, code: code, evictions: len(down.Evictions), planned: plan.Time}
	}
	for _, d := range begunBy(plan) {
		c.disrupted.Add(ctx, int64(len(d.Nodes)), with("reason", d.Reason.Code, c.cluster))
	}
	for _, cancel := range plan.Cancel {
		c.open[cancel.Order] = openOrder{action: cancelMachine, code: cancel.Reason.Code, planned: plan.Time}
	}
	for _, create := range plan.CreateGroups {
		c.open[create.Order] = openOrder{action: createGroup, planned: plan.Time}
	}
	for _, deletion := range plan.DeleteGroups {
		c.open[deletion.Order] = openOrder{action: deleteGroup, planned: plan.Time}
	}
}

func (c *counters) countBackoffs(ctx context.Context, plan *events.Plan) {
	for _, backoff := range plan.Backoffs {
		// Failures that lengthen a running back-off are of the same attempt.
		if c.backedOff[backoff.NodeGroup] <= plan.Time {
			c.backoffs.Add(ctx, 1, with("node_group", backoff.NodeGroup, c.cluster))
		}
		c.backedOff[backoff.NodeGroup] = backoff.Until
	}
}

// answer returns, by owner, when the first pod was refused that no earlier plan saw.
func (c *counters) answer(plan *events.Plan) map[string]events.Time {
	causes := map[string]events.Time{}
	for _, r := range c.refused {
		if !r.answered && r.sequence <= plan.Input.Sequence {
			r.answered, causes[r.owner] = true, min(cmp.Or(causes[r.owner], r.at), r.at)
		}
	}
	return causes
}

func (c *counters) end(ctx context.Context, o openOrder, result events.Result, at events.Time) {
	c.countOrder(ctx, o.action, result, 1)
	switch {
	case result == events.Applied:
		c.applied(ctx, o, at)
	case o.action == scaleUp && result == events.OutOfStock:
		c.failedUps.Add(ctx, 1, with("reason", providerError))
	case o.action == scaleUp && result == events.Failed:
		c.failedUps.Add(ctx, 1, with("reason", apiCallError))
		c.errors.Add(ctx, 1, with("type", providerError))
	case result == events.Failed:
		c.errors.Add(ctx, 1, with("type", apiCallError))
	}
}

func (c *counters) applied(ctx context.Context, o openOrder, at events.Time) {
	switch {
	case o.action == scaleUp:
		c.lastUp = at
		c.added.Add(ctx, int64(o.nodes))
		if o.cause != 0 {
			c.reaction.Record(ctx, max(at.Sub(o.cause).Seconds(), 0), metric.WithAttributes(c.cluster))
		}
	case o.action == scaleDown:
		c.lastDown = at
		theirWords := map[string]string{reason.Empty: "empty", reason.Unready: "unready", reason.Repair: "unready"}
		c.removed.Add(ctx, 1, with("reason", cmp.Or(theirWords[o.code], "underutilized")))
		if o.evictions > 0 {
			c.evictions.Add(ctx, int64(o.evictions), with("reason", o.code, c.cluster))
		}
	case o.action == createGroup:
		c.createdGroups.Add(ctx, 1)
	case o.action == deleteGroup:
		c.deletedGroups.Add(ctx, 1)
	case o.code == reason.Unregistered:
		c.unregistered.Add(ctx, 1)
		c.failedUps.Add(ctx, 1, with("reason", timedOut))
	default:
		c.failedUps.Add(ctx, 1, with("reason", providerError))
	}
}
