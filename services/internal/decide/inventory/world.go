package inventory

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// worldNodes puts each registered node into the world, as it will soon be.
type worldNodes struct{ *reading }

func (f worldNodes) add() {
	for _, n := range f.Nodes {
		switch {
		case n.Group == nil || n.BeingRemoved():
		case n.Member.Phase == groups.Leaving:
			f.expectDeletion(n)
		case n.Departing():
			n.Group.Leaving++
		case n.Member.Phase == groups.Unready:
			n.Group.Unready++
		}
		if n.Member.Phase == groups.Starting {
			f.Timers.Add(n.Member.StartedBy)
			f.asStarted(n)
		}
		if n.Removal != nil && n.Removal.Stage != state.Deleting && !n.Removal.Cordoned {
			f.asReleased(n)
		}
		f.World.Add(n.Node)
	}
}

// expectDeletion is for a node whose removal is forgotten, since its machine is being deleted.
// One that takes too long must not keep pods waiting.
func (f worldNodes) expectDeletion(n *Node) {
	deleted := f.Memory.Deleted[n.Group.ID]
	if until := deleted.Add(n.Group.ProvisionTime); deleted != 0 && f.now < until {
		n.AwaitsDeletion = true
		f.Timers.Add(until)
	}
}

// asStarted gives a starting node what its template promises and it lacks so far.
func (f worldNodes) asStarted(n *Node) {
	n.Taints = n.Member.StartedTaints(f.state.Cluster, n.Taints)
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
func (f worldNodes) asReleased(n *Node) {
	n.Allocatable = roomOfEvicted(f.state.Cluster, n)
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
