package fit

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// classifier makes the classes of pods. It holds those made so far, but for the first of each shape.
type classifier struct {
	topology  *topology
	affinity  affinityTerms
	resources *resources
	profiles  *profiles
	volumes   *volumeBinder
	devices   *deviceClaims

	// examples have each model, and lack all that depends on a pod's labels.
	examples map[modelKey]*PodClass
	byNeeds  map[classKey]*PodClass
	byPod    map[*state.Pod]*PodClass
}

type modelKey struct{ rules, needs string }

type classKey struct {
	shape *events.Shape
	needs string
}

func newClassifier(w *World) classifier {
	return classifier{
		topology: &w.topology, affinity: newAffinityTerms(w.cluster, &w.topology), resources: &w.resources, profiles: &w.profiles,
		volumes: &w.volumes, devices: &w.devices,
		examples: map[modelKey]*PodClass{}, byNeeds: map[classKey]*PodClass{}, byPod: map[*state.Pod]*PodClass{},
	}
}

func (k *classifier) of(p *state.Pod) *PodClass {
	if len(p.Claims)+len(p.Spec.DeviceClaims) == 0 {
		return k.classOf(p.Spec, needs{})
	}
	c := k.byPod[p]
	if c == nil {
		asked := needs{volumes: k.volumes.needs(p), claims: k.devices.of(p)}
		if asked.key = asked.volumes.key; asked.claims != nil {
			asked.key += asked.claims.Key
		}
		c = k.classOf(p.Spec, asked)
		k.byPod[p] = c
	}
	return c
}

func (k *classifier) classOf(shape *events.Shape, asked needs) *PodClass {
	pods := k.topology.podsOf(shape)
	if pods.first == nil {
		pods.first = k.newClass(shape, pods, asked)
	}
	if pods.first.key == asked.key {
		return pods.first
	}
	key := classKey{shape, asked.key}
	if k.byNeeds[key] == nil {
		k.byNeeds[key] = k.newClass(shape, pods, asked)
	}
	return k.byNeeds[key]
}

func (k *classifier) newClass(shape *events.Shape, pods *shapePods, asked needs) *PodClass {
	key := modelKey{shape.Rules, asked.key}
	example := k.examples[key]
	if example == nil {
		example = k.example(shape, asked)
		k.examples[key] = example
	}
	c := &PodClass{
		model: example.model, Shape: shape, pods: pods,
		spread:       slices.Clone(example.spread),
		antiAffinity: slices.Concat(example.antiAffinity, k.affinity.othersAntiAffinityCounters(shape)),
	}
	for i, s := range c.spread {
		if s.selects.Matches(labels.Set(shape.Labels)) {
			c.spread[i].self = 1
		}
	}
	return c
}

func (k *classifier) example(shape *events.Shape, asked needs) *PodClass {
	requests, volumes := events.Resources{}, asked.volumes
	maps.Copy(requests, shape.Requests)
	for _, driver := range volumes.drivers {
		requests[attachPrefix+driver]++
	}
	for class, bytes := range volumes.disks {
		requests[diskPrefix+class] = bytes
	}
	for i, p := range volumes.topologies {
		volumes.topologies[i].accepts = selector.Nodes(nil, p.terms)
	}
	dims := len(k.resources.dims)
	c := &PodClass{Shape: shape, model: &model{
		Key: shape.Rules + asked.key, requests: k.resources.requestsOf(requests), cpu: requests["cpu"], memory: requests["memory"],
		plainRoom:    len(volumes.shared) == 0 && !shape.NeverPreempts && asked.claims == nil,
		selectsNodes: len(shape.NodeSelector)+len(shape.NodeAffinity)+len(volumes.topologies)+len(volumes.unbound) > 0,
		selects:      selector.Nodes(shape.NodeSelector, shape.NodeAffinity), needs: asked, affinity: k.affinity.affinityCounters(shape),
	}}
	for _, claim := range volumes.shared {
		requests[attachPrefix+claim.driver]--
	}
	c.own = k.resources.requestsOf(requests)
	if len(k.resources.dims) > dims {
		k.profiles.outdate()
	}
	c.antiAffinity = k.affinity.antiAffinityCounters(shape)
	for _, s := range shape.Spread {
		c.spread = append(c.spread, k.topology.spreadRule(c, s))
	}
	if k.profiles.lookAt(c) {
		c.verdicts = &verdicts{}
	}
	return c
}
