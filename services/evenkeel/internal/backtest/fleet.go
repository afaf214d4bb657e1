package backtest

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/history"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/simulate"
)

// fleet is what a recording shows of the groups, and of how the cloud delivered their machines.
type fleet struct {
	// opening has the nodes and the machines at the start, and the groups.
	opening events.Changes
	// declarations are the later changes to groups.
	declarations []timed[events.NodeGroup]
	// lives has every node that there was, those of the start first and by name. nodes has those that there are.
	lives []*nodeLife

	nodes     map[string]*nodeLife
	machines  map[string]*machineLife
	templates map[string]events.Template
	// boots are by group: from a machine's creation until its node registered.
	boots     map[string][]time.Duration
	stockOuts history.StockOuts
}

type nodeLife struct {
	// node is as it was when it first was ready, or else as last seen.
	node    events.Node
	group   string
	attach  map[string]int
	placing bool
	// seen is zero if it was there at the start.
	seen, ready, gone events.Time
}

type machineLife struct {
	group string
	// asked is zero if it was there at the start.
	asked  events.Time
	cameUp bool
}

func newFleet(s *state.State, at events.Time) *fleet {
	f := &fleet{
		nodes: map[string]*nodeLife{}, machines: map[string]*machineLife{},
		templates: map[string]events.Template{}, boots: map[string][]time.Duration{},
	}
	for _, id := range slices.Sorted(maps.Keys(s.NodeGroups)) {
		f.opening.NodeGroups = append(f.opening.NodeGroups, *s.NodeGroups[id])
	}
	for _, id := range slices.Sorted(maps.Keys(s.Machines)) {
		f.opening.Machines = append(f.opening.Machines, *s.Machines[id])
	}
	for _, host := range s.Hosts {
		f.opening.Nodes = append(f.opening.Nodes, *host.Node)
	}
	f.noteTemplates(groups.Compute(s, at))
	f.compare(s, 0)
	return f
}

func (f *fleet) noteTemplates(grouping *events.Grouping) {
	for _, t := range grouping.Templates {
		f.templates[t.NodeGroup] = t
	}
}

func (f *fleet) add(s *state.State, body events.Body, at events.Time) {
	f.stockOuts.Add(body, at)
	switch b := body.(type) {
	case *events.Grouping:
		f.noteTemplates(b)
	case *events.SnapshotChunk:
		f.declare(b.Objects.NodeGroups, at)
	case *events.SnapshotEnd:
		f.compare(s, at)
	case *events.Changes:
		if f.declare(b.NodeGroups, at); state.RegroupAfter(b) != state.NoRegroup {
			f.compare(s, at)
		}
	}
}

// declare leaves out the groups that the recorded run created: the simulated one makes its own.
func (f *fleet) declare(all []events.NodeGroup, at events.Time) {
	for _, g := range all {
		if g.Origin == nil {
			f.declarations = append(f.declarations, timed[events.NodeGroup]{at, g})
		}
	}
}

func (f *fleet) compare(s *state.State, at events.Time) {
	for id, m := range s.Machines {
		if f.machines[id] == nil {
			f.machines[id] = &machineLife{group: m.NodeGroup, asked: at}
		}
	}
	for _, host := range s.Hosts {
		life := f.nodes[host.Name]
		if life == nil {
			life = &nodeLife{seen: at}
			f.nodes[host.Name], f.lives = life, append(f.lives, life)
		}
		f.noteNode(s, host, life, at)
	}
	for name, life := range f.nodes {
		if s.Nodes[name] == nil {
			life.gone = at
			delete(f.nodes, name)
		}
	}
}

func (f *fleet) noteNode(s *state.State, host state.Host, life *nodeLife, at events.Time) {
	if life.ready == 0 {
		life.placing = life.placing || slices.ContainsFunc(host.Taints, func(t events.Taint) bool { return t.Key == groups.PlacingTaint })
		life.node = *host.Node
		life.node.Taints = groups.Lasting(s.Settings.Nodes, host.Taints)
		life.node.Cordoned, life.node.Deleting = host.Cordoned && !history.Draining(host.Node), false
		if host.Ready {
			life.ready = max(at, 1)
		}
	}
	if limits := s.AttachLimits[host.Name]; limits != nil {
		life.attach = limits.Limits
	}
	if g := groups.Of(s.Cluster, host); g != nil {
		machine := f.machines[host.Machine.ID]
		if !machine.cameUp && machine.asked != 0 && life.seen >= machine.asked {
			f.boots[g.ID] = append(f.boots[g.ID], life.seen.Sub(machine.asked))
		}
		life.group, machine.cameUp = g.ID, true
	}
}

// assumedBoot stands in if the recording has no machine that booted.
const assumedBoot = time.Minute

// cloudOf returns how the cloud delivers a group: as it did, or else as it did the others.
func (f *fleet) cloudOf(id string, t events.Template) *simulate.Group {
	g := &simulate.Group{AttachLimits: t.AttachLimits, Node: events.Node{
		Labels: maps.Clone(t.Labels), Taints: t.Taints, Capacity: t.Capacity, Allocatable: t.Allocatable, Tracked: true,
	}}
	delete(g.Node.Labels, corev1.LabelHostname)
	g.Boot = median(f.boots[id], median(slices.Concat(slices.Collect(maps.Values(f.boots))...), assumedBoot))
	var own, all []time.Duration
	// placing is by whether the node was the group's own.
	placing := map[bool]bool{}
	for _, life := range f.lives {
		if life.seen != 0 && life.ready != 0 {
			if all = append(all, life.ready.Sub(life.seen)); life.group == id {
				own = append(own, life.ready.Sub(life.seen))
			}
			placing[life.group == id] = placing[life.group == id] || life.placing
		}
	}
	g.Ready = median(own, median(all, 0))
	if placing[len(own) > 0] {
		g.Node.Taints = append(slices.Clip(g.Node.Taints), events.Taint{Key: groups.PlacingTaint, Effect: "NoSchedule"})
	}
	return g
}

// shortage is a time in which a group gets only so many machines.
type shortage struct {
	from, until events.Time
	stock       int
}

// shortages begin a little before each recorded stock-out, and last until a machine was had again, or for half an hour.
func (f *fleet) shortages(group string) (all []shortage) {
	const lead, longest = 10 * time.Second, 30 * time.Minute
	for _, at := range f.stockOuts.ByGroup[group] {
		one := shortage{from: at.Add(-lead), until: at.Add(longest)}
		for _, m := range f.machines {
			switch {
			case m.group != group || !m.cameUp || m.asked < one.from:
			case m.asked <= at:
				one.stock++
			default:
				one.until = min(one.until, max(m.asked.Add(-lead), at+1))
			}
		}
		if last := len(all) - 1; last >= 0 && one.from <= all[last].until {
			all[last].until = one.until
		} else {
			all = append(all, one)
		}
	}
	return all
}
