package plan

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Inquiry is a plan with no list cut, and the reasoning behind it. Ask it one question.
type Inquiry struct {
	Plan *events.Plan
	// State has the grouping that the plan used.
	State *state.State
	p     *planner
}

// Inquire plans as Make would, or with preview as Preview would. The state is not changed.
func Inquire(s *state.State, now events.Time, preview bool, o Options) *Inquiry {
	grouped := *s
	if preview || s.Grouping == nil {
		grouped.Grouping = groups.Compute(s, now)
	}
	p := newPlanner(&grouped, now, o)
	p.preview = preview
	p.run()
	if preview && len(p.memory.Risky) > len(s.Memory.Risky) {
		// The live planner would look again at once, with those nodes last.
		grouped.Memory.Risky = p.memory.Risky
		p = newPlanner(&grouped, now, o)
		p.preview = true
		p.run()
	}
	return &Inquiry{Plan: p.plan, State: &grouped, p: p}
}

// Seat is the node that a plan has in mind for a pending pod.
type Seat struct {
	// Node is empty until it registers.
	Node      string
	NodeGroup string
	Ready     bool
	// Unordered says that this very plan would order the node.
	Unordered bool
	// Since is when it was ordered or registered, and Deadline when it is given up; zero if unknown.
	Since, Deadline events.Time
}

// Pending returns an unbound pod's seat, or else why it has none. With neither, the plan passes the pod over.
// The inquiry must be ScaleUpOnly, because the search for nodes to remove moves pods again.
func (q *Inquiry) Pending(pod *state.Pod) (*Seat, []events.Reason) {
	p := q.p
	p.unplaced = map[string]*events.Unplaced{}
	at := slices.IndexFunc(p.demands, func(d *demand) bool { return hosts(d.pods, pod) })
	if at < 0 {
		if Pending(p.Cluster, pod.Shape) && !p.counts(pod) && p.unplaced[ownerOf(pod)] != nil {
			return nil, p.unplaced[ownerOf(pod)].Reasons
		}
		return nil, nil
	}
	imagined := map[*group]int{}
	for _, n := range p.seating {
		if hosts(n.Placed(), pod) {
			return p.seatOn(n, imagined[n.group]), nil
		}
		if n.member == nil {
			imagined[n.group]++
		}
	}
	return nil, p.whyUnplaced(p.demands[at], p.probe(anyGroup))
}

func hosts(guests []fit.ClassedPod, pod *state.Pod) bool {
	return slices.ContainsFunc(guests, func(g fit.ClassedPod) bool { return g.Pod == pod })
}

// seatOn describes a registered node, or the nth that seatAll has imagined for its group.
func (p *planner) seatOn(n *node, nth int) *Seat {
	seat, g := &Seat{}, n.group
	if g != nil {
		seat.NodeGroup = g.ID
	}
	if n.member != nil {
		seat.Node, seat.Ready, seat.Since, seat.Deadline = n.Name, n.ready(), n.member.Created, n.member.StartedBy
		return seat
	}
	var orders []events.Time
	earlier := p.memory.ScaleUps
	if !p.Settings.DryRun {
		earlier = earlier[:len(earlier)-len(p.plan.ScaleUp)]
	}
	for _, growth := range keep(earlier, func(growth state.ScaleUp) bool { return growth.NodeGroup == g.ID }) {
		for range keep(growth.Nodes, func(bin state.PlannedNode) bool { return p.byName[bin.Node] == nil }) {
			orders = append(orders, growth.At)
		}
	}
	switch {
	case nth < len(orders):
		seat.Since = orders[nth]
	case nth < len(orders)+len(g.ordered):
		seat.Unordered = true
	default:
		seat.Since = p.comingSince(g)
	}
	if seat.Since != 0 {
		seat.Deadline = seat.Since.Add(p.provisionTime(g))
	}
	return seat
}

// comingSince dates the nodes that no remembered order accounts for, by the oldest of their machines.
func (p *planner) comingSince(g *group) (since events.Time) {
	for _, m := range p.Machines {
		if m.NodeGroup == g.ID && m.Node == "" && m.Failure == "" && !m.Deleting && m.Created.Add(p.provisionTime(g)) > p.now {
			since = min(cmp.Or(since, m.Created), m.Created)
		}
	}
	return cmp.Or(since, p.Memory.Gaps[g.ID].Since)
}

// Holds returns the reasons for which a bound pod keeps its node.
func (q *Inquiry) Holds(pod *state.Pod) []events.Reason {
	p := q.p
	moving := keep([]*state.Pod{pod}, p.judge.Moves)
	return append(p.judge.Blockers(pod), disruptions{}.blockers(p.disruptionsOf(moving))...)
}

// NodeView is what a plan knows of a node, besides what it says of it.
type NodeView struct {
	groups.Member
	// Usage and Threshold, in thousandths, are set for the nodes of groups.
	Usage     string
	Threshold int
	// Movers counts the pods that would need a new home.
	Movers        int
	UnneededSince events.Time
	// Removal is an earlier plan's, if one is under way.
	Removal *state.Removal
}

// Node takes the name of a registered node.
func (q *Inquiry) Node(name string) NodeView {
	p := q.p
	n := p.byName[name]
	view := NodeView{Member: *n.member, Movers: len(p.movers(n)), UnneededSince: p.Memory.Unneeded[name], Removal: n.removal}
	if p.memory.Unneeded[name] == 0 {
		view.UnneededSince = 0
	}
	if n.group != nil {
		u := p.usageOf(n)
		view.Usage, view.Threshold = u.String(), u.threshold
	}
	return view
}

// GroupView is what a plan knows of a group, besides what it says of it.
type GroupView struct {
	// Stop is why it can have no further node, if that is so.
	Stop     *events.Reason
	Upcoming int
	// Policy is BALANCED or ANY.
	Policy string
	// OtherTier and OtherPrice are the similar groups that it is not levelled with, by cause.
	OtherTier, OtherPrice []string
}

// Group takes the ID of a group.
func (q *Inquiry) Group(id string) GroupView {
	p := q.p
	g := p.byID[id]
	view := GroupView{Stop: cmp.Or(p.upStop, p.cannotGrow(g)), Upcoming: g.upcoming, Policy: p.peerage(g).policy}
	for _, peer := range g.set {
		switch {
		case p.lessPreferred(g, peer) != 0:
			view.OtherTier = append(view.OtherTier, peer.ID)
		case !p.priceAlike(g, peer):
			view.OtherPrice = append(view.OtherPrice, peer.ID)
		}
	}
	return view
}
