package plan

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/disrupt"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/provision"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// Inquiry is a plan with no list cut, and the reasoning behind it. Ask it one question.
type Inquiry struct {
	Plan *events.Plan
	// State has the grouping that the plan used.
	State *state.State
	p     *stages
}

// Inquire plans as Make would, or with preview as Preview would. The state is not changed.
func Inquire(s *state.State, now events.Time, preview bool, o Options) *Inquiry {
	grouped := *s
	if preview || s.Grouping == nil {
		grouped.Grouping = groups.Compute(s, now)
	}
	r := request{Options: o, state: &grouped, now: now, preview: preview}
	p, _ := decide(r) // nothing interrupts it
	if preview && len(p.found.Memory.Risky) > len(s.Memory.Risky) {
		// The live planner would look again at once, with those nodes last.
		grouped.Memory.Risky = p.found.Memory.Risky
		p, _ = decide(r)
	}
	made, _ := p.conclude()
	return &Inquiry{Plan: made, State: &grouped, p: p}
}

// Place is the node that a plan has in mind for a pending pod.
type Place struct {
	// Node is empty until it registers.
	Node      string
	NodeGroup string
	Ready     bool
	// Unordered says that this very plan would order the node.
	Unordered bool
	// Since is when it was ordered or registered, and Deadline when it is given up; zero if unknown.
	Since, Deadline events.Time
}

// Pending returns an unbound pod's place, or else why it has none. With neither, the plan passes the pod over.
// The inquiry must be ScaleUpOnly, because the search for nodes to remove moves pods again.
func (q *Inquiry) Pending(pod *state.Pod) (*Place, []events.Reason) {
	p := q.p
	isThePod := func(classed fit.ClassedPod) bool { return classed.Pod == pod }
	for _, skipped := range slices.Concat(p.pending.Skipped, p.ahead.Unplaced) {
		if skipped.Pod == pod {
			return nil, []events.Reason{skipped.Why}
		}
	}
	at := slices.IndexFunc(p.pending.Demands, func(d *demand.Demand) bool { return slices.ContainsFunc(d.Pods, isThePod) })
	if at < 0 {
		return nil, nil
	}
	earlier := map[*inventory.Group]int{}
	for _, n := range p.provisioned.Nodes {
		if slices.ContainsFunc(n.Placed(), isThePod) {
			return q.placeOn(n, earlier[n.Group]), nil
		}
		if n.Member == nil {
			earlier[n.Group]++
		}
	}
	return nil, provision.WhyUnplaced(p.cluster, p.pending.Demands[at], p.cluster.Probe(nil), false)
}

// placeOn describes a registered node, or the nth that is coming in its group.
func (q *Inquiry) placeOn(n *inventory.Node, nth int) *Place {
	place, g := &Place{}, n.Group
	if g != nil {
		place.NodeGroup = g.ID
	}
	if n.Member != nil {
		place.Node, place.Ready, place.Since, place.Deadline = n.Name, n.Ready(), n.Member.Created, n.Member.StartedBy
		return place
	}
	var ordered []events.Time
	for _, up := range q.p.cluster.ScaleUps {
		for _, planned := range up.Nodes {
			if up.NodeGroup == g.ID && q.p.inventory.Node(planned.Node) == nil {
				ordered = append(ordered, up.At)
			}
		}
	}
	switch {
	case nth < len(ordered):
		place.Since = ordered[nth]
	case nth < len(ordered)+g.Ordered:
		place.Unordered = true
	default:
		place.Since = q.comingSince(g)
	}
	if place.Since != 0 {
		place.Deadline = place.Since.Add(g.ProvisionTime)
	}
	return place
}

// comingSince dates the nodes that no remembered order accounts for, by the oldest of their machines.
func (q *Inquiry) comingSince(g *inventory.Group) (since events.Time) {
	for _, m := range q.State.Machines {
		if m.NodeGroup == g.ID && m.Node == "" && m.Failure == "" && !m.Deleting && m.Created.Add(g.ProvisionTime) > q.p.now {
			since = min(cmp.Or(since, m.Created), m.Created)
		}
	}
	return cmp.Or(since, q.State.Memory.Gaps[g.ID].Since)
}

// Hosts returns the nodes that are there, coming or bought, with the pending pods on them. The inquiry must be ScaleUpOnly.
func (q *Inquiry) Hosts() []*inventory.Node { return q.p.provisioned.Nodes }

// Holds returns the reasons for which a bound pod keeps its node.
func (q *Inquiry) Holds(pod *state.Pod) []events.Reason { return disrupt.Holds(q.p.cluster.Judge, pod) }

// Surge says whether a bound pod's successor would start first.
func (q *Inquiry) Surge(pod *state.Pod) evict.Surge { return q.p.cluster.Judge.Surge(pod) }

// NodeView is what a plan knows of a node, besides what it says of it.
type NodeView struct {
	groups.Member
	// Price is hourly, and zero if it is unknown.
	Price float64
	// Usage and Threshold, in thousandths, are set for the nodes of groups.
	Usage     string
	Threshold int
	// Movers counts the pods that would need a new home.
	Movers        int
	UnneededSince events.Time
	// Removal is its part in Disruption, if it is in one.
	Removal    *state.Removal
	Disruption *state.Disruption
}

// Node takes the name of a registered node.
func (q *Inquiry) Node(name string) NodeView {
	n := q.p.inventory.Node(name)
	view := NodeView{Member: *n.Member, Movers: len(q.p.cluster.Successors(n)), Removal: n.Removal, Disruption: n.Disruption}
	going := slices.ContainsFunc(q.Plan.ScaleDown, func(down events.ScaleDown) bool { return down.Node == name })
	if q.p.found.Memory.Unneeded[name] != 0 && !going {
		view.UnneededSince = q.State.Memory.Unneeded[name]
	}
	if n.Group != nil {
		usage := disrupt.UsageOf(q.p.cluster, n)
		view.Usage, view.Threshold = usage.String(), usage.Threshold
	}
	view.Price = supply.Hourly(ptr.Deref(groups.NodePrice(q.State.Cluster, n.Member.Group, n.Member.Labels), 0))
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
	offered := q.p.supply
	o := offered.Of(q.p.inventory.Group(id))
	view := GroupView{
		Stop: cmp.Or(offered.Stop, o.Next().WhyClosed()), Upcoming: o.Coming, Policy: offered.BalanceKey(o.Next()).LocationPolicy,
	}
	for _, peer := range o.Alike {
		switch {
		case supply.LessPreferred(o, peer) != 0:
			view.OtherTier = append(view.OtherTier, peer.ID)
		case !offered.PriceAlike(o, peer):
			view.OtherPrice = append(view.OtherPrice, peer.ID)
		}
	}
	return view
}

// StoppedByQuota returns the groups in which a CapacityQuota allows no further node, each with its reason.
func (q *Inquiry) StoppedByQuota(name string) (reasons []events.Reason) {
	for _, o := range q.p.supply.Listed {
		at := slices.IndexFunc(o.Limits, func(d supply.Draw) bool { return d.Quota == name && d.Left < d.Amount })
		if at >= 0 && (o.Creation == nil || o.Ordered > 0) {
			why := o.Limits[at].Why
			why.NodeGroup = o.ID
			reasons = append(reasons, why)
		}
	}
	return reasons
}
