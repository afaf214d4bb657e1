package replay

import (
	"cmp"
	"maps"
	"math"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/report"
)

func price(body events.Body) float64 {
	if p, ok := body.(*events.Plan); ok {
		return p.AddedPrice - p.RemovedPrice
	}
	return 0
}

// round drops what floating point adds to prices, which are whole millionths.
func round(price float64) float64 { return math.Round(price*1e6) / 1e6 }

func moreOrLess(change float64) string {
	switch {
	case change > 0:
		return report.Price(change) + " an hour more"
	case change < 0:
		return report.Price(-change) + " an hour less"
	}
	return ""
}

// target is the group that an order grows, or the node that it removes.
type target struct{ group, node string }

// bill adds up how much more the replayed orders cost than the recorded ones.
type bill struct {
	total float64
	// unmet is what the last replayed plan ordered beyond the recorded one. The
	// cluster never got that, so the next order for the same target stands in its place.
	unmet map[target]float64
}

// add returns the total so far.
func (b *bill) add(recorded, replayed *events.Plan) float64 {
	was, now, unmet := prices(recorded), prices(replayed), map[target]float64{}
	if replayed.ScaleUpOnly {
		maps.Copy(unmet, b.unmet)
		maps.DeleteFunc(unmet, func(t target, _ float64) bool { return t.node == "" })
	}
	for _, price := range was {
		b.total -= price
	}
	for t, price := range now {
		if b.total += price - b.unmet[t]; math.Abs(price) > math.Abs(was[t]) {
			unmet[t] = price - was[t]
		}
	}
	b.unmet = unmet
	b.total = round(b.total)
	return cmp.Or(b.total, 0) // never a negative zero
}

func prices(p *events.Plan) map[target]float64 {
	all := map[target]float64{}
	for _, up := range p.ScaleUp {
		all[target{group: up.NodeGroup}] += up.Price
	}
	for _, down := range p.ScaleDown {
		all[target{node: down.Node}] -= down.Saving
	}
	return all
}
