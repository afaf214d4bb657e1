package observe

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// cost adds up what each group's machines have cost while this replica has led.
type cost struct {
	total   metric.Float64Counter
	cluster attribute.KeyValue
	rates   map[census.Account]census.Rate
	charged time.Time
}

func newCost(meter metric.Meter, cluster attribute.KeyValue) *cost {
	// An instrument works even if its name is refused, so the error carries nothing to act on.
	total, _ := meter.Float64Counter(ours+"cost", metric.WithDescription("Cost of the machines that have a price"))
	return &cost{total: total, cluster: cluster}
}

// charge counts the time since the last call at the prices of then.
func (c *cost) charge(ctx context.Context, s *state.State, now time.Time) {
	for account, rate := range c.rates {
		c.total.Add(ctx, supply.Hourly(rate.Micros)*max(now.Sub(c.charged).Hours(), 0), with("node_group", account.NodeGroup, c.cluster))
	}
	c.rates, c.charged = census.Billed(s), now
}
