package savings

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/budget"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/disrupt"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// hold is one reason for which a node can never go. Pod is empty if the reason is the node's own.
type hold struct {
	events.Reason
	node, pod string
}

// passing are the reasons that only say when or how a node goes, or that sortOut works out for the end state.
var passing = []string{
	reason.Busy, reason.NoRoom, reason.Parallelism, reason.TooRecent, reason.CoolDown, reason.Awaited,
	reason.AtMinimum, reason.Budget, reason.JobWouldFail, reason.Replacement, reason.Migration, reason.NodeBudget,
	reason.Drifted, reason.Expired, reason.Overdue, reason.DriftPersists, reason.Repair,
}

// sortOut returns those of some nodes that may all go if their pods find a place, and what holds the others.
// A node budget of none holds a node if it covers one of the causes.
func sortOut(preview *plan.Inquiry, hosts []state.Host, causes ...cause.Cause) (movable []state.Host, holds []hold) {
	s, now := preview.State, preview.Plan.Time
	blockers := map[string][]events.Reason{}
	for _, staying := range preview.Plan.Staying {
		blockers[staying.Node] = list.Keep(staying.Blockers, func(why events.Reason) bool { return !slices.Contains(passing, why.Code) })
	}
	shared := newAllowances(s, now)
	ready := list.Keep(shared.cluster.Inventory.Nodes, func(n *inventory.Node) bool { return n.Ready() && !n.Member.Virtual })
	// Where only some can go, it is those that are used least.
	for _, host := range slices.SortedStableFunc(slices.Values(hosts), emptiestFirst) {
		found := podHolds(preview, host)
		for _, why := range blockers[host.Name] {
			if !slices.ContainsFunc(found, func(h hold) bool { return h.Code == why.Code }) {
				found = append(found, hold{Reason: why, node: host.Name})
			}
		}
		if len(found) == 0 && slices.Contains(causes, cause.Replacement) {
			found = stallHolds(shared.cluster, host, ready)
		}
		if len(found) == 0 {
			found = shared.take(host, causes)
		}
		if holds = append(holds, found...); len(found) == 0 {
			movable = append(movable, host)
		}
	}
	return movable, holds
}

func emptiestFirst(a, b state.Host) int { return cmp.Compare(share(a), share(b)) }

// share is how much of a node is requested, in thousandths.
func share(host state.Host) int64 {
	of := func(name string) int64 { return host.Load.Requested.Of(name) * 1000 / max(host.Allocatable[name], 1) }
	return max(of("cpu"), of("memory"))
}

func podHolds(preview *plan.Inquiry, host state.Host) (holds []hold) {
	for _, pod := range slices.SortedFunc(slices.Values(host.Load.Pods), demand.ByName) {
		reasons := preview.Holds(pod)
		if len(pod.Spec.DeviceClaims) > 0 && !pod.Daemon {
			reasons = append(reasons, reason.Because(reason.Unmodelled, "pod %s has a device claim, so this estimate does not move it",
				pod.Name))
		}
		for _, why := range report.OnePerCode(reasons) {
			holds = append(holds, hold{why, host.Name, pod.Name})
		}
	}
	return holds
}

// stallHolds says why a node's drain would not finish, whichever nodes were bought for it.
func stallHolds(c *placement.Cluster, host state.Host, ready []*inventory.Node) []hold {
	switch stall := disrupt.StallOf(c, c.Inventory.Node(host.Name), ready, true); {
	case stall == nil:
		return nil
	case stall.Pod == nil:
		return []hold{{stall.Reason, host.Name, ""}}
	default:
		return []hold{{stall.Reason, host.Name, stall.Pod.Name}}
	}
}

// allowances are what removals use up for good: the room above minimums, the retries of Jobs,
// and the disruption budgets of pods that no controller makes again.
type allowances struct {
	cluster *placement.Cluster
	budgets *budget.Budgets
	spent   map[*evict.Allowance]int
}

func newAllowances(s *state.State, now events.Time) allowances {
	inv := inventory.Take(s, now, "")
	offered := supply.Survey(s.Cluster, inv)
	return allowances{placement.New(s, now, inv, offered), budget.Read(s.Cluster, offered, inv, now), map[*evict.Allowance]int{}}
}

// take counts a node as gone, or returns why it must stay.
func (a allowances) take(host state.Host, causes []cause.Cause) []hold {
	n := a.cluster.Inventory.Node(host.Name)
	held := func(why events.Reason, pod string) []hold { return []hold{{why, host.Name, pod}} }
	switch {
	case n.Group == nil || n.Departing():
		return held(reason.Because(reason.Unmanaged, "it is in no node group, or someone else is removing it"), "")
	case n.Group.Size() <= n.Group.Min:
		return held(reason.Because(reason.AtMinimum, "its group is at its minimum of %d", n.Group.Min), "")
	case a.cluster.Supply.Of(n.Group).PaidFor:
		return held(reason.Because(reason.Commitment, "a commitment or a reservation has paid for it"), "")
	}
	if len(causes) > 0 && !slices.ContainsFunc(host.Load.Pods, a.cluster.Judge.Moves) {
		causes = []cause.Cause{cause.Empty}
	}
	for _, why := range causes {
		if quiet := a.budgets.Quiet(why, n); quiet != nil {
			return held(*quiet, "")
		}
	}
	for _, floor := range a.cluster.Supply.Floors {
		if amount := floor.Amount(n); amount > 0 && floor.Spare < amount {
			return held(floor.Why, "")
		}
	}
	lost := map[*evict.Allowance]int{}
	for _, pod := range slices.SortedFunc(slices.Values(list.Keep(host.Load.Pods, a.cluster.Judge.Moves)), demand.ByName) {
		for _, one := range a.cluster.Judge.Allowances(pod) {
			switch left := one.Evictions - a.spent[one] - lost[one]; {
			case left <= 0 && one.Job:
				return held(reason.Because(reason.JobWouldFail, "%s has no retry left for pod %s", one.Name, pod.Name), pod.Name)
			case left <= 0:
				why := reason.Because(reason.Budget, "pods without a controller use up disruption budget %s for good", one.Name)
				return held(why, pod.Name)
			case one.Job || pod.Owner == "":
				lost[one]++
			}
		}
	}

	for one, count := range lost {
		a.spent[one] += count
	}
	for _, floor := range a.cluster.Supply.Floors {
		floor.Spare -= floor.Amount(n)
	}
	n.Group.Leaving++
	return nil
}
