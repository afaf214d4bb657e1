package replay

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// decision is a grouping or a plan.
type decision struct {
	events.Body
	// replaced are the prices of the nodes whose replacements a plan buys. A later plan removes them.
	replaced map[string]float64
}

// decisionOf takes the planner's memory as it is after the plan.
func decisionOf(body events.Body, memory *state.Memory, groups map[string]*events.NodeGroup) decision {
	d := decision{body, map[string]float64{}}
	p, isPlan := body.(*events.Plan)
	if !isPlan || !slices.ContainsFunc(p.ScaleUp, func(up events.ScaleUp) bool { return slices.ContainsFunc(up.Reasons, cause.Replaces) }) {
		return d
	}
	// A large plan's Staying is cut, and a dry run remembers nothing.
	for _, node := range p.Staying {
		if slices.ContainsFunc(node.Blockers, cause.Replaces) {
			d.replaced[node.Node] = census.NodePrice(groups[node.NodeGroup])
		}
	}
	for _, disruption := range memory.Disruptions {
		for _, removal := range disruption.Nodes {
			if removal.Stage == state.Replacing && disruption.At == p.Time && cause.Replaces(disruption.Why()) {
				d.replaced[removal.Node] = census.NodePrice(groups[removal.NodeGroup])
			}
		}
	}
	return d
}

func (d decision) price() (total float64) {
	for _, price := range d.prices() {
		total += price
	}
	return total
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

// replacement is the target of both halves of one, whichever nodes it takes.
var replacement = target{}

// bill adds up how much more the replayed orders cost than the recorded ones.
type bill struct {
	total float64
	// unmet is what the last replayed plan ordered beyond the recorded one. The
	// cluster never got that, so the next order for the same target stands in its place.
	unmet map[target]float64
}

// add returns the total so far.
func (b *bill) add(recorded, replayed decision) float64 {
	was, now, unmet := recorded.prices(), replayed.prices(), map[target]float64{}
	if replayed.Body.(*events.Plan).ScaleUpOnly {
		maps.Copy(unmet, b.unmet)
		maps.DeleteFunc(unmet, func(t target, _ float64) bool { return t.group != "" })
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

func (d decision) prices() map[target]float64 {
	p, all := d.Body.(*events.Plan), map[target]float64{}
	for _, up := range p.ScaleUp {
		if slices.ContainsFunc(up.Reasons, cause.Replaces) {
			all[replacement] += up.Price
		} else {
			all[target{group: up.NodeGroup}] += up.Price
		}
	}
	for _, price := range d.replaced {
		all[replacement] -= price
	}
	for _, down := range p.ScaleDown {
		all[target{node: down.Node}] -= down.Saving
	}
	return all
}
