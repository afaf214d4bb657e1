package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// StaleAfter is how long the watcher may be silent before nothing is removed.
const StaleAfter = 45 * time.Second

// stale says why the state cannot be trusted to show everything that protects a pod.
func (p *planner) stale() string {
	if silence := p.now.Sub(p.Heard); silence > StaleAfter && !p.preview {
		return fmt.Sprintf("the watcher has been silent for more than %s", StaleAfter)
	}
	for _, object := range slices.Sorted(maps.Keys(p.Problems)) {
		if problem := p.Problems[object]; problem.StopsScaleDown {
			return object + ": " + problem.Message
		}
	}
	return ""
}

// downStops returns the reasons for which no node at all may go.
func (p *planner) downStops() []events.Reason {
	var stops []events.Reason
	if !p.Settings.Down.Enabled {
		stops = append(stops, reason.Because(reason.Disabled, "--scale-down-enabled is off"))
	}
	if p.Pause.ScaleDown {
		stops = append(stops, reason.Because(reason.Paused, "scale-down is paused in ConfigMap %s/evenkeel", p.Settings.Namespace))
	}
	if why := p.stale(); why != "" {
		stops = append(stops, reason.Because(reason.StaleState, "nothing is removed while the state is in doubt: %s", why))
	}
	if unready, total, tooMany := p.mostlyUnready(p.nodes); tooMany {
		stops = append(stops, reason.Because(reason.Unhealthy, "%d of the cluster's %d nodes are unready", unready, total))
	}
	return stops
}

// nodeBlockers returns what keeps a node of a group, however empty it is.
func (p *planner) nodeBlockers(n *node) []events.Reason {
	var all []events.Reason
	block := func(applies bool, code, format string, args ...any) {
		if applies {
			all = append(all, reason.Because(code, format, args...))
		}
	}
	m, g := n.member, n.group
	block(g.Paused != "", reason.GroupPaused, "its group is paused: %s", g.Paused)
	block(g.RollingOut, reason.RollingOut, "its group is rolling out")
	block(m.Machine.Fixed, reason.Unmanaged, "the provider cannot delete this machine alone")
	block(m.Pinned != "", reason.Pinned, "the node is annotated %s", m.Pinned)
	block(m.Phase == groups.Starting, reason.Starting, "the node is still starting")
	block(m.Phase == groups.Suspended, reason.Disabled, "the node is suspended")
	block(m.Phase == groups.Unready && !p.Settings.Down.UnreadyEnabled, reason.Disabled, "the node is unready, and --scale-down-unready-enabled is off")
	block(n.removal != nil, reason.NeededAgain, "its removal is being called off")
	awaited := len(keep(n.Placed(), func(g fit.ClassedPod) bool { return g.Pod.Node == "" }))
	block(awaited > 0, reason.Awaited, "it has room for %s", plural(awaited, "pending pod"))
	if until := p.memory.Resting[m.Machine.ID]; p.running(until) {
		all = append(all, p.timer(reason.CoolDown, until, "its last removal was called off"))
	}
	if g.unshrinkable != nil {
		all = append(all, *g.unshrinkable)
	}
	return append(all, p.podBlockers(n)...)
}

func (p *planner) podBlockers(n *node) []events.Reason {
	var all []events.Reason
	for _, pod := range p.PodsOn(n.Name) {
		all = append(all, p.judge.Blockers(pod)...)
		p.wakeAt(evict.StuckAt(pod))
		if len(pod.Spec.DeviceClaims) > 0 && p.judge.Moves(pod) {
			all = append(all, reason.Because(reason.Unmodelled, "pod %s has a device claim, and evenkeel cannot tell where else it would run", pod.Name))
		}
	}
	slices.SortFunc(all, func(a, b events.Reason) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Message, b.Message))
	})
	for _, why := range all {
		p.wakeAt(why.Until)
	}
	return all
}

func (p *planner) timer(code string, until events.Time, what string) events.Reason {
	return events.Reason{Code: code, Message: fmt.Sprintf("%s; %s left", what, p.left(until)), Until: until}
}

// coolDowns returns the cool-downs that hold for a group's nodes.
func (p *planner) coolDowns(g *group) []events.Reason {
	var all []events.Reason
	add := func(times state.Times, length time.Duration, what string) {
		last := times[g.ID]
		if !p.Settings.Down.LocalDelays {
			for _, t := range times {
				last = max(last, t)
			}
		}
		if until := last.Add(length); last != 0 && !p.preview && p.running(until) {
			all = append(all, p.timer(reason.CoolDown, until, "cooling down after "+what))
		}
	}
	add(p.memory.Added, p.Settings.Down.AfterAdd, "a scale-up")
	add(p.memory.Deleted, p.Settings.Down.AfterDelete, "a removal")
	add(p.memory.Failed, p.Settings.Down.AfterFailure, "a failed removal")
	add(state.Times{g.ID: p.memory.Outage.Ended}, p.Settings.Down.AfterOutage, "an outage of the API server")
	return all
}

// options returns a group's own options over those of its class.
func (g *group) options() events.GroupOptions {
	o := g.Options
	if g.class != nil {
		o.Threshold, o.GPUThreshold = cmp.Or(o.Threshold, g.class.Options.Threshold), cmp.Or(o.GPUThreshold, g.class.Options.GPUThreshold)
		o.UnneededTime = cmp.Or(o.UnneededTime, g.class.Options.UnneededTime)
	}
	return o
}

// usage is how full a node is, in thousandths, by the resource that decides.
type usage struct {
	resource         string
	share, threshold int
}

func (u usage) String() string {
	return fmt.Sprintf("%d%% of its %s is requested", (u.share+5)/10, u.resource)
}

func (p *planner) usageOf(n *node) usage {
	rules, options := p.Settings.Down, n.group.options()
	resources, threshold := []string{"cpu", "memory"}, option(options.Threshold, rules.Threshold)
	if gpu, count := groups.GPUs(n.member.Allocatable); count > 0 {
		resources, threshold = []string{gpu}, option(options.GPUThreshold, rules.GPUThreshold)
	}
	u := usage{resource: resources[0], threshold: threshold}
	for _, resource := range resources {
		var requested int64
		total := n.member.Allocatable[resource]
		for _, pod := range p.PodsOn(n.Name) {
			switch amount := pod.Spec.Requests[resource]; {
			case pod.Daemon && rules.IgnoreDaemonSets || pod.Mirror && rules.IgnoreMirrorPods:
				total -= amount
			case !p.judge.Stuck(pod) && !p.Expendable(pod.Spec):
				requested += amount
			}
		}
		// Rounding up keeps a node that is just over the threshold.
		if share := int((min(requested, 1<<50)*1000 + total - 1) / max(total, 1)); total > 0 && share > u.share {
			u.resource, u.share = resource, share
		}
	}
	return u
}

// floorBlockers returns the minimums that removing the node would break.
func (p *planner) floorBlockers(n *node) []events.Reason {
	var all []events.Reason
	g := n.group
	size := g.size() - g.upcoming - len(g.ordered)
	switch {
	case size <= g.Min:
		all = append(all, reason.Because(reason.AtMinimum, "its group is at its minimum of %d", g.Min))
	case n.ready() && g.Min > 0 && size-g.unready <= g.Min:
		all = append(all, reason.Because(reason.AtMinimum, "without its %s, its group is at its minimum of %d", plural(g.unready, "unready node"), g.Min))
	case size == 1 && (g.Capacity["cpu"] == 0 || g.Capacity["memory"] == 0):
		all = append(all, reason.Because(reason.AtMinimum, "it is the last node of a group that declares no size, and so could not be sure to grow again"))
	}
	for _, l := range p.limits {
		if amount := l.amount(n.member.Labels, n.member.Capacity); amount > 0 && l.floored && l.spare < amount {
			all = append(all, events.Reason{Code: reason.AtMinimum, Message: l.floor})
		}
	}
	return all
}

// retire counts a node as gone, until a rollback.
func (p *planner) retire(n *node) {
	count := func(sign int) {
		if n.group.leaving += sign; n.member.Phase == groups.Unready {
			n.group.unready -= sign
		}
		for _, l := range p.limits {
			l.spare -= int64(sign) * l.amount(n.member.Labels, n.member.Capacity)
		}
	}
	count(1)
	p.world.OnUndo(func() { count(-1) })
}
