package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

const mebibyte = 1 << 20

// quota is something that new nodes use up.
type quota struct {
	left int64
	// why explains a group that it stops, or a node that it pays for.
	why events.Reason
}

// draw is what one node takes of a quota.
type draw struct {
	*quota
	amount int64
}

func spend(draws []draw, times int64) {
	for _, d := range draws {
		d.left -= d.amount * times
	}
}

func lacking(draws []draw) *quota {
	for _, d := range draws {
		if d.left < d.amount {
			return d.quota
		}
	}
	return nil
}

// clusterLimit is a bound on the whole cluster.
type clusterLimit struct {
	quota
	// amount is what a node counts for.
	amount func(labels map[string]string, capacity events.Resources) int64
	// spare is how much may go before the lower bound is broken.
	spare   int64
	floored bool
	floor   string
}

func (p *planner) clusterLimits() []*clusterLimit {
	var all []*clusterLimit
	add := func(flag string, r settings.Range, unit int64, amount func(map[string]string, events.Resources) int64) {
		l := &clusterLimit{amount: amount, floored: r.Min > 0, floor: fmt.Sprintf("the cluster would fall below the %d of --%s", r.Min, flag)}
		var there, coming int64
		for _, n := range p.nodes {
			if !n.member.Virtual {
				coming += amount(n.member.Labels, n.capacity())
				if !n.doomed() && !n.departing() {
					there += amount(n.member.Labels, n.member.Capacity)
				}
			}
		}
		for _, g := range p.groups {
			if g.template != nil {
				coming += amount(g.template.Labels, g.template.Capacity) * int64(g.upcoming)
			}
		}
		l.left, l.spare = r.Max*unit-coming, there-r.Min*unit
		l.why = reason.Because(reason.ClusterLimit, "another node would pass the %d of --%s", r.Max, flag)
		all = append(all, l)
	}
	limits := p.Settings.Limits
	if limits.Nodes > 0 {
		add("max-nodes-total", settings.Range{Max: int64(limits.Nodes)}, 1, func(map[string]string, events.Resources) int64 { return 1 })
	}
	add("cores-total", limits.Cores, 1000, millicores)
	add("memory-total", limits.MemoryGiB, 1024, mebibytes)
	for _, gpu := range slices.Sorted(maps.Keys(limits.GPUs)) {
		add("gpu-total for "+gpu, limits.GPUs[gpu], 1, func(labels map[string]string, capacity events.Resources) int64 {
			if name, count := groups.GPUs(capacity); gpu == groups.GPUType(labels) || gpu == name {
				return count
			}
			return 0
		})
	}
	return all
}

func millicores(_ map[string]string, capacity events.Resources) int64 { return capacity["cpu"] }

func mebibytes(_ map[string]string, capacity events.Resources) int64 {
	return capacity["memory"] / mebibyte
}

// limitsOf returns what each new node of a group takes of its own bounds and of the cluster's.
func (p *planner) limitsOf(g *group) []draw {
	own := &quota{int64(g.Max - g.from), reason.Because(reason.AtMaximum, "the group is at its maximum of %d", g.Max)}
	if most := int64(p.Settings.Up.MaxNodes); most > 0 && most < own.left {
		own = &quota{most, reason.Because(reason.ClusterLimit, "--max-nodes-per-scaleup allows %d nodes in one plan", most)}
	}
	draws := []draw{{own, 1}}
	for _, l := range p.limits {
		if amount := l.amount(g.template.Labels, g.template.Capacity); amount > 0 {
			draws = append(draws, draw{&l.quota, amount})
		}
	}
	return draws
}

// draws returns all that the group's next node takes: its limits first, then any prepaid capacity.
func (g *group) draws() []draw {
	draws := slices.Clone(g.limits)
	if reservation := g.standing().reservation; reservation != nil {
		draws = append(draws, draw{reservation, 1})
	}
	if g.committed() {
		draws = append(draws, g.commitment...)
	}
	return draws
}

// headroom is how many more nodes the limits allow the group.
func (g *group) headroom() int {
	most := g.limits[0].left
	for _, d := range g.limits {
		most = min(most, d.left/d.amount)
	}
	return int(max(most, 0))
}

// cannotGrow returns why a group can have no new node now, whatever the pod.
func (p *planner) cannotGrow(g *group) *events.Reason {
	switch {
	case g.barred != nil:
		return g.barred
	case lacking(g.limits) != nil:
		return &lacking(g.limits).why
	case g.Reservation != "" && g.standing().reservation == nil:
		return new(reason.Because(reason.NoReservation, "the group targets reservation %s, which %s", g.Reservation, cmp.Or(p.reservationFault(g), "is used up")))
	}
	return nil
}

// barred returns why a group cannot grow at any point of this plan.
func (p *planner) barred(g *group) *events.Reason {
	unready, total, unhealthy := p.mostlyUnready(g.nodes)
	switch {
	case g.Paused != "":
		return new(reason.Because(reason.GroupPaused, "the group is paused: %s", g.Paused))
	case g.stuck != nil:
		return g.stuck
	case g.template == nil:
		return new(reason.Because(reason.NoTemplate, "the size of its nodes is unknown"))
	case g.backoff != nil:
		return &events.Reason{Code: reason.BackedOff, Message: "the group is backed off: " + g.backoff.Message, Until: g.backoff.Until}
	case unhealthy:
		return new(reason.Because(reason.Unhealthy, "%d of its %d nodes are unready", unready, total))
	}
	return nil
}

func (p *planner) atSomeLimit() bool {
	return slices.ContainsFunc(p.groups, func(g *group) bool { return g.barred == nil && p.cannotGrow(g) != nil })
}
