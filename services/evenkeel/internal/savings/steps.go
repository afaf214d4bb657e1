package savings

import (
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/disrupt"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

const (
	// mostRounds bounds the plans that remove idle nodes, and mostRetries the packings of one set of nodes.
	mostRounds, mostRetries = 20, 6
	// leastSaving is the part of some nodes' price, in percent, for which it is worth repacking them.
	leastSaving = 2
)

// removeIdle carries out plan after plan, until none has a node to remove.
func removeIdle(l *layout) *layout {
	for range mostRounds {
		preview, idle := l.preview(), map[string]bool{}
		// These wait only for their turn, as behind a disruption budget.
		for _, name := range preview.Plan.Unneeded {
			idle[name] = true
		}
		for _, down := range preview.Plan.ScaleDown {
			idle[down.Node] = slices.Contains([]cause.Cause{cause.Empty, cause.Underused, cause.Unready}, cause.Of(down.Reasons))
		}
		hosts, _ := sortOut(preview, list.Keep(l.state.Hosts, func(host state.Host) bool { return idle[host.Name] }))
		p := vacate(l, hosts)
		if len(p.emptied) == 0 {
			break
		}
		l = p.carryOut()
	}
	return l
}

// vacate moves the pods of one node after another to the fullest of the others, as the search for idle nodes does.
func vacate(l *layout, hosts []state.Host) *packing {
	inv := inventory.Take(l.state, l.now, "")
	c := placement.New(l.state, l.now, inv, supply.Survey(l.state.Cluster, inv))
	p, idle := &packing{from: l, moving: map[string]*state.Pod{}}, map[string]bool{}
	for _, host := range hosts {
		idle[host.Name] = true
	}
	for _, host := range slices.SortedStableFunc(slices.Values(l.state.Hosts), func(a, b state.Host) int { return emptiestFirst(b, a) }) {
		if n := inv.Node(host.Name); !idle[host.Name] && n.Ready() {
			p.targets = append(p.targets, n)
		}
	}
	for _, host := range hosts {
		trial, n := c.Try(), inv.Node(host.Name)
		// A plan simulates no drain that has to wait for its turn.
		if disrupt.StallOf(c, n, p.targets, false) != nil {
			continue
		}
		demands := c.Evacuate(demand.Displaced, n)
		c.World.Delete(n.Node)
		if placement.FirstFit(c, demands, p.targets); demand.Waiting(demands) > 0 {
			trial.Undo()
			continue
		}
		p.emptied = append(p.emptied, host)
		for _, pod := range c.Successors(n) {
			p.moving[pod.Name] = pod
		}
	}
	return p
}

// offer says what a repacking may buy beyond today's groups.
type offer struct{ catalogue, spot bool }

// platform is what a repacking never changes for a pod: its images may exist for no other, and it may not bear interruptions.
type platform struct {
	supply.Platform
	spot bool
}

func platformOf(labels map[string]string) platform {
	return platform{supply.PlatformOf(labels), groups.Spot(labels)}
}

// pricedByPlatform sorts the nodes that have a price, and keeps their order.
func pricedByPlatform(c *state.Cluster, hosts []state.Host) (all [][]state.Host) {
	places := map[platform]int{}
	for _, host := range hosts {
		if priceOf(c, host) == nil {
			continue
		}
		key := platformOf(host.Labels)
		if _, known := places[key]; !known {
			places[key], all = len(all), append(all, nil)
		}
		all[places[key]] = append(all[places[key]], host)
	}
	return all
}

// repack packs the pods of the movable nodes afresh, one platform at a time, and then removes what is idle.
func repack(l *layout, movable []state.Host, o offer) *layout {
	for _, hosts := range pricedByPlatform(l.state.Cluster, movable) {
		var price int64
		for _, host := range hosts {
			price += *priceOf(l.state.Cluster, host)
		}
		next := replace(l, hosts, purchasing{o, platformOf(hosts[0].Labels)})
		if 100*(l.price()-next.price()) >= leastSaving*price {
			l = next
		}
	}
	return removeIdle(l)
}

// replace buys for the pods of as many of some nodes as it can. It returns the same layout if that is none.
func replace(l *layout, hosts []state.Host, buying purchasing) *layout {
	for range mostRetries {
		if len(hosts) == 0 {
			break
		}
		p := pack(l, hosts, buying)
		stuck := p.stuck()
		if len(stuck) == 0 {
			return p.carryOut()
		}
		hosts = list.Keep(hosts, func(host state.Host) bool { return !stuck[host.Name] })
	}
	return l
}
