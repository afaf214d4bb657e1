// Package observe shows the log where operators of Cluster Autoscaler look: in metrics, Kubernetes
// Events, the status ConfigMap and the status of custom resources. It decides nothing, and delays no order.
package observe

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// gaugePeriod spaces out readings, each of which visits every node.
const gaugePeriod = 2 * time.Second

// Observer belongs to the goroutine that folds the log. Other goroutines make its requests.
type Observer struct {
	metrics *metrics
	// events and status are nil until Report is called, and so in a dry run.
	events *eventWriter
	status *StatusConfigMap
	// lastSearch is the last plan that looked for nodes to remove.
	lastSearch *events.Plan
}

// NewObserver serves a cluster's metrics until Stop is called. They are the actuator's to
// serve because a cluster has exactly one leader, and its process serves no other cluster.
func NewObserver(provider metric.MeterProvider, cluster string, s *state.State) *Observer {
	meter := provider.Meter("evenkeel.dev/evenkeel/services/actuator")
	o := &Observer{metrics: newMetrics(meter, attribute.String("cluster", cluster), s.Plan)}
	o.noteSearch(s.Plan)
	return o
}

// Stop takes the gauges away, so that sums over replicas are right.
func (o *Observer) Stop() {
	if o.metrics.callback != nil {
		_ = o.metrics.callback.Unregister()
	}
}

// Config says where Events and the status go.
type Config struct {
	Client                     clientset.Interface
	Logger                     *slog.Logger
	Namespace, StatusConfigMap string
	// RepeatEvents lifts the limit of one Event per object and reason in five minutes.
	RepeatEvents bool
	// Stopping closes when the process stops, and not just its time as leader.
	Stopping <-chan struct{}
}

// Report makes the observer write Events until ctx ends. The caller runs the ConfigMap that it returns.
func (o *Observer) Report(ctx context.Context, config Config) *StatusConfigMap {
	o.status = &StatusConfigMap{
		client: config.Client.CoreV1().ConfigMaps(config.Namespace), namespace: config.Namespace, name: config.StatusConfigMap,
		logger: config.Logger, stopping: config.Stopping, next: async.NewLatest[*status](),
	}
	o.events = newEventWriter(newRecorder(ctx, config.Client), o.status.reference, config.RepeatEvents)
	return o.status
}

// Observe takes in the entries that were just folded. It returns when it wants to be called again, or zero for the next ones.
func (o *Observer) Observe(ctx context.Context, s *state.State, entries []service.Entry, now time.Time) time.Time {
	for _, entry := range entries {
		switch body := entry.Body.(type) {
		case *events.Plan:
			o.noteSearch(body)
		case *events.SnapshotEnd:
			o.noteSearch(s.Plan)
		}
	}
	due := o.metrics.observe(ctx, s, o.lastSearch, entries, now)
	if o.status == nil {
		return due
	}
	for _, entry := range entries {
		o.status.changed = o.status.changed || entry.Body.Kind() != events.KindHeartbeat
		switch body := entry.Body.(type) {
		case *events.Plan:
			o.events.plan(s, body)
		case *events.Outcome:
			o.events.outcome(s, body)
		}
	}
	if updated := o.status.update(s, cmp.Or(o.lastSearch, &events.Plan{}).Unneeded, now); updated != nil {
		o.events.health(updated.ClusterWide)
	}
	return sooner(due, o.status.due())
}

func (o *Observer) noteSearch(plan *events.Plan) {
	if plan != nil && !plan.ScaleUpOnly {
		o.lastSearch = plan
	}
}

// sooner treats zero as never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// metrics keeps the counters and the gauges.
type metrics struct {
	*counters
	cost     *cost
	callback metric.Registration
	// reading is all that a scrape touches.
	reading atomic.Pointer[reading]
	taken   time.Time
	changed bool
}

func newMetrics(meter metric.Meter, cluster attribute.KeyValue, last *events.Plan) *metrics {
	m := &metrics{counters: newCounters(meter, cluster, last), cost: newCost(meter, cluster), changed: true}
	m.reading.Store(&reading{})
	instruments := map[*gauge]metric.Float64Observable{}
	var all []metric.Observable
	for _, g := range gauges {
		// An instrument works even if its name is refused, so the error carries nothing to act on.
		instruments[g], _ = meter.Float64ObservableGauge(g.name, metric.WithDescription(g.help))
		all = append(all, instruments[g])
	}
	var err error
	m.callback, err = meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for _, sample := range *m.reading.Load() {
			o.ObserveFloat64(instruments[sample.gauge], sample.at(time.Now()), sample.labelled(cluster))
		}
		return nil
	}, all...)
	if err != nil {
		otel.Handle(err)
	}
	return m
}

// observe returns when the next reading is due, or zero if nothing has changed.
func (m *metrics) observe(ctx context.Context, s *state.State, lastSearch *events.Plan, entries []service.Entry, now time.Time) time.Time {
	for _, entry := range entries {
		m.changed = true
		m.enter(ctx, s, entry)
	}
	if !m.changed {
		return time.Time{}
	}
	if due := m.taken.Add(gaugePeriod); now.Before(due) {
		return due
	}
	for id := range s.NodeGroups { // increase() misses a series' first step unless it starts at zero
		m.backoffs.Add(ctx, 0, with("node_group", id, m.cluster))
	}
	m.cost.charge(ctx, s, now)
	m.reading.Store(read(s, lastSearch, m.lastUp, m.lastDown, now))
	m.taken, m.changed = now, false
	return time.Time{}
}
