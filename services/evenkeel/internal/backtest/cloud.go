package backtest

import (
	"maps"
	"reflect"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/provider/pools"
)

// openCloud publishes the first groups, machines and nodes, and returns the cues for what the cloud and its operators did later.
func (p *player) openCloud() (cues []cue) {
	f := p.script.fleet
	for _, g := range f.opening.NodeGroups {
		p.declare(g)
	}
	p.openMachines()
	p.adoptAutoCreated()
	for _, d := range f.declarations {
		cues = append(cues, cue{d.at, func() { p.declare(d.what) }})
	}
	for _, life := range f.lives {
		if life.group == "" && !pools.AutoCreated(life.node) {
			if life.seen != 0 {
				cues = append(cues, cue{life.seen, func() { p.addNode(life) }})
			}
			if life.gone != 0 {
				cues = append(cues, cue{life.gone, func() { p.Cloud.DeleteNode(life.node.Name) }})
			}
		}
	}
	for _, group := range slices.Sorted(maps.Keys(f.stockOuts.ByGroup)) {
		for _, s := range f.shortages(group) {
			cues = append(cues, cue{s.from, func() { p.setStock(group, &s.stock) }}, cue{s.until, func() { p.setStock(group, nil) }})
		}
	}
	return cues
}

// declare takes a group as the recording has it, but for its size and what follows from that.
func (p *player) declare(g events.NodeGroup) {
	g.Target, g.Failure, g.HeldBack, g.RollingOut, g.Devices = 0, nil, "", false, nil
	if known := p.NodeGroups[g.ID]; known != nil {
		if g.Target = known.Target; reflect.DeepEqual(g, *known) {
			return
		}
	}
	if p.Cloud.Groups[g.ID] == nil {
		p.Cloud.Groups[g.ID] = p.script.fleet.cloudOf(g.ID, p.script.fleet.templates[g.ID])
	}
	p.Publish(&events.Changes{NodeGroups: []events.NodeGroup{g}})
}

// openMachines leaves out the machines that have failed or are being deleted, and lets those without a node boot anew.
func (p *player) openMachines() {
	f := p.script.fleet
	recorded := state.Of(&f.opening, p.Now)
	hasNode := map[string]bool{}
	for i, host := range recorded.Hosts {
		if host.Machine != nil {
			hasNode[host.Machine.ID] = true
		}
		if groups.Of(recorded.Cluster, host) == nil {
			p.addNode(f.lives[i])
		} else if !host.Machine.Deleting {
			p.addMachine(*host.Machine)
			p.addNode(f.lives[i])
		}
	}
	for _, m := range f.opening.Machines {
		if !hasNode[m.ID] && !m.Deleting && m.Failure == "" && p.NodeGroups[m.NodeGroup] != nil {
			p.Cloud.Grow(m.NodeGroup, 1)
		}
	}
}

func (p *player) addMachine(m events.Machine) {
	g := *p.NodeGroups[m.NodeGroup]
	g.Target++
	p.Publish(&events.Changes{NodeGroups: []events.NodeGroup{g}, Machines: []events.Machine{m}})
}

func (p *player) addNode(life *nodeLife) {
	changes := &events.Changes{Nodes: []events.Node{life.node}}
	if life.attach != nil {
		changes.AttachLimits = []events.AttachLimits{{Node: life.node.Name, Limits: life.attach}}
	}
	// The first nodes get their own pods from the recording.
	if p.Publish(changes); life.seen != 0 {
		p.Workloads.StartDaemons(life.node.Name)
	}
}

// adoptAutoCreated gives evenkeel a group for each kind of node that Karpenter or GKE ever made, with the nodes that are there now.
func (p *player) adoptAutoCreated() {
	f := p.script.fleet
	var nodes []events.Node
	for _, life := range f.lives {
		if life.group == "" && pools.AutoCreated(life.node) {
			nodes = append(nodes, life.node)
		}
	}
	adopted := pools.Inventory(nodes, nil)
	// The grouper works out what each group's nodes have in common.
	ever := state.Of(&events.Changes{Nodes: nodes, NodeGroups: adopted.NodeGroups, Machines: adopted.Machines}, p.script.tally.To)
	for _, t := range groups.Compute(ever, p.script.tally.To).Templates {
		g := pools.Declared(*ever.NodeGroups[t.NodeGroup], &t, nil)
		g.Reserved = maps.Clone(t.Capacity)
		state.Add(g.Reserved, t.Allocatable, -1)
		p.Cloud.Groups[g.ID] = f.cloudOf(g.ID, t)
		p.declare(g)
	}
	for _, m := range adopted.Machines {
		if p.Nodes[m.Node] != nil && p.Machines[m.ID] == nil && p.NodeGroups[m.NodeGroup] != nil {
			p.addMachine(m)
		}
	}
}

func (p *player) setStock(id string, stock *int) {
	if g := p.Cloud.Groups[id]; g != nil {
		if g.Stock = nil; stock != nil {
			g.Stock = new(*stock)
		}
	}
}
