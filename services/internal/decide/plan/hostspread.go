package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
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

// mayAwaitDeletion requires that no budget waits for one pod's successor before it lets the next pod go.
func (c *candidate) mayAwaitDeletion() bool {
	return slices.ContainsFunc(c.pods, spreadsOverHosts) && !c.disruptions.exceeds()
}

// podsAwaitDeletion says whether a closed node is planned around as if it were deleted.
func (p *planner) podsAwaitDeletion(n *node) bool {
	if n.awaitsDeletion || n.removal != nil && n.removal.AwaitsDeletion {
		return true
	}
	// Once a machine is being deleted its removal is forgotten. One that takes too long must not keep pods waiting.
	if n.group == nil || n.member.Phase != groups.Leaving {
		return false
	}
	deleted := p.memory.Deleted[n.group.ID]
	return deleted != 0 && p.running(deleted.Add(p.provisionTime(n.group)))
}

// tooManyWouldWait holds a node back while enough pods of one of its workloads are waiting already.
func (s *shrinking) tooManyWouldWait(c *candidate) []events.Reason {
	if s.preview || !c.mayAwaitDeletion() {
		return nil
	}
	waiting, own := map[string]int{}, map[string]int{}
	for _, d := range keep(s.demands, func(d *demand) bool { return !d.displaced && d.class.SpreadsOverHosts() }) {
		for _, g := range d.pods {
			waiting[ownerOf(g.Pod)]++
		}
	}
	for _, n := range s.going {
		for _, pod := range keep(s.movers(n), spreadsOverHosts) {
			waiting[ownerOf(pod)]++
		}
	}
	for _, pod := range keep(c.pods, spreadsOverHosts) {
		owner, replicas := ownerOf(pod), 0
		if controller := s.ControllerOf(pod); controller != nil {
			replicas = controller.Replicas
		}
		if own[owner]++; waiting[owner] > 0 && waiting[owner]+own[owner] > replicas/waitingShare {
			return []events.Reason{reason.Because(reason.Parallelism,
				"it waits its turn: %s spreads over nodes, and is waiting for %s to start", owner, plural(waiting[owner], "pod"))}
		}
	}
	return nil
}

// withEmptiestOfOtherZones returns a node, and the node of each other zone that would keep its pods from moving by having
// as few of their workload. The pods cannot go there if they spread over zones too, so these nodes go together or not at all.
func (s *shrinking) withEmptiestOfOtherZones(c *candidate, among []*candidate) []*candidate {
	together := []*candidate{c}
	at := slices.IndexFunc(c.pods, func(pod *state.Pod) bool { return spreadsOverHosts(pod) && len(pod.Spec.Spread) > 1 })
	if at < 0 || !c.mayAwaitDeletion() {
		return together
	}
	owner := ownerOf(c.pods[at])
	share := func(c *candidate) int {
		return len(keep(c.pods, func(pod *state.Pod) bool { return ownerOf(pod) == owner }))
	}
	spent := disruptions{}
	spent.add(c.disruptions)
	for _, other := range among {
		sameZone := func(one *candidate) bool { return one.group.zone == other.group.zone }
		if other.Closed() || other.gone || !other.eligible() || slices.ContainsFunc(together, sameZone) {
			continue
		}
		if count := share(other); count > 0 && count <= share(c) {
			together = append(together, other)
			spent.add(other.disruptions)
		}
	}
	if spent.exceeds() {
		return together[:1]
	}
	return together
}

// survivingOnceDeleted returns the nodes to remove, alone or together, if their pods are sure of a place once they are deleted.
func (s *shrinking) survivingOnceDeleted(c *candidate, due []*candidate) []*candidate {
	if !c.mayAwaitDeletion() {
		return nil
	}
	options := [][]*candidate{{c}}
	together := s.withEmptiestOfOtherZones(c, due)
	if len(together) > 1 && len(together) <= s.slots && (len(s.going) == 0 || s.preview) {
		options = append(options, together)
	}
	for _, option := range options {
		for _, c := range option {
			c.awaitsDeletion = true
		}
		if s.survives(drill{nodes: nodesOf(option)}) {
			return option
		}
		for _, c := range option {
			c.awaitsDeletion = false
		}
	}
	return nil
}
