package disrupt

import (
	"cmp"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// mostSimulated bounds the drains that one plan simulates.
const mostSimulated = 50

// idleSearch finds the nodes whose pods fit on the others.
type idleSearch struct {
	*search
	// hosts are the destinations, and room their index. The first of them are filled: they have little room, and are tried last.
	hosts  placement.Hosts
	room   fit.RoomIndex
	filled int
}

// findUnneeded returns the nodes that could all go together, in the order that they should.
func (s *idleSearch) findUnneeded() (unneeded []*candidate, _ error) {
	defer s.Try().Undo()
	since, spare := state.Times{}, spareRoomsOf(s.State, s.all)
	s.hosts = placement.Indexed(s.destinations, &s.room)
	for _, risky := range []bool{false, true} {
		eligible := list.Keep(s.all, func(c *candidate) bool { return c.eligible() && slices.Contains(s.Memory.Risky, c.Name) == risky })
		order := removalOrder{supply: s.Supply, unneeded: s.Memory.Unneeded, now: s.Now, spare: spare}
		for c := range order.inTurn(eligible) {
			if err := s.checkInterrupted(); err != nil {
				return nil, err
			}
			for _, c := range s.vacateIfPossible(c) {
				unneeded, c.waits = append(unneeded, c), nil
				since[c.Name] = cmp.Or(s.Memory.Unneeded[c.Name], s.Now)
				spare.remove(c)
			}
		}
	}
	s.found.Memory.Unneeded, s.Unneeded = since, since
	return unneeded, nil
}

// vacateIfPossible returns the nodes that it has vacated: none, this one, or this one with those that must go with it.
func (s *idleSearch) vacateIfPossible(c *candidate) []*candidate {
	// A budget that our own drains have emptied will fill again, and must not reset a timer.
	heldByBudget := len(s.going)+len(s.replacing) == 0 && len(evictions{}.blockers(c.evictions)) > 0
	if c.Closed() || heldByBudget {
		return nil
	}
	if s.protectsHeldRoom(c) {
		c.waits = []events.Reason{reason.Because(reason.NoRoom, "without it, the pods of a replaced node could take room that is held")}
		return nil
	}
	if quiet := s.budgets.Quiet(c.idleCause(), c.Node); quiet != nil {
		c.waits = []events.Reason{*quiet}
		return nil
	}
	if until := s.found.Underway.NeededAgain[c.Member.Machine.ID].Until; c.idleCause() == cause.Underused && s.Now < until {
		c.waits = []events.Reason{s.rules.startTimer(reason.CoolDown, until, "its last drains were called off, since pods needed its room")}
		return nil
	}
	together := []*candidate{c}
	vacated := s.vacate(together)
	if !vacated {
		if together = withEmptiestOfOtherZones(c, s.all); len(together) > 1 {
			vacated = s.vacate(together)
		}
	}
	if !vacated {
		return nil
	}
	return together
}

// vacate moves the pods of some nodes elsewhere and counts those as gone, or says why a lone one cannot go.
func (s *idleSearch) vacate(together []*candidate) (vacated bool) {
	defer s.room.Settle()
	trial := s.Try()
	for _, c := range together {
		if minimums := s.rules.minimumBlockers(c.Node); len(minimums) > 0 {
			c.waits = minimums
			trial.Undo()
			return false
		}
		s.CountAsGone(c.Node)
	}
	demands := s.Evacuate(demand.Displaced, nodesOf(together)...)
	for _, c := range list.Keep(together, (*candidate).mayAwaitDeletion) {
		s.World.Delete(c.Node.Node)
	}
	s.move(demands)
	if at := slices.IndexFunc(demands, (*demand.Demand).Unplaced); at >= 0 {
		if len(together) == 1 {
			together[0].waits = []events.Reason{s.whyStuck(together[0], demands[at])}
		}
		trial.Undo()
		return false
	}
	if len(demands) > 0 {
		typical := demands[len(demands)/2].Class
		full := func(n *inventory.Node) bool { return n.Closed() || !s.World.HasRoom(typical, n.Node) }
		for s.filled < len(s.destinations) && full(s.destinations[s.filled]) {
			s.filled++
		}
	}
	return true
}

// move places pods on the fullest nodes, or failing that on the emptiest.
func (s *idleSearch) move(demands []*demand.Demand) {
	trial := s.Try()
	filled, others := s.hosts.Split(s.filled)
	for _, d := range demands {
		placement.FirstFitOne(s.Cluster, d, others)
		placement.FirstFitOne(s.Cluster, d, filled)
		if d.Unplaced() && len(d.Class.Shape.Affinity) == 0 {
			break
		}
	}
	if demand.Waiting(demands) > 0 && len(s.destinations) <= placement.SmallCluster {
		trial.Undo()
		placement.Evenly(s.Cluster, demands, s.destinations)
	}
}

// whyStuck explains a pod that fits nowhere else, by the node that comes nearest to taking it.
func (s *idleSearch) whyStuck(c *candidate, d *demand.Demand) events.Reason {
	pod := d.Pods[d.Placed].Pod
	what := "pod " + pod.Name
	if pod.Node != c.Name {
		what += ", which would move here from " + pod.Node + ","
	}
	nearest := s.World.Nearest(d.Class, &s.room)
	if nearest == nil {
		return reason.Because(reason.NoRoom, "no other node has room for %s", what)
	}
	why, _ := s.World.Why(d.Class, nearest)
	return reason.Because(reason.NoRoom, "%s fits on no other node; on %s, the closest match: %s", what, nearest.Name, why.Message)
}

// removeDue orders the removals whose timers have ended.
func (s *idleSearch) removeDue(unneeded []*candidate) error {
	coolDowns := s.rules.coolDowns(cause.Underused)
	for _, c := range unneeded {
		if !s.givenBack(c) {
			since := s.found.Memory.Unneeded[c.Name]
			c.waits = slices.Concat(s.rules.unneededTimer(c, since), coolDowns[c.Group], s.payback.removalWaits(c, since))
		}
	}
	due, simulated := list.Keep(unneeded, func(c *candidate) bool { return len(c.waits) == 0 }), 0
	s.found.Memory.Risky = list.Keep(s.Memory.Risky, func(name string) bool { return s.Inventory.Node(name) != nil })
	var waiting []*candidate
	for _, c := range unneeded {
		if c.gone {
			continue
		}
		c.waits = append(c.waits, s.budgets.Blockers(c.idleCause(), c.Node)...)
		later := s.slots <= 0 || simulated >= mostSimulated
		if len(c.waits) == 0 && later && !s.SkipWaits {
			c.waits = []events.Reason{s.rules.whyNoTurn()}
		}
		if len(c.waits) > 0 || len(s.spent.blockers(c.evictions)) > 0 {
			waiting = append(waiting, c)
			continue
		}
		if err := s.checkInterrupted(); err != nil {
			return err
		}
		simulated++
		// What later plans will remove is shown without simulating it.
		why := reason.Because(reason.NoRoom,
			"the other nodes would be so full that a pod could be left pending, and need a new node")
		if later || s.survives(drain{nodes: []*inventory.Node{c.Node}, stalled: func(stall events.Reason) { why = stall }}) {
			s.remove(c)
		} else if c.waits = s.tooManyWouldWait(c); len(c.waits) > 0 {
			waiting = append(waiting, c)
		} else {
			s.removeIfSafeOnceDeleted(c, due, why)
		}
	}
	for _, c := range waiting {
		if s.idle[c.Node] = true; !c.gone {
			s.found.Unneeded = append(s.found.Unneeded, c.Name)
		}
	}
	return nil
}

func (s *idleSearch) remove(c *candidate) {
	s.CountAsGone(c.Node)
	s.going, s.idle[c.Node] = append(s.going, c.Node), true
	drains{s.search}.begin(whyIdle(c), c)
	drains{s.search}.order(c, nil)
}

func (s *idleSearch) noteRisky(c *candidate, why events.Reason) {
	if risky := &s.found.Memory.Risky; !slices.Contains(*risky, c.Name) {
		*risky = append(*risky, c.Name)
		s.found.Timers.Add(s.Now.Add(time.Second))
	}
	c.waits = []events.Reason{why}
}

func (c *candidate) idleCause() cause.Cause {
	switch {
	case !c.Ready():
		return cause.Unready
	case len(c.pods) == 0:
		return cause.Empty
	}
	return cause.Underused
}

func whyIdle(c *candidate) events.Reason {
	switch c.idleCause() {
	case cause.Unready:
		return reason.Because(reason.Unready, "the node is unready, and not needed")
	case cause.Empty:
		return reason.Because(reason.Empty, "the node runs no pod that would have to move")
	}
	why := reason.Because(reason.Underused, "%s, and other nodes have room for its %s", c.usage, reason.Count(len(c.pods), "pod"))
	if c.AwaitsDeletion {
		why.Message += "; those with a spread constraint over nodes start only once it is deleted"
	}
	return why
}
