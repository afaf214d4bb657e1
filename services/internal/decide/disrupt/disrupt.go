// Package disrupt is the stage of a plan that answers which nodes go next, and what must come first.
package disrupt

import (
	"cmp"
	"errors"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/budget"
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
	// Held is the room that must stay, and GivenBack says which of each group's nodes need not wait to go.
	Held      placement.Held
	GivenBack map[string]state.Span
	Now       events.Time
	// SkipWaits counts every wait as over: timers, cool-downs, a node's turn, and the start of its replacement.
	SkipWaits bool
	// NoticesOnly leaves out the search, and only drains the nodes that the cloud is about to stop.
	NoticesOnly bool
	// Interrupted, if set, is asked often whether to abandon the search.
	Interrupted func() bool
}

// Found is what a search has found. New disruptions are in the inventory, and their replacements among the cluster's orders.
type Found struct {
	Underway resume.Underway
	// Drains are for the nodes of new and earlier disruptions.
	Drains []Drain
	// Unneeded are the nodes that will go once their timers end, or their replacements are ready.
	Unneeded []string
	Staying  []events.Staying
	Memory   state.DisruptMemory
	Timers   timer.Set
}

// Drain is a node whose drain is to be ordered now.
type Drain struct {
	events.ScaleDown
	Of      *state.Disruption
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
	// buffers have room on it. They let it be replaced, but not removed.
	buffers   []events.Reason
	pods      []*state.Pod
	evictions evictions
	// mustSurge says that a pod's successor must be available before the pod goes.
	mustSurge bool
	// awaited says that it has room that pods of other nodes are to have.
	awaited bool
	// gone says that its drain is ordered.
	gone bool
}

func (c *candidate) busy() bool     { return c.usage.Share > c.usage.Threshold }
func (c *candidate) eligible() bool { return len(c.blockers)+len(c.buffers) == 0 && !c.busy() }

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
	found   Found
	rules   rules
	payback payback
	all     []*candidate
	// destinations are where pods may move, those least likely to go themselves first.
	destinations []*inventory.Node
	// staying are those of them that are not idle, once that is known.
	staying []*inventory.Node
	// going are the nodes being drained, or ordered to be by this plan, and replacing those that wait for new nodes. None has a notice.
	going, replacing []*inventory.Node
	// idle are the nodes that go without a replacement, now or once their waits end.
	idle map[*inventory.Node]bool
	// others are the demands that have found room and are not displaced by us, but for othersUnplaced of their pods.
	others         []*demand.Demand
	othersUnplaced int
	spent          evictions
	unavailable    unavailable
	budgets        *budget.Budgets
	// slots is how many more removals may begin.
	slots int
}

// Search looks for nodes to remove or replace.
func Search(in Input) (Found, error) {
	noticed := list.Keep(in.Inventory.Nodes, func(n *inventory.Node) bool { return n.Replacing() && n.Noticed() })
	if in.NoticesOnly && len(noticed) == 0 {
		return Found{Underway: in.Resumed.Underway, Memory: in.Memory}, nil
	}
	s := newSearch(in)
	drains{s}.orderNoticed(noticed)
	if in.NoticesOnly {
		return s.found, nil
	}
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
	s := &search{Input: in, spent: evictions{}, unavailable: unavailable{}, slots: in.State.Settings.Down.Parallelism}
	s.idle = map[*inventory.Node]bool{}
	s.found = Found{Underway: in.Resumed.Underway, Memory: in.Memory, Timers: timer.Set{Now: in.Now}}
	s.rules = rules{Input: &s.Input, timers: &s.found.Timers}
	s.budgets = budget.Read(in.State, in.Supply, in.Inventory, in.Now)
	s.others = list.Keep(in.Resumed.Demands, func(d *demand.Demand) bool { return d.Source != demand.Displaced && d.Started() })
	s.othersUnplaced = demand.Waiting(s.others)
	for _, n := range list.Keep(in.Inventory.Nodes, (*inventory.Node).BeingRemoved) {
		pods := in.Successors(n)
		s.spent.add(evictionsOf(in.Judge, pods))
		if !n.Replacing() {
			s.unavailable.count(in.Judge, pods)
		}
		switch {
		case n.Noticed():
		case n.Replacing():
			s.replacing = append(s.replacing, n)
		default:
			s.going, s.slots = append(s.going, n), s.slots-1
		}
	}
	return s
}

func (s *search) findRemovals() error {
	s.payback = newPayback(s.rules, s.all)
	drains{s}.orderReplaced()
	idle := &idleSearch{search: s}
	unneeded, err := idle.findUnneeded()
	if err != nil {
		return err
	}
	s.UndoButOrders(s.Resumed.BeforeDrains)
	if err := idle.removeDue(unneeded); err != nil {
		return err
	}
	s.staying = list.Keep(s.destinations, s.stays)
	if err := s.findReplacements(); err != nil {
		return err
	}
	for _, n := range list.Keep(s.Inventory.Nodes, (*inventory.Node).Replacing) {
		s.found.Unneeded = append(s.found.Unneeded, n.Name)
	}
	slices.Sort(s.found.Unneeded)
	s.found.Unneeded = slices.Compact(s.found.Unneeded)
	return nil
}

// findReplacements begins those of each cause in turn, the most pressing first.
func (s *search) findReplacements() error {
	if s.Supply.Stop != nil {
		return nil
	}
	if err := renew(s, s.rules.dueForRepair(s.all)); err != nil {
		return err
	}
	if err := renew(s, renewals{s.rules, s.all, &s.found.Memory}.due()); err != nil {
		return err
	}
	returning := migration{newSaver(s, cause.Migration)}
	if err := returning.find(); err != nil || !s.State.Settings.Replace.Enabled {
		return err
	}
	cheaper := consolidation{replacer: newSaver(s, cause.Replacement)}
	return cheaper.find()
}

func (s *search) stays(n *inventory.Node) bool { return !s.idle[n] }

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
			why := reason.Because(reason.Unmanaged, "it is in no node group that evenkeel manages")
			c = &candidate{Node: n, blockers: []events.Reason{why}}
		default:
			c = s.newCandidate(n)
			c.usage, c.blockers = UsageOf(s.Cluster, n), slices.Concat(stops, s.rules.nodeBlockers(n, s.found.Underway.Resting))
			s.noteHeld(c)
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
	return &candidate{
		Node: n, offering: s.Supply.Of(n.Group), pods: pods, evictions: evictionsOf(s.Judge, pods),
		awaited:   slices.ContainsFunc(n.Placed(), isReal),
		mustSurge: slices.ContainsFunc(pods, func(pod *state.Pod) bool { return s.Judge.Surge(pod).Required }),
	}
}

// reportStaying lists every blocker of each node that stays.
func (s *search) reportStaying() {
	for _, c := range s.all {
		if c.gone {
			continue
		}
		staying := events.Staying{Node: c.Name, Blockers: slices.Concat(c.blockers, c.buffers)}
		if c.Group != nil {
			staying.NodeGroup = c.Group.ID
			if c.busy() {
				why := reason.Because(reason.Busy, "%s, above the threshold of %g%%", c.usage, float64(c.usage.Threshold)/10)
				staying.Blockers = append(staying.Blockers, why)
			}
			for _, why := range s.whatElseKeeps(c) {
				if !slices.Contains(staying.Blockers, why) {
					staying.Blockers = append(staying.Blockers, why)
				}
			}
		}
		s.found.Staying = append(s.found.Staying, staying)
	}
}

func (s *search) whatElseKeeps(c *candidate) []events.Reason {
	if c.Replacing() {
		return c.waits
	}
	return slices.Concat(s.spent.blockers(c.evictions), c.waits, s.rules.minimumBlockers(c.Node))
}
