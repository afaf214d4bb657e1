package service

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"evenkeel.dev/evenkeel/pkg/events"
)

// An instrument works even if its name is refused, so the errors carry nothing to act on.
var (
	meter = otel.Meter("evenkeel.dev/evenkeel/services/internal/service")

	restarts, _ = meter.Int64Counter("evenkeel.service.restarts", metric.WithDescription("Times that a service started over after an error"))
	active, _   = meter.Int64ObservableGauge("evenkeel.service.active",
		metric.WithDescription("1 while this replica does a service's work"))
	refolds, _     = meter.Int64Counter("evenkeel.log.refolds", metric.WithDescription("Times that a gap made a reader fold the log again"))
	undecodable, _ = meter.Int64Counter("evenkeel.log.undecodable", metric.WithDescription("Events that were missing or could not be decoded"))
	logSize, _     = meter.Int64Gauge("evenkeel.log.size", metric.WithUnit("By"), metric.WithDescription("Size of the cluster's log"))
	lag, _         = meter.Float64Gauge("evenkeel.log.lag", metric.WithUnit("s"),
		metric.WithDescription("Age of the last event when it was folded"))
	repaired, _ = meter.Int64Gauge("evenkeel.log.repaired.timestamp", metric.WithUnit("s"),
		metric.WithDescription("Unix time of the last repair of the log's files; 0 without one"))
	lostEvents, _  = meter.Int64Gauge("evenkeel.log.lost.events", metric.WithDescription("The most events that the last repair found lost"))
	publishTime, _ = meter.Float64Histogram("evenkeel.log.publish.duration", metric.WithUnit("s"),
		metric.WithDescription("Time to encode and store an event"),
		metric.WithExplicitBucketBoundaries(0.001, 0.005, 0.025, 0.1, 0.5, 2, 10))
)

func (r role) labels(more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(append(more, attribute.String("cluster", r.Cluster), attribute.String("service", r.name))...)
}

func (r role) count(ctx context.Context, counter metric.Int64Counter) {
	counter.Add(ctx, 1, r.labels())
}

// showActivity serves the gauge until hide is called, so that a cluster that has moved leaves no zero behind.
func (r role) showActivity() (hide func()) {
	shown, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		var value int64
		if r.atWork.Load() && !r.isStuck() {
			value = 1
		}
		o.ObserveInt64(active, value, r.labels())
		return nil
	}, active)
	if err != nil {
		otel.Handle(err)
		return func() {}
	}
	return func() { _ = shown.Unregister() }
}

func (r role) observePublish(ctx context.Context, kind events.Kind, took time.Duration) {
	publishTime.Record(ctx, took.Seconds(), r.labels(attribute.String("kind", string(kind))))
}
