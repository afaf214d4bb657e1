package savings

import (
	"maps"
	"math"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// unitPrices are hourly prices in millionths for a unit of each resource, at which no machine's room is worth more than it costs.
// No packing of some pods can then cost less than their requests do at these prices.
type unitPrices []unitPrice

type unitPrice struct {
	resource string
	price    float64
}

func (u unitPrices) of(amounts events.Resources) (price float64) {
	for _, unit := range u {
		price += unit.price * float64(amounts[unit.resource])
	}
	return price
}

// machine is a node that can be had, with the room that its own pods leave.
type machine struct {
	room  events.Resources
	price float64
}

// lowerBound returns what the pods on the priced nodes would cost if they could be cut to fit, and each node's part of that.
func lowerBound(l *layout) (total float64, byNode map[string]float64) {
	c, byNode := l.state.Cluster, map[string]float64{}
	for _, hosts := range pricedByPlatform(c, c.Hosts) {
		requested, machines := events.Resources{}, machinesLike(c, hosts)
		for _, host := range hosts {
			state.Add(requested, requestsOn(c, host, false), 1)
		}
		prices := bestUnitPrices(machines, requested)
		for _, host := range hosts {
			byNode[host.Name] = prices.of(requestsOn(c, host, false))
		}
		total += prices.of(requested)
	}
	return total, byNode
}

// requestsOn adds up either the pods that come with a node, or the others.
func requestsOn(c *state.Cluster, host state.Host, own bool) events.Resources {
	total := events.Resources{}
	for _, pod := range host.Load.Pods {
		if (pod.Daemon || pod.Mirror) == own && !c.Expendable(pod.Spec) {
			state.Add(total, pod.Spec.Requests, 1)
		}
	}
	return total
}

// machinesLike returns some nodes of one platform, and the catalogue's ordinary types of that platform.
func machinesLike(c *state.Cluster, hosts []state.Host) (machines []machine) {
	overhead := requestsOn(c, hosts[0], true)
	for _, host := range hosts {
		own := requestsOn(c, host, true)
		for name, amount := range overhead {
			overhead[name] = min(amount, own[name])
		}
		room := maps.Clone(host.Allocatable)
		state.Add(room, own, -1)
		machines = append(machines, machine{room, float64(*priceOf(c, host))})
	}
	like := platformOf(hosts[0].Labels)
	for _, t := range c.MachineTypes {
		if platformOf(t.Labels).Arch() != like.Arch() || supply.SpecialType(t) == supply.Unusual {
			continue
		}
		room := events.Resources{}
		maps.Copy(room, t.Capacity)
		maps.Copy(room, t.Allocatable)
		state.Add(room, overhead, -1)
		for _, zone := range t.Zones {
			price := groups.ListedPrice(zone, like.spot)
			if price > 0 && !like.spot {
				price = groups.Discounted(c.Settings.Create, price, groups.TypeLabels(t))
			}
			if price > 0 {
				machines = append(machines, machine{room, float64(price)})
			}
		}
	}
	return machines
}

// bestUnitPrices tries ratios between the prices of CPU and of memory, and keeps the one that gives the highest bound.
// Accelerators get what is left of their machines' prices.
func bestUnitPrices(machines []machine, requested events.Resources) (best unitPrices) {
	const ratios = 200
	for i := range ratios + 1 {
		weights := unitPrices{
			{"cpu", float64(i) / float64(max(requested["cpu"], 1))},
			{"memory", float64(ratios-i) / float64(max(requested["memory"], 1))},
		}
		prices := raised(nil, weights, machines)
		for _, name := range slices.Sorted(maps.Keys(requested)) {
			if groups.IsAccelerator(name) {
				prices = raised(prices, unitPrices{{name, 1}}, machines)
			}
		}
		if best == nil || prices.of(requested) > best.of(requested) {
			best = prices
		}
	}
	return best
}

// raised adds to the prices, in the given proportions, until some machine's room is worth its price.
func raised(prices, weights unitPrices, machines []machine) unitPrices {
	most := math.Inf(1)
	for _, m := range machines {
		if weight := weights.of(m.room); weight > 0 {
			most = min(most, max(m.price-prices.of(m.room), 0)/weight)
		}
	}
	if math.IsInf(most, 1) {
		return prices
	}
	for _, weight := range weights {
		prices = append(prices, unitPrice{weight.resource, most * weight.price})
	}
	return prices
}
