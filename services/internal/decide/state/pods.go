package state

import "evenkeel.dev/evenkeel/pkg/events"

// Pod is a pod with its shape looked up.
type Pod struct {
	events.Pod
	Spec *events.Shape
}

// pods indexes the pods, so that no decision has to visit them all.
type pods struct {
	Pods table[Pod]
	// Loads is by node name. A node may be here before it is in Nodes.
	Loads    loads
	LastSlot int
	// Unbound is by shape, and then by name.
	Unbound map[string]table[Pod]
	// Terminating are the bound pods that have been deleted.
	Terminating table[Pod]
	// Bound is by shape, and ClaimUsers (bound pods) by volume claim.
	Bound, ClaimUsers lists[string, Pod]
}

func newPods(in *intake) pods {
	return pods{
		Pods: make(table[Pod], len(in.pods)), Loads: make(loads, len(in.nodes)), Unbound: map[string]table[Pod]{}, Terminating: table[Pod]{},
		Bound: make(lists[string, Pod], len(in.shapes)), ClaimUsers: make(lists[string, Pod], len(in.claims)),
	}
}

// PodsOn returns the pods bound to a node, in no fixed order. The list lasts until the next change.
func (p *pods) PodsOn(node string) []*Pod {
	if load := p.Loads[node]; load != nil {
		return load.Pods
	}
	return nil
}

func (p *pods) putPod(pod *Pod) {
	p.removePod(pod.Name)
	pod.Shape = pod.Spec.ID // one copy of the string for all its pods
	p.Pods[pod.Name] = pod
	if pod.Node == "" {
		if p.Unbound[pod.Shape] == nil {
			p.Unbound[pod.Shape] = table[Pod]{}
		}
		p.Unbound[pod.Shape][pod.Name] = pod
		return
	}
	load := p.openLoad(pod.Node)
	pod.Node, load.Pods = load.node, append(load.Pods, pod)
	if pod.Daemon {
		load.Daemons = append(load.Daemons, pod)
	}
	if pod.GoneBy != 0 {
		p.Terminating[pod.Name] = pod
	}
	load.Requested.add(pod.Spec.Requests, 1)
	p.Bound.put(pod.Shape, pod)
	for _, claim := range pod.Claims {
		// A pod may mount one claim twice.
		if users := p.ClaimUsers[claim]; len(users) == 0 || users[len(users)-1] != pod {
			p.ClaimUsers.put(claim, pod)
		}
	}
}

func (p *pods) removePod(name string) {
	pod := p.Pods[name]
	if pod == nil {
		return
	}
	delete(p.Pods, name)
	if pod.Node == "" {
		if delete(p.Unbound[pod.Shape], name); len(p.Unbound[pod.Shape]) == 0 {
			delete(p.Unbound, pod.Shape)
		}
		return
	}
	delete(p.Terminating, name)
	load := p.Loads[pod.Node]
	load.Requested.add(pod.Spec.Requests, -1)
	load.Pods, load.Daemons = without(load.Pods, pod), without(load.Daemons, pod)
	p.Loads.closeIfIdle(load)
	p.Bound.remove(pod.Shape, pod)
	for _, claim := range pod.Claims {
		p.ClaimUsers.remove(claim, pod)
	}
}
