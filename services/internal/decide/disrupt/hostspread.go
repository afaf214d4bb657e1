package disrupt

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// A drained node counts for a spread over nodes until it is deleted, and as the emptiest it can keep its own pods
// off all others. Such a node may still go, with a few pods at a time waiting for that.

// waitingShare is the part of a workload that may wait for nodes to be deleted, unless one node has more.
const waitingShare = 10

func spreadsOverHosts(pod *state.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Spread, func(s events.Spread) bool { return s.TopologyKey == corev1.LabelHostname })
}

// mayAwaitDeletion requires that no budget waits for one pod's successor before it lets the next pod go, and that none must start first.
func (c *candidate) mayAwaitDeletion() bool {
	return slices.ContainsFunc(c.pods, spreadsOverHosts) && !c.evictions.tooManyAtOnce() && !c.mustSurge
}

// tooManyWouldWait holds a node back while enough pods of one of its workloads are waiting already.
func (s *idleSearch) tooManyWouldWait(c *candidate) []events.Reason {
	if s.SkipWaits || !c.mayAwaitDeletion() {
		return nil
	}
	waiting, own := map[string]int{}, map[string]int{}
	for _, d := range s.Resumed.Demands {
		if d.IsPending() && d.Class.SpreadsOverHosts() {
			for _, classed := range d.Pods {
				waiting[demand.OwnerOf(classed.Pod)]++
			}
		}
	}
	for _, n := range s.going {
		for _, pod := range list.Keep(s.Successors(n), spreadsOverHosts) {
			waiting[demand.OwnerOf(pod)]++
		}
	}
	for _, pod := range list.Keep(c.pods, spreadsOverHosts) {
		owner, replicas := demand.OwnerOf(pod), 0
		if controller := s.State.ControllerOf(pod); controller != nil {
			replicas = controller.Replicas
		}
		own[owner]++
		if waiting[owner] > 0 && waiting[owner]+own[owner] > replicas/waitingShare {
			return []events.Reason{reason.Because(reason.Parallelism,
				"it waits its turn: %s is spread over nodes, and %s of it must start first", owner, reason.Count(waiting[owner], "pod"))}
		}
	}
	return nil
}

// withEmptiestOfOtherZones returns a node, and the node of each other zone that would keep its pods from moving by having
// as few of their workload. The pods cannot go there if they spread over zones too, so these nodes go together or not at all.
func withEmptiestOfOtherZones(c *candidate, among []*candidate) []*candidate {
	together := []*candidate{c}
	at := slices.IndexFunc(c.pods, func(pod *state.Pod) bool { return spreadsOverHosts(pod) && len(pod.Spec.Spread) > 1 })
	if at < 0 || !c.mayAwaitDeletion() {
		return together
	}
	owner := demand.OwnerOf(c.pods[at])
	share := func(c *candidate) int {
		return list.Count(c.pods, func(pod *state.Pod) bool { return demand.OwnerOf(pod) == owner })
	}
	spent := maps.Clone(c.evictions)
	for _, other := range among {
		sameZone := func(one *candidate) bool { return one.Group.Zone == other.Group.Zone }
		if other.Closed() || other.gone || !other.eligible() || slices.ContainsFunc(together, sameZone) {
			continue
		}
		if count := share(other); count > 0 && count <= share(c) {
			together = append(together, other)
			spent.add(other.evictions)
		}
	}
	if spent.tooManyAtOnce() {
		return together[:1]
	}
	return together
}

// removeIfSafeOnceDeleted removes a node, alone or with others that are due, if their pods are sure of a place once they are deleted.
func (s *idleSearch) removeIfSafeOnceDeleted(c *candidate, due []*candidate, whyRisky events.Reason) {
	var options [][]*candidate
	if c.mayAwaitDeletion() {
		options = append(options, []*candidate{c})
	}
	together := withEmptiestOfOtherZones(c, due)
	affordable := len(s.budgets.Blockers(cause.Underused, nodesOf(together)...)) == 0
	if len(together) > 1 && len(together) <= s.slots && affordable && (len(s.going) == 0 || s.SkipWaits) {
		options = append(options, together)
	}
	for _, option := range options {
		setAwaitsDeletion(option, true)
		if s.survives(drain{nodes: nodesOf(option)}) {
			for _, c := range option {
				s.remove(c)
			}
			return
		}
		setAwaitsDeletion(option, false)
	}
	s.noteRisky(c, whyRisky)
}

func setAwaitsDeletion(all []*candidate, awaits bool) {
	for _, c := range all {
		c.AwaitsDeletion = awaits
	}
}
