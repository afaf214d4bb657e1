package inventory

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Node is a node of a plan's world: registered, coming, or only considered.
type Node struct {
	*fit.Node
	Member *groups.Member // nil until it registers
	Group  *Group         // nil if no group owns it
	// Removal is its part in Disruption, if it is in one.
	Removal    *state.Removal
	Disruption *state.Disruption
	// AwaitsDeletion says that some of its pods spread over nodes, and can move only once it is deleted.
	AwaitsDeletion bool
}

// Ready says whether the node has registered and started.
func (n *Node) Ready() bool { return n.Member != nil && n.Member.Phase == groups.Ready }

// Usable says whether a plan may count on a registered node for pods.
func (n *Node) Usable() bool {
	return !n.Closed() && (n.Member.Phase == groups.Ready || n.Member.Phase == groups.Starting && n.Group != nil)
}

// BeingRemoved says that evenkeel is removing the node.
func (n *Node) BeingRemoved() bool { return n.Removal != nil && n.Removal.Stage != state.Undoing }

// Replacing says that its drain is yet to be ordered.
func (n *Node) Replacing() bool { return n.Removal != nil && n.Removal.Stage == state.Replacing }

// Noticed says that it is being removed because the cloud is about to stop it.
func (n *Node) Noticed() bool { return n.BeingRemoved() && n.Disruption.Cause.Rules().Notice }

// Departing says that someone else is, or that its machine is being deleted already.
func (n *Node) Departing() bool {
	return n.Member.Phase == groups.Leaving || n.Removal == nil && n.HasTaint(fit.DrainTaint)
}

// HasTaint looks at a registered node as it is now.
func (n *Node) HasTaint(key string) bool {
	return slices.ContainsFunc(n.Member.Taints, func(t events.Taint) bool { return t.Key == key })
}

// Capacity is the node's own, or its template's while it may not list all its devices yet.
func (n *Node) Capacity() events.Resources {
	if n.Member.Phase == groups.Starting && n.Group != nil && n.Group.Template != nil {
		return n.Group.Template.Capacity
	}
	return n.Member.Capacity
}

func (r *reading) joinNodes() {
	members := groups.Members(r.state.Cluster, r.now)
	r.Members = members
	nodes, hosts := make([]Node, len(members)), fit.Hosts(r.state.Cluster)
	r.Nodes = make([]*Node, len(members))
	var g *Group // nodes of a group tend to come together
	for i, m := range members {
		n := &nodes[i]
		n.Member, n.Node = &members[i], &hosts[i]
		if m.Group != nil {
			if g == nil || g.NodeGroup != m.Group {
				g = r.byID[m.Group.ID]
				g.Nodes = slices.Grow(g.Nodes, max(r.state.Live[g.ID]-len(g.Nodes), 0))
			}
			n.Group, g.Nodes = g, append(g.Nodes, n)
		}
		r.Nodes[i] = n
	}
}
