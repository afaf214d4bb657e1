package disrupt

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

const (
	// thousandths is the unit of shares, and tenths that of --scale-down-eviction-cost.
	thousandths, tenths = 1000, 10
	// An eviction has its full cost until firstCoolDowns times --scale-down-delay-after-add after a scale-up.
	// After lastCoolDowns only a swap counts it, at its cost divided by lastingDivisor.
	firstCoolDowns, lastCoolDowns, lastingDivisor = 8, 64, 100
	// mostUnneededTimes bounds how long a node waits for its evictions to pay, in times its unneeded time.
	mostUnneededTimes = 8
)

// payback holds back the moves that save little for each eviction. The load of a group that has grown lately is likely
// to rise again, and they would have been in vain. The longer it has not, the longer a saving is likely to last.
type payback struct {
	rules
	podPrice func() int64
}

func newPayback(r rules, all []*candidate) payback {
	return payback{r, sync.OnceValue(func() int64 { return medianPodPrice(all) })}
}

// medianPodPrice gives each pod an equal part of what is requested of its node. A mean would follow a few pods with GPUs.
func medianPodPrice(all []*candidate) int64 {
	hosts, pods := list.Keep(all, func(c *candidate) bool { return len(c.pods) > 0 }), 0
	perPod := func(c *candidate) int64 {
		return c.offering.Price * int64(min(c.usage.Share, thousandths)) / thousandths / int64(len(c.pods))
	}
	slices.SortFunc(hosts, func(a, b *candidate) int { return cmp.Compare(perPod(a), perPod(b)) })
	for _, c := range hosts {
		pods += len(c.pods)
	}
	cheaper := 0
	for _, c := range hosts {
		if cheaper += len(c.pods); 2*cheaper >= pods {
			return perPod(c)
		}
	}
	return 0
}

// evictionCost is what a move must save for each eviction until some time, in tenths of a pod's price.
type evictionCost struct {
	tenths int
	until  events.Time
}

// costsAhead returns a group's cost of now and the later ones. It halves whenever the time since the last scale-up doubles.
func (p payback) costsAhead(g *inventory.Group) (costs []evictionCost) {
	var added events.Time
	for _, similar := range sharingPods(g) {
		added = max(added, p.Added[similar.ID])
	}
	flags := p.State.Settings.Down
	for times, cost := firstCoolDowns, flags.EvictionCost; added != 0 && cost > 0 && times <= lastCoolDowns; times, cost = times*2, cost/2 {
		if until := added.Add(time.Duration(times) * flags.AfterAdd); p.waitsUntil(until) {
			costs = append(costs, evictionCost{cost, until})
		}
	}
	return costs
}

func (p payback) costOfEvicting(c *candidate, each int) int64 {
	return p.podPrice() * int64(each*len(c.pods)) / tenths
}

// removalWaits holds an unneeded node until its price pays for its evictions, or it has waited long enough.
func (p payback) removalWaits(c *candidate, unneededSince events.Time) []events.Reason {
	if len(c.pods) == 0 || !c.Ready() {
		return nil
	}
	var until events.Time
	for _, cost := range p.costsAhead(c.Group) {
		if p.costOfEvicting(c, cost.tenths) > c.offering.Price {
			until = min(cost.until, unneededSince.Add(mostUnneededTimes*p.unneededTime(c)))
		}
	}
	if !p.waitsUntil(until) {
		return nil
	}
	what := fmt.Sprintf("its group has grown lately, and removing it saves too little yet for %s", reason.Count(len(c.pods), "eviction"))
	return []events.Reason{p.startTimer(reason.CoolDown, until, what)}
}

// leastSavings is what a swap must save for each of the nodes that it may take.
type leastSavings struct {
	of map[*candidate]int64
	// costs adds up the eviction costs of their groups, and so changes when one of them falls.
	costs int
	// allRaised says that each must save more than usual, because of a scale-up.
	allRaised bool
}

// leastSavings also tells each node whose swap must save more than usual.
func (p payback) leastSavings(nodes []*candidate) leastSavings {
	least, costs := leastSavings{of: map[*candidate]int64{}, allRaised: true}, map[*inventory.Group]evictionCost{}
	flags := p.State.Settings
	for _, c := range nodes {
		cost, known := costs[c.Group]
		if !known {
			if ahead := p.costsAhead(c.Group); len(ahead) > 0 {
				cost = ahead[0]
			}
			costs[c.Group], least.costs = cost, least.costs+cost.tenths
		}
		var forEvictions int64
		if cost.tenths > 0 {
			forEvictions = p.costOfEvicting(c, cost.tenths)
			// A group that never stops growing must not keep a wasteful node for good.
			if aged := c.Member.Created.Add(lastCoolDowns * flags.Down.AfterAdd); p.Now >= aged {
				forEvictions = min(forEvictions, c.offering.Price/2)
			} else if aged < cost.until {
				cost.until = aged
			}
		}
		usual := c.offering.Price * int64(flags.Replace.MinSaving) / thousandths
		usual = max(usual, p.costOfEvicting(c, flags.Down.EvictionCost)/lastingDivisor)
		least.of[c], least.allRaised = max(usual, forEvictions), least.allRaised && forEvictions > usual
		if forEvictions > usual {
			c.waits = append(c.waits,
				p.startTimer(reason.CoolDown, cost.until, "its group has grown lately, so a swap for cheaper nodes must save more than usual"))
		}
	}
	return least
}

// mostCost is what the nodes may cost that replace these.
func (least leastSavings) mostCost(old ...*candidate) (cost int64) {
	for _, c := range old {
		cost += c.offering.Price - least.of[c]
	}
	return cost
}

// gain is what a swap saves beyond the least that it must. A node whose evictions do not pay lowers it.
func (least leastSavings) gain(p *replacement) int64 {
	return least.mostCost(p.old...) - placement.CostOf(p.bought)
}
