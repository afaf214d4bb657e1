// Package disrupt is the stage of a plan that answers which nodes go next, and what must come first.
package disrupt

import (
	"cmp"
	"errors"
	"slices"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/resume"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
	"evenkeel.dev/evenkeel/services/internal/decide/timer"
)

// ErrAbandoned says that a search gave way to something more urgent. The cluster is of no further use.
var ErrAbandoned = errors.New("the search for nodes to remove was abandoned")

// Input is what Search reads.
type Input struct {
	// Cluster has the demands placed, as provisioning left it.
	*placement.Cluster
	Resumed resume.Resumed
	Memory  state.DisruptMemory
	// Added is when each group last grew for pods, in this plan too.
	Added state.Times
	Now   events.Time
	// SkipWaits counts every wait as over: timers, cool-downs, a node's turn, and the start of its replacement.
	SkipWaits bool
	// Interrupted, if set, is asked often whether to abandon the search.
	Interrupted func() bool
}

// Found is what a search has found. The nodes that replacements need are among the cluster's orders.
type Found struct {
	Underway resume.Underway
	Begun    []Begun
	// Drains are for the nodes of new and earlier disruptions.
	Drains []Drain
	// Unneeded are the nodes that will go once their timers end.
	Unneeded []string
	Staying  []events.Staying
	Memory   state.DisruptMemory
	Timers   timer.Set
}

// Begun is a new disruption. It has no ID yet, and no orders.
type Begun struct {
	*state.Disruption
	// Bought are its replacements.
	Bought []placement.Purchase
	// Evictions count against the hourly budget of replacements.
	Evictions int
}

// Drain is a node whose drain is to be ordered now.
type Drain struct {
	events.ScaleDown
	Removal *state.Removal
	// Price is the node's hourly price in millionths.
	Price int64
}

// candidate is a node that is looked at for removal.
type candidate struct {
	*inventory.Node
	offering *supply.Offering
	usage    Usage
	// blockers hold whatever the other nodes do; waits depend on them, or on time.
	blockers, waits []events.Reason
	pods            []*state.Pod
	evictions       evictions
	// removal is set once it is in a disruption, and gone once its drain is ordered.
	removal *state.Removal
	gone    bool
}

func (c *candidate) busy() bool     { return c.usage.Share > c.usage.Threshold }
func (c *candidate) eligible() bool { return len(c.blockers) == 0 && !c.busy() }

func nodesOf(candidates []*candidate) []*inventory.Node {
	nodes := make([]*inventory.Node, len(candidates))
	for i, c := range candidates {
		nodes[i] = c.Node
	}
	return nodes
}

// search is what the search for idle nodes and that for replacements have in common.
type search struct {
	Input
	found Found
	rules rules
	all   []*candidate
	// destinations are where pods may move, those least likely to go themselves first.
	destinations []*inventory.Node
	// going are the nodes being drained, or ordered to be by this plan.
	going []*inventory.Node
	// others are the demands that have found room and are not displaced by us, but for othersUnplaced of their pods.
	others         []*demand.Demand
	othersUnplaced int
	spent          evictions
	// slots is how many more removals may begin.
	slots int
}

// Search looks for nodes to remove or replace.
func Search(in Input) (Found, error) {
	s := newSearch(in)
	stops := s.rules.clusterBlockers()
	if err := s.examine(stops); err != nil {
		return Found{}, err
	}
	if len(stops) > 0 {
		s.found.Memory.Unneeded = state.Times{}
	} else if err := s.findRemovals(); err != nil {
		return Found{}, err
	}
	s.reportStaying()
	return s.found, nil
}

func newSearch(in Input) *search {
	s := &search{Input: in, spent: evictions{}, slots: in.State.Settings.Down.Parallelism}
	s.found = Found{Underway: in.Resumed.Underway, Memory: in.Memory, Timers: timer.Set{Now: in.Now}}
	s.rules = rules{Input: &s.Input, timers: &s.found.Timers}
	s.going = list.Keep(in.Inventory.Nodes, (*inventory.Node).BeingRemoved)
	s.others = list.Keep(in.Resumed.Demands, func(d *demand.Demand) bool { return d.Source != demand.Displaced && d.Started() })
	s.othersUnplaced = demand.Waiting(s.others)
	for _, n := range s.going {
		s.spent.add(evictionsOf(in.Judge, in.Successors(n)))
		if n.Removal.Stage != state.Replacing {
			s.slots--
		}
	}
	return s
}

func (s *search) findRemovals() error {
	for _, d := range s.Inventory.Disruptions {
		replacer{s}.finish(d)
	}
	idle := &idleSearch{search: s}
	unneeded, err := idle.findUnneeded()
	if err != nil {
		return err
	}
	s.UndoButOrders(s.Resumed.BeforeDrains)
	if err := idle.removeDue(unneeded); err != nil {
		return err
	}
	return replacer{s}.find()
}

func (s *search) checkInterrupted() error {
	if s.Interrupted != nil && s.Interrupted() {
		return ErrAbandoned
	}
	return nil
}

// examine gives every node the blockers that need no simulation.
func (s *search) examine(stops []events.Reason) error {
	for _, n := range s.Inventory.Nodes {
		if n.Closed() {
			continue
		}
		if err := s.checkInterrupted(); err != nil {
			return err
		}
		var c *candidate
		switch {
		case n.Member.Virtual:
			c = &candidate{Node: n, blockers: []events.Reason{reason.Because(reason.Virtual, "it is a virtual kubelet")}}
		case n.Group == nil:
			c = &candidate{Node: n, blockers: []events.Reason{reason.Because(reason.Unmanaged, "it is in no node group that evenkeel manages")}}
		default:
			c = s.newCandidate(n)
			c.usage, c.blockers = UsageOf(s.Cluster, n), slices.Concat(stops, s.rules.nodeBlockers(n, s.found.Underway.Resting))
		}
		s.all = append(s.all, c)
	}
	hosts := list.Keep(s.all, func(c *candidate) bool { return c.Ready() && !c.Member.Virtual })
	slices.SortStableFunc(hosts, func(a, b *candidate) int {
		return cmp.Or(list.TrueFirst(!a.eligible(), !b.eligible()), b.usage.Share-a.usage.Share)
	})
	s.destinations = nodesOf(hosts)
	return nil
}

func (s *search) newCandidate(n *inventory.Node) *candidate {
	pods := s.Successors(n)
	return &candidate{Node: n, offering: s.Supply.Of(n.Group), pods: pods, evictions: evictionsOf(s.Judge, pods), removal: n.Removal}
}

// begin notes a disruption whose drains are not ordered yet.
func (s *search) begin(why events.Reason, old ...*candidate) *Begun {
	d := &state.Disruption{Cause: cause.Cause(why.Code), Message: why.Message, At: s.Now}
	for _, c := range old {
		c.removal = &state.Removal{
			Node: c.Name, NodeGroup: c.Group.ID, Machine: c.Member.Machine.ID, Stage: state.Replacing, At: s.Now,
			From: c.Group.Target, Cordoned: c.Member.Cordoned,
		}
		d.Nodes = append(d.Nodes, c.removal)
	}
	s.found.Begun = append(s.found.Begun, Begun{Disruption: d})
	return &s.found.Begun[len(s.found.Begun)-1]
}

// drain orders a node of a disruption drained. It is counted as gone already.
func (s *search) drain(c *candidate, d *state.Disruption, rounds evictionRounds) {
	r, price := c.removal, ptr.Deref(c.Group.PriceMicros, 0)
	r.Stage, r.At, r.From, r.Cordoned = state.Ordered, s.Now, c.Group.Target, c.Member.Cordoned
	r.InRounds, r.AwaitsDeletion = len(rounds) > 0, c.AwaitsDeletion
	down := events.ScaleDown{
		Node: c.Name, NodeGroup: c.Group.ID, Machine: r.Machine, Saving: supply.Hourly(price),
		Ahead: rounds.ahead(c.pods), Reasons: []events.Reason{d.Why()},
	}
	for _, pod := range c.pods {
		down.Evictions = append(down.Evictions, pod.Name)
	}
	s.found.Drains = append(s.found.Drains, Drain{down, r, price})
	s.spent.add(c.evictions)
	s.slots, c.gone = s.slots-1, true
}

// reportStaying lists every blocker of each node that stays.
func (s *search) reportStaying() {
	for _, c := range s.all {
		if c.gone {
			continue
		}
		staying := events.Staying{Node: c.Name, Blockers: c.blockers}
		if c.Group != nil {
			staying.NodeGroup = c.Group.ID
			if c.busy() {
				why := reason.Because(reason.Busy, "%s, above the threshold of %g%%", c.usage, float64(c.usage.Threshold)/10)
				staying.Blockers = append(staying.Blockers, why)
			}
			for _, why := range slices.Concat(s.spent.blockers(c.evictions), c.waits, s.rules.minimumBlockers(c.Node)) {
				if !slices.Contains(staying.Blockers, why) {
					staying.Blockers = append(staying.Blockers, why)
				}
			}
		}
		s.found.Staying = append(s.found.Staying, staying)
	}
}
