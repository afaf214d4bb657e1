package plan

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

// market is the terms on which nodes can be had in this plan.
type market struct {
	limits  []*clusterLimit
	classes map[string]*events.ComputeClass // by name
	// ranksByPriority says that the priority expander leads the chain, and so makes tiers.
	ranksByPriority bool
}

// terms are those of one group.
type terms struct {
	// cost is the hourly price in millionths, or what stands in for it.
	cost   int64
	barred *events.Reason
	limits []draw
	// short says that another group has run out of the same machines.
	short bool
	// priority is the group's place among the priority expander's tiers, from 0 for the best.
	priority int
	class    *events.ComputeClass
	// rules are those of its class that match it, the best first.
	rules       []match
	reservation *quota // the one that the group itself targets
	commitment  []draw
	// unreserved counts its nodes that no reservation covers.
	unreserved int
}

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

// bulk sizes resources in millicores. Devices that come in thousands, such as shares of a GPU, count as a few.
func bulk(r events.Resources, device int64) int64 {
	total := r["cpu"] + r["memory"]/bytesPerMillicore
	for name, amount := range r {
		if groups.IsAccelerator(name) {
			total += min(amount, 16) * device
		}
	}
	return max(total, 1)
}

func hourly(micros int64) float64 { return float64(micros) / 1e6 }

func (p *planner) openMarket() {
	p.limits = p.clusterLimits()
	for _, g := range p.groups {
		if g.barred = p.barred(g); g.template != nil {
			g.limits = p.limitsOf(g)
		}
	}
	p.setCosts()
	p.setPriorities()
	p.matchClasses()
	p.shareCommitments()
}

// setCosts guesses the price of a group that has none from the groups that do.
func (p *planner) setCosts() {
	known := keep(p.groups, func(g *group) bool { return g.template != nil })
	var prices, bulks int64
	for _, g := range known {
		if g.PriceMicros != nil {
			prices, bulks = prices+*g.PriceMicros, bulks+bulk(g.template.Capacity, pricedGPU)
		}
	}
	var unpriced []string
	for _, g := range known {
		switch {
		case g.PriceMicros != nil:
			g.cost = *g.PriceMicros
		case bulks == 0:
			g.cost = bulk(g.template.Capacity, unpricedGPU)
		default:
			g.cost = max(prices*1000/bulks, 1) * bulk(g.template.Capacity, pricedGPU) / 1000
			unpriced = append(unpriced, g.ID)
		}
	}
	if len(unpriced) > 0 {
		p.warn(reason.Because(reason.NoPrice, "prices are guessed from size for groups without evenkeel.dev/hourly-price: %s", listed(unpriced)))
	}
}

func (p *planner) setPriorities() {
	chain := p.Settings.Up.Expanders
	if p.ranksByPriority = chain[0] == settings.Priority; !slices.Contains(chain, settings.Priority) {
		return
	}
	byPriority := map[int][]string{}
	for _, tier := range p.Priorities.Tiers {
		byPriority[tier.Priority] = append(byPriority[tier.Priority], tier.Patterns...)
	}
	if len(byPriority) == 0 {
		p.warn(reason.Because(reason.Expander, "--expander=priority has no valid ConfigMap %s/cluster-autoscaler-priority-expander, so all groups rank alike", p.Settings.Namespace))
	}
	priorities := slices.Sorted(maps.Keys(byPriority))
	for _, g := range p.groups {
		g.priority = len(priorities)
	}
	for i, priority := range priorities {
		for _, pattern := range byPriority[priority] {
			// The watcher has reported a pattern that does not compile.
			if compiled, err := regexp.Compile(pattern); err == nil {
				for _, g := range keep(p.groups, func(g *group) bool {
					return compiled.MatchString(g.ID) || g.Alias != "" && compiled.MatchString(g.Alias)
				}) {
					g.priority = len(priorities) - 1 - i
				}
			}
		}
	}
}

// effectiveCost is what the group's next node adds to the bill.
func (g *group) effectiveCost() int64 {
	if g.committed() || g.standing().reservation != nil {
		return g.cost / prepaidShare
	}
	return g.cost
}

func (p *planner) warn(why events.Reason) {
	if !slices.Contains(p.plan.Warnings, why) {
		p.plan.Warnings = append(p.plan.Warnings, why)
	}
}

// listed names the first few of a list.
func listed(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:most], ", ") + " and " + plural(len(names)-most, "other")
}
