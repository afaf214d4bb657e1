package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// mostRehearsed bounds the removals that one plan tries.
const mostRehearsed = 50

// candidate is a node that is looked at for removal.
type candidate struct {
	*node
	usage usage
	// blockers hold whatever the other nodes do; waits depend on them, or on time.
	blockers, waits []events.Reason
	pods            []*state.Pod
	disruptions     disruptions
	gone            bool
}

// shrinking is the search for nodes to remove.
type shrinking struct {
	*planner
	all []*candidate
	// destinations are where pods may move, those least likely to go themselves first.
	destinations []*node
	// filled counts the first destinations, which have little room left and are tried last.
	filled int
	// going are the nodes being drained, or ordered to be by this plan.
	going []*node
	// seated are the pending pods that have found room, but for unseated of them.
	seated   []*demand
	unseated int
	spent    disruptions
	// slots is how many more removals may begin.
	slots int
	saved int64
}

func (p *planner) scaleDown() {
	s := &shrinking{planner: p, spent: disruptions{}, slots: p.Settings.Down.Parallelism}
	s.going, s.seated = p.doomed(), keep(p.demands, func(d *demand) bool { return (!d.displaced || d.deferred) && d.placed > 0 })
	s.unseated = waitingIn(s.seated)
	for _, n := range s.going {
		s.spent.add(p.disruptionsOf(p.movers(n)))
		if n.removal.Stage != state.Waiting {
			s.slots--
		}
	}
	stops := p.downStops()
	s.examine(stops)
	if len(stops) == 0 {
		s.finishSwap()
		unneeded := s.findUnneeded()
		s.untouched.Undo()
		s.removeDue(unneeded)
		s.startSwap()
	} else {
		p.memory.Unneeded = state.Times{}
	}
	s.report()
}

// examine gives every node the blockers that need no simulation.
func (s *shrinking) examine(stops []events.Reason) {
	for _, n := range s.nodes {
		if n.Closed() {
			continue
		}
		c := &candidate{node: n}
		switch {
		case n.member.Virtual:
			c.blockers = []events.Reason{reason.Because(reason.Virtual, "it is a virtual kubelet")}
		case n.group == nil:
			c.blockers = []events.Reason{reason.Because(reason.Unmanaged, "it is in no node group that evenkeel manages")}
		default:
			c.usage, c.blockers = s.usageOf(n), slices.Concat(stops, s.nodeBlockers(n))
			c.pods = s.movers(n)
			c.disruptions = s.disruptionsOf(c.pods)
		}
		s.all = append(s.all, c)
	}
	hosts := keep(s.all, func(c *candidate) bool { return c.ready() && !c.member.Virtual })
	slices.SortStableFunc(hosts, func(a, b *candidate) int {
		return cmp.Or(before(!a.eligible(), !b.eligible()), b.usage.share-a.usage.share)
	})
	for _, c := range hosts {
		s.destinations = append(s.destinations, c.node)
	}
}

func (c *candidate) busy() bool     { return c.usage.share > c.usage.threshold }
func (c *candidate) eligible() bool { return len(c.blockers) == 0 && !c.busy() }

// findUnneeded returns the nodes that could all go together, in the order that they should.
func (s *shrinking) findUnneeded() []*candidate {
	defer s.world.Try().Undo()
	var unneeded []*candidate
	since := state.Times{}
	for _, risky := range []bool{false, true} {
		for c := range s.inTurn(keep(s.all, func(c *candidate) bool { return c.eligible() && slices.Contains(s.Memory.Risky, c.Name) == risky })) {
			if c.Closed() || s.barren(c) {
				continue
			}
			together := []*candidate{c}
			vacated := s.vacate(together)
			if !vacated {
				together = s.withEmptiestOfOtherZones(c, s.all)
				vacated = len(together) > 1 && s.vacate(together)
			}
			if !vacated {
				continue
			}
			for _, c := range together {
				unneeded, c.waits = append(unneeded, c), nil
				since[c.Name] = cmp.Or(s.memory.Unneeded[c.Name], s.now)
			}
		}
	}
	s.memory.Unneeded = since
	return unneeded
}

// barren says that a budget allows none of the node's pods to go. One that our
// own drains have emptied will fill again, and must not reset a timer.
func (s *shrinking) barren(c *candidate) bool {
	return len(s.going) == 0 && len(disruptions{}.blockers(c.disruptions)) > 0
}

// vacate moves the pods of some nodes elsewhere and counts those as gone, or says why the first cannot go.
func (s *shrinking) vacate(together []*candidate) bool {
	mark, explain := s.world.Try(), len(together) == 1
	for _, c := range together {
		if floors := s.floorBlockers(c.node); len(floors) > 0 {
			c.waits = floors
			mark.Undo()
			return false
		}
		s.retire(c.node)
	}
	demands := s.evacuate(nodesOf(together)...)
	for _, c := range keep(together, (*candidate).mayAwaitDeletion) {
		s.world.Delete(c.Node)
	}
	if stuck := s.rehome(demands); stuck != nil {
		if explain {
			together[0].waits = []events.Reason{s.whyStuck(together[0], stuck)}
		}
		mark.Undo()
		return false
	}
	if len(demands) > 0 {
		typical := demands[len(demands)/2].class
		for s.filled < len(s.destinations) && (s.destinations[s.filled].Closed() || !s.world.HasRoom(typical, s.destinations[s.filled].Node)) {
			s.filled++
		}
	}
	return true
}

func nodesOf(candidates []*candidate) []*node {
	nodes := make([]*node, len(candidates))
	for i, c := range candidates {
		nodes[i] = c.node
	}
	return nodes
}

// rehome places pods on the fullest nodes, or failing that on the emptiest, and returns a demand that is left over.
func (s *shrinking) rehome(demands []*demand) *demand {
	mark := s.world.Try()
	for _, d := range demands {
		s.seatOne(d, s.destinations[s.filled:])
		s.seatOne(d, s.destinations[:s.filled])
		if d.waiting() > 0 && len(d.class.Shape.Affinity) == 0 {
			break
		}
	}
	at := slices.IndexFunc(demands, func(d *demand) bool { return d.waiting() > 0 })
	if at < 0 {
		return nil
	}
	if len(s.destinations) <= smallCluster {
		mark.Undo()
		s.seatEvenly(demands, s.destinations)
		at = slices.IndexFunc(demands, func(d *demand) bool { return d.waiting() > 0 })
	}
	if at < 0 {
		return nil
	}
	return demands[at]
}

// whyStuck explains a pod that fits nowhere else, by the node that comes nearest to taking it.
func (s *shrinking) whyStuck(c *candidate, d *demand) events.Reason {
	pod := d.pods[d.placed].Pod
	what := "pod " + pod.Name
	if pod.Node != c.Name {
		what += ", which " + pod.Node + " would send here,"
	}
	nearest := s.world.Nearest(d.class, func(yield func(*fit.Node) bool) {
		for _, n := range s.destinations {
			if !yield(n.Node) {
				return
			}
		}
	})
	if nearest == nil {
		return reason.Because(reason.NoRoom, "no other node has room for %s", what)
	}
	why, _ := s.world.Why(d.class, nearest)
	return reason.Because(reason.NoRoom, "%s fits on no other node; on %s, which comes nearest: %s", what, nearest.Name, why.Message)
}

// removeDue orders the removals whose timers have ended.
func (s *shrinking) removeDue(unneeded []*candidate) {
	coolDowns := map[*group][]events.Reason{}
	for _, g := range s.groups {
		coolDowns[g] = s.coolDowns(g)
	}
	for _, c := range unneeded {
		c.waits = slices.Concat(s.unneededTimer(c), coolDowns[c.group])
	}
	due := keep(unneeded, func(c *candidate) bool { return len(c.waits) == 0 })
	rehearsed := 0
	s.memory.Risky = keep(s.memory.Risky, func(name string) bool { return s.byName[name] != nil })
	for _, c := range unneeded {
		if c.gone {
			continue
		}
		// A preview also shows what later plans will remove, without rehearsing that.
		later := s.slots <= 0 || rehearsed >= mostRehearsed
		if len(c.waits) == 0 && later && !s.preview {
			c.waits = []events.Reason{reason.Because(reason.Parallelism,
				"it waits its turn: --max-scale-down-parallelism allows %s at once", plural(s.Settings.Down.Parallelism, "removal"))}
		}
		if len(c.waits) > 0 || len(s.spent.blockers(c.disruptions)) > 0 {
			s.plan.Unneeded = append(s.plan.Unneeded, c.Name)
			continue
		}
		rehearsed++
		together := []*candidate{c}
		if !later && !s.survives(drill{nodes: []*node{c.node}}) {
			if c.waits = s.tooManyWouldWait(c); len(c.waits) > 0 {
				s.plan.Unneeded = append(s.plan.Unneeded, c.Name)
				continue
			}
			together = s.survivingOnceDeleted(c, due)
		}
		if len(together) == 0 {
			s.noteRisky(c)
		}
		for _, c := range together {
			s.retire(c.node)
			s.going = append(s.going, c.node)
			s.remove(c, c.whyGo(), nil)
		}
	}
	s.plan.Unneeded = keep(s.plan.Unneeded, func(name string) bool { return !slices.Contains(s.going, s.byName[name]) })
	slices.Sort(s.plan.Unneeded)
}

func (s *shrinking) noteRisky(c *candidate) {
	if !slices.Contains(s.memory.Risky, c.Name) {
		s.memory.Risky = append(s.memory.Risky, c.Name)
		s.wakeAt(s.now.Add(time.Second))
	}
	c.waits = []events.Reason{reason.Because(reason.NoRoom,
		"the other nodes would be so full that the scheduler could strand a pod, and a node be bought back")}
}

func (s *shrinking) unneededTimer(c *candidate) []events.Reason {
	length := option(c.group.options().UnneededTime, s.Settings.Down.UnneededTime)
	if !c.ready() {
		length = option(c.group.Options.UnreadyTime, s.Settings.Down.UnreadyTime)
	}
	if until := s.memory.Unneeded[c.Name].Add(length); !s.preview && s.running(until) {
		return []events.Reason{s.timer(reason.TooRecent, until, fmt.Sprintf("it goes once it has been unneeded for %s", length))}
	}
	return nil
}

func (c *candidate) whyGo() events.Reason {
	switch {
	case !c.ready():
		return reason.Because(reason.Unready, "the node is unready, and not needed")
	case len(c.pods) == 0:
		return reason.Because(reason.Empty, "the node runs no pod that needs a home")
	}
	why := reason.Because(reason.Underused, "%s, and other nodes have room for its %s", c.usage, plural(len(c.pods), "pod"))
	if c.awaitsDeletion {
		why.Message += "; those that spread over nodes start once it is deleted"
	}
	return why
}

// remove orders a node drained. It is counted as leaving already.
func (s *shrinking) remove(c *candidate, why events.Reason, inRounds rounds) {
	price := option(c.group.PriceMicros, 0)
	order := events.ScaleDown{
		Order: s.newOrder(), Node: c.Name, NodeGroup: c.group.ID, Machine: c.member.Machine.ID, Saving: hourly(price), Reasons: []events.Reason{why},
		Ahead: inRounds.ahead(c.pods),
	}
	for _, pod := range c.pods {
		order.Evictions = append(order.Evictions, pod.Name)
	}
	s.plan.ScaleDown = append(s.plan.ScaleDown, order)
	s.remember(state.Removal{
		Order: order.Order, Node: c.Name, NodeGroup: c.group.ID, Machine: order.Machine, Stage: state.Ordered, InRounds: len(inRounds) > 0,
		AwaitsDeletion: c.awaitsDeletion,
	})
	s.spent.add(c.disruptions)
	s.saved, s.slots, c.gone = s.saved+price, s.slots-1, true
	if !s.Settings.DryRun {
		delete(s.memory.Unneeded, c.Name)
	}
}

// report lists every blocker of each node that stays.
func (s *shrinking) report() {
	s.plan.RemovedPrice = hourly(s.saved)
	for _, c := range s.all {
		if c.gone {
			continue
		}
		staying := events.Staying{Node: c.Name, Blockers: c.blockers}
		if c.group != nil {
			staying.NodeGroup = c.group.ID
			if c.busy() {
				staying.Blockers = append(staying.Blockers, reason.Because(reason.Busy, "%s, above the threshold of %g%%", c.usage, float64(c.usage.threshold)/10))
			}
			for _, why := range slices.Concat(s.spent.blockers(c.disruptions), c.waits, s.floorBlockers(c.node)) {
				if !slices.Contains(staying.Blockers, why) {
					staying.Blockers = append(staying.Blockers, why)
				}
			}
		}
		s.plan.Staying = append(s.plan.Staying, staying)
	}
	s.plan.StayingCount = len(s.plan.Staying)
}
