package state

import "evenkeel.dev/evenkeel/pkg/events"

// Pod is a pod with its shape looked up.
type Pod struct {
	events.Pod
	Spec *events.Shape
}

// Load is what is bound to one node.
type Load struct {
	Pods      table[Pod]
	Requested events.Resources // without "pods"
}

// pods indexes the pods, so that no decision has to visit them all.
type pods struct {
	Shapes table[events.Shape]
	Pods   table[Pod]
	// Loads is by node name. A node may be here before it is in Nodes.
	Loads map[string]*Load
	// Bound and Unbound are by shape, and ClaimUsers (bound pods) by volume claim.
	Bound, Unbound, ClaimUsers index[Pod]
	// Repellers are the shapes with anti-affinity.
	Repellers table[events.Shape]

	shapesByLabel index[events.Shape]
}

func newPods() pods {
	return pods{
		Shapes: table[events.Shape]{}, Pods: table[Pod]{}, Loads: map[string]*Load{},
		Bound: index[Pod]{}, Unbound: index[Pod]{}, ClaimUsers: index[Pod]{},
		Repellers: table[events.Shape]{}, shapesByLabel: index[events.Shape]{},
	}
}

// PodsOn returns the pods bound to a node, by name.
func (p *pods) PodsOn(node string) map[string]*Pod {
	if load := p.Loads[node]; load != nil {
		return load.Pods
	}
	return nil
}

// ShapesLabelled returns the shapes that carry a label, by ID.
func (p *pods) ShapesLabelled(key, value string) map[string]*events.Shape {
	return p.shapesByLabel[key+"="+value]
}

func (p *pods) putShape(s *events.Shape) {
	if p.Shapes[s.ID] != nil {
		return // an ID is a hash, so this is the same shape
	}
	p.Shapes[s.ID] = s
	for key, value := range s.Labels {
		p.shapesByLabel.put(key+"="+value, s.ID, s)
	}
	if len(s.AntiAffinity) > 0 {
		p.Repellers[s.ID] = s
	}
}

func (p *pods) removeShape(id string) {
	if s := p.Shapes[id]; s != nil {
		for key, value := range s.Labels {
			p.shapesByLabel.remove(key+"="+value, id)
		}
		delete(p.Shapes, id)
		delete(p.Repellers, id)
	}
}

// putPod returns false if the pod's shape is unknown.
func (p *pods) putPod(given events.Pod) bool {
	shape := p.Shapes[given.Shape]
	if shape == nil {
		return false
	}
	p.removePod(given.Name)
	pod := &Pod{Pod: given, Spec: shape}
	pod.Shape = shape.ID // one copy of the string for all its pods
	p.Pods[pod.Name] = pod
	if pod.Node == "" {
		p.Unbound.put(pod.Shape, pod.Name, pod)
		return true
	}
	load := p.Loads[pod.Node]
	if load == nil {
		load = &Load{Pods: table[Pod]{}, Requested: events.Resources{}}
		p.Loads[pod.Node] = load
	}
	load.Pods[pod.Name] = pod
	Add(load.Requested, shape.Requests, 1)
	p.Bound.put(pod.Shape, pod.Name, pod)
	for _, claim := range pod.Claims {
		p.ClaimUsers.put(claim, pod.Name, pod)
	}
	return true
}

func (p *pods) removePod(name string) {
	pod := p.Pods[name]
	if pod == nil {
		return
	}
	delete(p.Pods, name)
	if pod.Node == "" {
		p.Unbound.remove(pod.Shape, name)
		return
	}
	load := p.Loads[pod.Node]
	Add(load.Requested, pod.Spec.Requests, -1)
	if delete(load.Pods, name); len(load.Pods) == 0 {
		delete(p.Loads, pod.Node)
	}
	p.Bound.remove(pod.Shape, name)
	for _, claim := range pod.Claims {
		p.ClaimUsers.remove(claim, name)
	}
}
