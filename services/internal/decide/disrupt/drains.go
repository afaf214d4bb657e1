package disrupt

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// drainLead is how long before its machine stops a node is drained, whether or not its replacement is ready.
const drainLead = 5 * time.Minute

// drains begins disruptions, and orders their drains once what must come first has come.
type drains struct{ *search }

// begin notes a disruption whose drains are not ordered yet.
func (s drains) begin(why events.Reason, old ...*candidate) *state.Disruption {
	for _, c := range old {
		s.budgets.Begin(c.Node)
		s.spent.add(c.evictions)
	}
	return s.Inventory.Begin(why, s.Now, nodesOf(old)...)
}

// order has a node of a disruption drained. It is counted as gone already.
func (s drains) order(c *candidate, rounds evictionRounds) {
	d, r, price := c.Disruption, c.Removal, ptr.Deref(groups.NodePrice(s.State, c.Member.Group, c.Member.Labels), 0)
	r.Stage, r.At, r.From, r.Cordoned = state.Ordered, s.Now, c.Group.Target, c.Member.Cordoned
	r.InRounds, r.AwaitsDeletion = len(rounds) > 0, c.AwaitsDeletion
	down := events.ScaleDown{
		Node: c.Name, NodeGroup: c.Group.ID, Machine: r.Machine, Saving: supply.Hourly(price),
		Ahead: rounds.ahead(c.pods), QuietAt: s.budgets.NextQuiet(d.Cause, c.Node),
	}
	for _, pod := range c.pods {
		down.Evictions = append(down.Evictions, pod.Name)
	}
	surges, notes := s.unavailable.take(s.Judge, c.pods)
	down.Surge, down.Reasons = surges, append([]events.Reason{d.Why()}, notes...)
	if d.Cause.Rules().Notice {
		// The cloud, or a health check, may well restore the group's size.
		down.Deadline, r.From = d.Deadline, 0
	} else {
		s.slots--
	}
	s.found.Drains = append(s.found.Drains, Drain{down, d, r, price})
	s.budgets.Drain(c.Node)
	c.gone = true
}

// orderNoticed drains the nodes with a notice: a spot node at once, and another once its replacement is ready or time is short.
func (s drains) orderNoticed(nodes []*inventory.Node) {
	placed := map[string]bool{}
	for _, d := range list.Keep(s.Resumed.Demands, func(d *demand.Demand) bool { return d.Source == demand.Noticed }) {
		for _, classed := range d.Pods[:d.Placed] {
			placed[classed.Pod.Name] = true
		}
	}
	room := s.roomOnReadyNodes()
	for _, n := range nodes {
		c, d := s.newCandidate(n), n.Disruption
		rested, latest := s.found.Underway.Resting[n.Removal.Machine], d.Deadline.Add(-drainLead)
		s.found.Timers.Add(rested, latest)
		stranded := slices.ContainsFunc(c.pods, func(pod *state.Pod) bool { return !placed[pod.Name] })
		switch {
		case s.Inventory.Stale != "" || s.Now < rested:
		case d.Cause == cause.SpotInterruption:
			s.order(c, nil)
		case stranded || n.Member.Pinned != "" || len(s.rules.podBlockers(n)) > 0:
		case !s.rules.waitsUntil(latest) || s.arrived(d) && room.has(s.World, c):
			s.order(c, nil)
		}
	}
}

// orderReplaced drains the nodes whose replacements are ready. The cluster must be as provisioning left it.
func (s drains) orderReplaced() {
	room := s.roomOnReadyNodes()
	for _, d := range s.Inventory.Disruptions {
		var old []*candidate
		for _, n := range list.Keep(s.replacing, func(n *inventory.Node) bool { return n.Disruption == d }) {
			old = append(old, s.newCandidate(n))
		}
		if slices.ContainsFunc(old, s.heldMeanwhile) {
			s.found.Underway.Abandon(d)
			continue
		}
		if len(old) == 0 || !s.arrived(d) || !room.has(s.World, old...) {
			continue
		}
		room.take(s.World, old...)
		rounds := roundsFor(old, s.State.Settings.Drain)
		for _, c := range old {
			if s.slots > 0 && c.Group.Size()-c.Group.Coming >= c.Group.Min && len(s.budgets.DrainBlockers(d.Cause, c.Node)) == 0 {
				s.order(c, rounds)
				s.going, s.replacing = append(s.going, c.Node), list.Keep(s.replacing, func(n *inventory.Node) bool { return n != c.Node })
			}
		}
	}
}

func (s drains) heldMeanwhile(c *candidate) bool {
	return len(s.rules.podBlockers(c.Node)) > 0 || c.Member.Pinned != "" || c.Group.RollingOut || c.Group.Paused != ""
}

// arrived says that all of a disruption's replacements are ready.
func (s drains) arrived(d *state.Disruption) bool {
	return d.ID != "" && !slices.ContainsFunc(s.ScaleUps, func(up state.ScaleUp) bool {
		return slices.Contains(d.Replacements, up.Order) && !s.Inventory.Delivered(up)
	})
}

// room counts places for displaced pods, by the key of their class. Which of a class's pods was given a place is chance.
type room map[string]int

// roomOnReadyNodes leaves out what the drains under way need.
func (s drains) roomOnReadyNodes() room {
	places := room{}
	if !slices.ContainsFunc(s.Inventory.Nodes, (*inventory.Node).Replacing) {
		return places
	}
	for _, n := range list.Keep(s.Inventory.Nodes, func(n *inventory.Node) bool { return n.Ready() && !n.Closed() }) {
		for _, classed := range n.Placed() {
			if from := s.Inventory.Node(classed.Pod.Node); from != nil && from.BeingRemoved() {
				places[classed.Class.Key]++
			}
		}
	}
	for _, n := range s.going {
		places.take(s.World, s.newCandidate(n))
	}
	return places
}

func (r room) take(world *fit.World, old ...*candidate) {
	for _, c := range old {
		for _, pod := range c.pods {
			r[world.Class(pod).Key]--
		}
	}
}

func (r room) has(world *fit.World, old ...*candidate) bool {
	needed := room{}
	needed.take(world, old...)
	for key, missing := range needed {
		if r[key]+missing < 0 {
			return false
		}
	}
	return true
}
