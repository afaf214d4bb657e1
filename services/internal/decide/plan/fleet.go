package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// group is a node group as this plan sees it.
type group struct {
	*events.NodeGroup
	template *events.Template // nil if unknown
	daemons  []*events.Shape
	zone     string
	// set is the groups like this one, itself included.
	set   []*group
	nodes []*node
	// from is the larger of its target and its open order.
	from int
	// upcoming counts the nodes that are coming but have not registered.
	upcoming int
	// leaving counts what is in from, but is being removed or will never come.
	leaving int
	backoff *state.Backoff // nil unless it is in force
	// stuck is why its machines cannot be trusted to become nodes of this cluster, if that is so.
	stuck *events.Reason
	// unshrinkable is why removing one of its nodes would be in vain, if that is so.
	unshrinkable *events.Reason
	// surging says that a rollout has given it more machines than its target.
	surging bool
	// unready counts the unready nodes that are not leaving.
	unready int
	// ordered is what this plan buys, and trial what it is considering.
	ordered []purchase
	trial   []*node
	terms
}

// node is a node in the plan's world.
type node struct {
	*fit.Node
	member  *groups.Member // nil until it registers
	group   *group         // nil if no group owns it
	removal *state.Removal
	draws   []draw // of a node on trial
	// awaitsDeletion says that some of its pods can move only once it is deleted.
	awaitsDeletion bool
}

func (n *node) ready() bool { return n.member != nil && n.member.Phase == groups.Ready }

// doomed says that evenkeel is removing the node.
func (n *node) doomed() bool { return n.removal != nil && n.removal.Stage != state.Undoing }

// departing says that someone else is, or that its machine is being deleted already.
func (n *node) departing() bool {
	return n.member.Phase == groups.Leaving || n.removal == nil && draining(n)
}

// capacity is the node's own, or its template's while it may not list all its devices yet.
func (n *node) capacity() events.Resources {
	if n.member.Phase == groups.Starting && n.group != nil && n.group.template != nil {
		return n.group.template.Capacity
	}
	return n.member.Capacity
}

// size is how many nodes the group will have once all that is decided has happened.
func (g *group) size() int { return g.from + len(g.ordered) + len(g.trial) - g.leaving }

// seen says whether this cluster has ever shown a node of the group.
func (g *group) seen() bool {
	return len(g.nodes) > 0 || g.template != nil && g.template.Source == groups.FromMemory
}

func (p *planner) provisionTime(g *group) time.Duration {
	return option(g.Options.ProvisionTime, p.Settings.Nodes.ProvisionTime)
}

// meetFleet joins the groups with their templates, sets and nodes.
func (p *planner) meetFleet() {
	p.byID, p.byName = map[string]*group{}, make(map[string]*node, len(p.Nodes))
	for _, id := range slices.Sorted(maps.Keys(p.NodeGroups)) {
		g := &group{NodeGroup: p.NodeGroups[id], from: p.NodeGroups[id].Target, zone: p.NodeGroups[id].Zone}
		g.set = []*group{g}
		p.groups, p.byID[id] = append(p.groups, g), g
	}
	for i, t := range p.Grouping.Templates {
		if g := p.byID[t.NodeGroup]; g != nil {
			g.template, g.zone = &p.Grouping.Templates[i], cmp.Or(groups.Zone(t.Labels), g.zone)
			for _, name := range t.DaemonSets {
				if d := p.DaemonSets[name]; d != nil {
					g.daemons = append(g.daemons, &d.Shape)
				}
			}
		}
	}
	for _, similar := range p.Grouping.SimilarSets {
		set := keep(p.groups, func(g *group) bool { return slices.Contains(similar.NodeGroups, g.ID) })
		for _, g := range set {
			g.set = set
		}
	}
	members := groups.Members(p.Cluster, p.now)
	nodes, hosts := make([]node, len(members)), fit.Hosts(p.Cluster)
	p.nodes = make([]*node, 0, len(members))
	for i, m := range members {
		n := &nodes[i]
		n.member, n.Node = &members[i], &hosts[i]
		if m.Group != nil {
			n.group = p.byID[m.Group.ID]
			n.group.nodes = append(n.group.nodes, n)
		}
		p.nodes, p.byName[m.Name] = append(p.nodes, n), n
	}
}

// addRegistered puts the registered nodes in the world, each as it will soon be.
func (p *planner) addRegistered() {
	for _, n := range p.nodes {
		switch {
		case n.group == nil || n.doomed() || n.member.Phase == groups.Leaving:
		case n.departing():
			n.group.leaving++
		case n.member.Phase == groups.Unready:
			n.group.unready++
		}
		if n.member.Phase == groups.Starting {
			p.wakeAt(n.member.StartedBy)
			p.asStarted(n)
		}
		if n.removal != nil && n.removal.Stage != state.Deleting && !n.removal.Cordoned {
			// It may yet be released, with the room of the pods evicted so far; if not, the plan closes it.
			n.Allocatable = p.roomOfEvicted(n)
			state.Add(n.Allocatable, n.member.Allocatable, 1)
			n.Taints = keep(n.member.Taints, func(t events.Taint) bool { return t.Key != fit.DrainTaint && t.Key != corev1.TaintNodeUnschedulable })
		}
		p.world.Add(n.Node)
	}
}

// asStarted gives a starting node what its template promises and it lacks so far.
func (p *planner) asStarted(n *node) {
	n.Taints = n.member.StartedTaints(p.Cluster, n.Taints)
	g := n.group
	if g == nil || g.template == nil || n.member.Machine.Outdated {
		return
	}
	labels, allocatable := maps.Clone(g.template.Labels), events.Resources{}
	maps.Copy(labels, n.Labels)
	for _, more := range []events.Resources{g.Capacity, g.template.Allocatable, n.Allocatable} {
		maps.Copy(allocatable, more)
	}
	n.Labels, n.Allocatable, n.Overhead, n.Daemons = labels, allocatable, g.template.Overhead, g.daemons
	if n.AttachLimits == nil {
		n.AttachLimits = g.template.AttachLimits
	}
}

// imagine adds a node of a group that has a template.
func (p *planner) imagine(g *group) *node {
	return &node{group: g, Node: p.world.Add(p.newNodeOf(g))}
}

func (p *planner) newNodeOf(g *group) *fit.Node {
	p.serial++
	t := g.template
	return &fit.Node{
		Name: fmt.Sprintf("new node %d", p.serial), Planned: true, Labels: t.Labels, Taints: t.Taints,
		Allocatable: t.Allocatable, AttachLimits: t.AttachLimits, Overhead: t.Overhead, Daemons: g.daemons,
	}
}

// mostlyUnready applies the two limits on unready nodes to some nodes.
func (p *planner) mostlyUnready(nodes []*node) (unready, total int, tooMany bool) {
	for _, n := range nodes {
		if !n.member.Virtual {
			total++
			if n.member.Phase == groups.Unready {
				unready++
			}
		}
	}
	limits := p.Settings.Nodes
	return unready, total, unready > limits.OKUnready && unready*1000 > total*limits.MaxUnready
}
