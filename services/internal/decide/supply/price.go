package supply

import (
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Without prices, a node costs its bulk: cores, with 8 GiB of memory counting as one.
const (
	bytesPerMillicore = 8 << 30 / 1000
	// unpricedGPU is so many millicores that unused devices are the first waste to avoid.
	unpricedGPU = 1_000_000
	// pricedGPU is nearer to what clouds charge, for guessing one price from others.
	pricedGPU = 30_000
	// prepaidShare is the part of its price that a committed or reserved node counts for.
	prepaidShare = 50
)

// Bulk sizes resources in millicores, about as clouds charge for them.
func Bulk(r events.Resources) int64 { return bulk(r, pricedGPU) }

// bulk counts accelerators that come in thousands, such as shares of a GPU, as a few.
func bulk(r events.Resources, accelerator int64) int64 {
	total := r["cpu"] + r["memory"]/bytesPerMillicore
	for name, amount := range r {
		if groups.IsAccelerator(name) {
			total += min(amount, 16) * accelerator
		}
	}
	return max(total, 1)
}

// Hourly turns millionths into the price that people read.
func Hourly(micros int64) float64 { return float64(micros) / 1e6 }

// setPrices guesses the price of a group that has none from the groups that do, or else from the catalogue.
func setPrices(c *state.Cluster, all []*terms) (warnings []events.Reason) {
	var prices, bulks int64
	for _, o := range all {
		if o.PriceMicros != nil {
			prices, bulks = prices+*o.PriceMicros, bulks+Bulk(groups.PricedCapacity(o.Template))
		}
	}
	if bulks == 0 {
		for _, machine := range c.MachineTypes {
			if len(machine.Zones) > 0 && machine.Zones[0].OnDemand > 0 && !groups.HasAccelerator(machine.Capacity) {
				prices, bulks = prices+machine.Zones[0].OnDemand, bulks+Bulk(machine.Capacity)
			}
		}
	}
	var guessed []string
	for _, o := range all {
		switch {
		case o.PriceMicros != nil:
			o.Price = *o.PriceMicros
		case bulks == 0:
			o.Price = bulk(groups.PricedCapacity(o.Template), unpricedGPU)
		default:
			o.Price = max(prices*1000/bulks, 1) * Bulk(groups.PricedCapacity(o.Template)) / 1000
			guessed = append(guessed, o.ID)
		}
	}
	if len(guessed) > 0 {
		warnings = append(warnings, reason.Because(reason.NoPrice,
			"prices are guessed from size for groups without evenkeel.dev/hourly-price: %s", reason.Some(guessed)))
	}
	return warnings
}
