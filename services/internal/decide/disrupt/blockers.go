package disrupt

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/timer"
)

// rules say what keeps a node, without moving any pod. They note when each timer ends.
type rules struct {
	*Input
	timers *timer.Set
}

// clusterBlockers returns the reasons for which no node at all may go.
func (r rules) clusterBlockers() (all []events.Reason) {
	settings := r.State.Settings
	if !settings.Down.Enabled {
		all = append(all, reason.Because(reason.Disabled, "--scale-down-enabled is off"))
	}
	if r.State.Pause.ScaleDown {
		all = append(all, reason.Because(reason.Paused, "scale-down is paused in ConfigMap %s/evenkeel", settings.Namespace))
	}
	if why := r.Inventory.Stale; why != "" {
		all = append(all, reason.Because(reason.StaleState,
			"nothing is removed while evenkeel's view of the cluster is incomplete: %s", why))
	}
	if health := inventory.HealthOf(r.Inventory.Nodes); health.Unhealthy(settings.Nodes) {
		all = append(all, reason.Because(reason.Unhealthy, "too many of the cluster's nodes are unready: %d of %d",
			health.Unready, health.Total))
	}
	return all
}

// nodeBlockers returns what keeps a node of a group, however empty it is.
func (r rules) nodeBlockers(n *inventory.Node, resting state.Times) (all []events.Reason) {
	block := func(applies bool, code, message string) {
		if applies {
			all = append(all, events.Reason{Code: code, Message: message})
		}
	}
	m, g := n.Member, n.Group
	block(g.Paused != "", reason.GroupPaused, "its group is paused: "+g.Paused)
	block(g.RollingOut, reason.RollingOut, "its group is rolling out")
	block(m.Machine.Fixed, reason.Unmanaged, "the provider cannot single this machine out for deletion")
	block(m.Pinned != "", reason.Pinned, "the node is annotated "+m.Pinned)
	block(m.Phase == groups.Starting, reason.Starting, "the node is still starting")
	block(m.Phase == groups.Suspended, reason.Disabled, "the node is suspended")
	block(m.Phase == groups.Unready && !r.State.Settings.Down.UnreadyEnabled,
		reason.Disabled, "the node is unready, and --scale-down-unready-enabled is off")
	if why, _ := n.Notice(r.Now); why == cause.Maintenance && r.State.Settings.Repair.Notices {
		block(true, reason.Maintenance, "the cloud is about to stop it, but an annotation or one of its pods forbids a drain")
	}
	block(n.Removal != nil, reason.NeededAgain, "its removal is being called off")
	if awaited := list.Count(n.Placed(), func(p fit.ClassedPod) bool { return p.Pod.Node == "" && isReal(p) }); awaited > 0 {
		all = append(all, reason.Because(reason.Awaited, "it is needed for %s", reason.Count(awaited, "pending pod")))
	}
	if until := resting[m.Machine.ID]; r.Now < until {
		all = append(all, r.startTimer(reason.CoolDown, until, "its last removal was called off"))
	}
	if g.Unshrinkable != nil {
		all = append(all, *g.Unshrinkable)
	}
	return slices.Concat(all, r.podBlockers(n), r.restartRisks(n), spentForGood(r.Judge, r.State.PodsOn(n.Name)))
}

// restartRisks keeps no faulty node, since its pods are no better off there.
func (r rules) restartRisks(n *inventory.Node) (all []events.Reason) {
	for _, pod := range r.State.PodsOn(n.Name) {
		all = append(all, r.Judge.RestartRisks(pod)...)
	}
	if len(all) == 0 || !n.Ready() || n.Fault(r.State.Settings.Repair) != nil {
		return nil
	}
	slices.SortFunc(all, func(a, b events.Reason) int { return cmp.Compare(a.Message, b.Message) })
	return all
}

func (r rules) podBlockers(n *inventory.Node) (all []events.Reason) {
	for _, pod := range r.State.PodsOn(n.Name) {
		all = append(all, r.Judge.Blockers(pod)...)
		r.timers.Add(evict.StuckAt(pod))
	}
	slices.SortFunc(all, func(a, b events.Reason) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Message, b.Message))
	})
	for _, why := range all {
		r.timers.Add(why.Until)
	}
	return all
}

// startTimer asks for a plan when a wait ends, and says how long that is.
func (r rules) startTimer(code string, until events.Time, what string) events.Reason {
	r.timers.Add(until)
	left := max(until.Sub(r.Now).Round(time.Second), time.Second)
	return events.Reason{Code: code, Message: fmt.Sprintf("%s; %s left", what, left), Until: until}
}

func (r rules) waitsUntil(until events.Time) bool { return !r.SkipWaits && r.Now < until }

// coolDowns returns those that hold for the nodes of each group.
func (r rules) coolDowns(why cause.Cause) map[*inventory.Group][]events.Reason {
	flags, memory := r.State.Settings.Down, r.Inventory.Memory
	all, scope := map[*inventory.Group][]events.Reason{}, why.Rules().CoolDowns
	if scope == cause.OfNone {
		return nil
	}
	add := func(times state.Times, everywhere events.Time, length time.Duration, what string) {
		if scope == cause.OfCluster && !flags.LocalDelays {
			for _, t := range times {
				everywhere = max(everywhere, t)
			}
		}
		for _, g := range r.Inventory.Groups {
			if last := max(times[g.ID], everywhere); last != 0 && r.waitsUntil(last.Add(length)) {
				all[g] = append(all[g], r.startTimer(reason.CoolDown, last.Add(length), "cooling down after "+what))
			}
		}
	}
	add(r.Added, 0, flags.AfterAdd, "a scale-up")
	add(memory.Deleted, 0, flags.AfterDelete, "a removal")
	add(memory.Failed, 0, flags.AfterFailure, "a failed removal")
	add(nil, memory.Outage.Ended, flags.AfterOutage, "an outage of the API server")
	return all
}

func (r rules) whyNoTurn() events.Reason {
	return reason.Because(reason.Parallelism, "it waits its turn: --max-scale-down-parallelism allows %s at once",
		reason.Count(r.State.Settings.Down.Parallelism, "removal"))
}

// unneededTime is how long a ready node must be unneeded.
func (r rules) unneededTime(c *candidate) time.Duration {
	return ptr.Deref(c.offering.ScaleDownOptions().UnneededTime, r.State.Settings.Down.UnneededTime)
}

func (r rules) unneededTimer(c *candidate, since events.Time) []events.Reason {
	length := r.unneededTime(c)
	if !c.Ready() {
		length = ptr.Deref(c.Group.Options.UnreadyTime, r.State.Settings.Down.UnreadyTime)
	}
	if until := since.Add(length); r.waitsUntil(until) {
		return []events.Reason{r.startTimer(reason.TooRecent, until, fmt.Sprintf("it goes once it has been unneeded for %s", length))}
	}
	return nil
}

// minimumBlockers returns the minimums that removing the node would break.
func (r rules) minimumBlockers(n *inventory.Node) (all []events.Reason) {
	g := n.Group
	switch size := g.Size() - g.Coming - g.Ordered; {
	case size <= g.Min:
		all = append(all, reason.Because(reason.AtMinimum, "its group is at its minimum of %d", g.Min))
	case n.Ready() && g.Min > 0 && size-g.Unready <= g.Min:
		all = append(all, reason.Because(reason.AtMinimum,
			"not counting %s, its group is at its minimum of %d", reason.Count(g.Unready, "unready node"), g.Min))
	case size == 1 && (g.Capacity["cpu"] == 0 || g.Capacity["memory"] == 0):
		all = append(all, reason.Because(reason.AtMinimum,
			"its group must keep one node, or evenkeel would not know how large the group's machines are"))
	}
	for _, floor := range r.Supply.Floors {
		if amount := floor.Amount(n); amount > 0 && floor.Spare < amount {
			all = append(all, floor.Why)
		}
	}
	return all
}

// Holds returns the reasons for which a bound pod keeps its node.
func Holds(judge *evict.Judge, pod *state.Pod) []events.Reason {
	moving := list.Keep([]*state.Pod{pod}, judge.Moves)
	return slices.Concat(judge.Blockers(pod), judge.RestartRisks(pod), evictions{}.blockers(evictionsOf(judge, moving)))
}
