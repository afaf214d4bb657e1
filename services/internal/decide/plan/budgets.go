package plan

import (
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// disruptions counts the evictions that a plan has charged to each budget.
type disruptions map[*evict.Allowance]int

// disruptionsOf counts the evictions of some pods.
func (p *planner) disruptionsOf(pods []*state.Pod) disruptions {
	counts := disruptions{}
	for _, pod := range pods {
		for _, budget := range p.judge.Allowances(pod) {
			counts[budget]++
		}
	}
	return counts
}

func (d disruptions) add(more disruptions) {
	for budget, count := range more {
		d[budget] += count
	}
}

// exceeds says whether some budget allows fewer evictions than these at once.
func (d disruptions) exceeds() bool {
	for budget, count := range d {
		if count > budget.Evictions {
			return true
		}
	}
	return false
}

// blockers names the budgets that have nothing left for a node's pods. One
// disruption is enough for the pods of one node, which then leave one after another.
func (d disruptions) blockers(wanted disruptions) []events.Reason {
	var all []events.Reason
	for budget, count := range wanted {
		switch {
		case budget.Job && d[budget]+count > budget.Evictions:
			all = append(all, reason.Because(reason.JobWouldFail, "the backoffLimit of %s leaves room for %s, and %d of its pods would be evicted",
				budget.Name, plural(budget.Evictions, "failure"), d[budget]+count))
		case budget.Evictions == 0:
			all = append(all, reason.Because(reason.Budget, "disruption budget %s allows no eviction now", budget.Name))
		case d[budget] > 0 && d[budget]+count > budget.Evictions:
			all = append(all, reason.Because(reason.Budget, "disruption budget %s allows %s, which other drains use", budget.Name, plural(budget.Evictions, "eviction")))
		}
	}
	slices.SortFunc(all, func(a, b events.Reason) int { return strings.Compare(a.Message, b.Message) })
	return all
}
