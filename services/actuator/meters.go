package actuator

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
)

// gaugePeriod spaces out readings, each of which visits every node.
const gaugePeriod = 2 * time.Second

// meters turns the log into the cluster's metrics. They are the actuator's to
// serve because a cluster has exactly one at work, and its process serves no other.
type meters struct {
	*ledger
	// staying is the last plan that looked at scale-down.
	staying *events.Plan
	// backedOff is when each group's last back-off ends.
	backedOff map[string]events.Time
	backoffs  metric.Int64Counter
	// reading is all that a scrape touches.
	reading atomic.Pointer[reading]
	taken   time.Time
	changed bool
}

// startMeters serves the gauges until stop is called.
func startMeters(ctx context.Context, provider metric.MeterProvider, cluster string, s *state.State) (m *meters, stop func()) {
	meter, label := provider.Meter("evenkeel.dev/evenkeel/services/actuator"), attribute.String("cluster", cluster)
	m = &meters{ledger: newLedger(ctx, meter, label), changed: true}
	m.backoffs, _ = meter.Int64Counter(ours+"backoffs", metric.WithDescription("Times that a group failed to grow, and was backed off"))
	m.backedOff = map[string]events.Time{}
	for _, backoff := range cmp.Or(s.Plan, &events.Plan{}).Backoffs {
		m.backedOff[backoff.NodeGroup] = backoff.Until
	}
	m.noteStaying(s.Plan)
	m.reading.Store(&reading{})
	instruments := map[*gauge]metric.Float64Observable{}
	var all []metric.Observable
	for _, g := range gauges {
		// An instrument works even if its name is refused, so the error carries nothing to act on.
		instruments[g], _ = meter.Float64ObservableGauge(g.name, metric.WithDescription(g.help))
		all = append(all, instruments[g])
	}
	registered, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for _, sample := range *m.reading.Load() {
			o.ObserveFloat64(instruments[sample.gauge], sample.at(time.Now()), sample.labelled(label))
		}
		return nil
	}, all...)
	if err != nil {
		otel.Handle(err)
		return m, func() {}
	}
	return m, func() { _ = registered.Unregister() }
}

// observe returns when it wants to be called again, or zero for the next entries.
func (m *meters) observe(ctx context.Context, s *state.State, entries []service.Entry, now time.Time) time.Time {
	for _, entry := range entries {
		m.changed = true
		m.enter(ctx, s, entry)
		switch body := entry.Body.(type) {
		case *events.Plan:
			m.noteStaying(body)
			m.countBackoffs(ctx, body)
		case *events.SnapshotEnd:
			m.noteStaying(s.Plan)
		}
	}
	if due := m.taken.Add(gaugePeriod); m.changed && now.Before(due) {
		return due
	}
	if m.changed {
		for id := range s.NodeGroups { // increase() misses a series' first step unless it starts at zero
			m.backoffs.Add(ctx, 0, with("node_group", id, m.cluster))
		}
		m.reading.Store(m.read(s, now))
		m.taken, m.changed = now, false
	}
	return time.Time{}
}

func (m *meters) countBackoffs(ctx context.Context, plan *events.Plan) {
	for _, backoff := range plan.Backoffs {
		// Failures that lengthen a running back-off are of the same attempt.
		if m.backedOff[backoff.NodeGroup] <= plan.Time {
			m.backoffs.Add(ctx, 1, with("node_group", backoff.NodeGroup, m.cluster))
		}
		m.backedOff[backoff.NodeGroup] = backoff.Until
	}
}

func (m *meters) noteStaying(plan *events.Plan) {
	if plan != nil && !plan.ScaleUpOnly {
		m.staying = plan
	}
}

// sooner treats zero as never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
