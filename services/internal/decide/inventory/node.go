package inventory

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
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

// HealthOf counts some registered nodes.
func HealthOf(nodes []*Node) (health census.Health) {
	for _, n := range nodes {
		health.Add(*n.Member)
	}
	return health
}

func (r *reading) joinNodes() {
	members := groups.Members(r.state.Cluster, r.now)
	r.Members = members
	nodes, hosts := make([]Node, len(members)), fit.Hosts(r.state.Cluster)
	r.Nodes, r.byName = make([]*Node, 0, len(members)), make(map[string]*Node, len(members))
	for i, m := range members {
		n := &nodes[i]
		n.Member, n.Node = &members[i], &hosts[i]
		if m.Group != nil {
			n.Group = r.byID[m.Group.ID]
			n.Group.Nodes = append(n.Group.Nodes, n)
		}
		r.Nodes, r.byName[m.Name] = append(r.Nodes, n), n
	}
}

func (r *reading) addNodesToWorld() {
	for _, n := range r.Nodes {
		switch {
		case n.Group == nil || n.BeingRemoved():
		case n.Member.Phase == groups.Leaving:
			r.expectDeletion(n)
		case n.Departing():
			n.Group.Leaving++
		case n.Member.Phase == groups.Unready:
			n.Group.Unready++
		}
		if n.Member.Phase == groups.Starting {
			r.Timers.Add(n.Member.StartedBy)
			r.asStarted(n)
		}
		if n.Removal != nil && n.Removal.Stage != state.Deleting && !n.Removal.Cordoned {
			r.asReleased(n)
		}
		r.World.Add(n.Node)
	}
}

// expectDeletion is for a node whose removal is forgotten, since its machine is being deleted.
// One that takes too long must not keep pods waiting.
func (r *reading) expectDeletion(n *Node) {
	deleted := r.Memory.Deleted[n.Group.ID]
	if until := deleted.Add(n.Group.ProvisionTime); deleted != 0 && r.now < until {
		n.AwaitsDeletion = true
		r.Timers.Add(until)
	}
}

// asStarted gives a starting node what its template promises and it lacks so far.
func (r *reading) asStarted(n *Node) {
	n.Taints = n.Member.StartedTaints(r.state.Cluster, n.Taints)
	g := n.Group
	if g == nil || g.Template == nil || n.Member.Machine.Outdated {
		return
	}
	labels, allocatable := maps.Clone(g.Template.Labels), events.Resources{}
	maps.Copy(labels, n.Labels)
	for _, more := range []events.Resources{g.Capacity, g.Template.Allocatable, n.Allocatable} {
		maps.Copy(allocatable, more)
	}
	n.Labels, n.Allocatable, n.Overhead, n.Daemons = labels, allocatable, g.Template.Overhead, g.Daemons
	if n.Template = g.Template; n.AttachLimits == nil {
		n.AttachLimits = g.Template.AttachLimits
	}
}

// asReleased opens a node that is being drained, with the room of the pods evicted so far. Unless it is released, the plan closes it.
func (r *reading) asReleased(n *Node) {
	n.Allocatable = roomOfEvicted(r.state.Cluster, n)
	state.Add(n.Allocatable, n.Member.Allocatable, 1)
	n.Taints = list.Keep(n.Member.Taints, func(t events.Taint) bool {
		return t.Key != fit.DrainTaint && t.Key != corev1.TaintNodeUnschedulable
	})
}

func roomOfEvicted(c *state.Cluster, n *Node) events.Resources {
	room := events.Resources{}
	for _, pod := range c.PodsOn(n.Name) {
		if (pod.GoneBy != 0 || pod.Superseded) && !pod.Daemon && !c.Expendable(pod.Spec) {
			state.Add(room, pod.Spec.Requests, 1)
			room["pods"]++
		}
	}
	return room
}
