package fit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/selector"
	"evenkeel.dev/evenkeel/services/internal/state"
)

// Class is the pods of one shape whose volumes ask the same of a node.
type Class struct {
	Shape *events.Shape
	// Key is the same from plan to plan, and for classes that differ only in labels.
	Key string

	requests []request
	selects  selector.NodeMatcher
	volumes  volumeNeeds
	spread   []spreadRule
	// verdicts are those of Accepts, by node profile.
	verdicts map[int]bool
	// joins counts the pods that match all the affinity terms, once for each term's key.
	joins []*counter
	// avoids counts the pods that its anti-affinity matches, then those whose anti-affinity matches it.
	avoids []*counter
}

type classKey struct{ shape, volumes string }

type spreadRule struct {
	*counter
	maxSkew, minDomains int
	self                int // 1 if the pod counts itself
}

// Class returns the class of a pod.
func (w *World) Class(p *state.Pod) *Class {
	volumes := w.volumeNeeds(p)
	key := classKey{p.Shape, volumes.key}
	if c := w.classes[key]; c != nil {
		return c
	}
	shape := p.Spec
	requests := shape.Requests
	if len(volumes.drivers) > 0 {
		requests = events.Resources{}
		maps.Copy(requests, shape.Requests)
		for _, driver := range volumes.drivers {
			requests[attachPrefix+driver]++
		}
	}
	c := &Class{
		Shape: shape, Key: shape.Rules + volumes.key, requests: w.requestsOf(requests),
		selects: selector.Nodes(shape.NodeSelector, shape.NodeAffinity), volumes: volumes,
		joins: w.affinityCounters(shape), avoids: w.antiAffinityCounters(shape),
	}
	for _, s := range shape.Spread {
		rule := spreadRule{counter: w.spreadCounter(c, s), maxSkew: s.MaxSkew, minDomains: s.MinDomains}
		if selector.Matches(s.Selector, shape.Labels) {
			rule.self = 1
		}
		c.spread = append(c.spread, rule)
	}
	w.classes[key] = c
	return c
}

// Signature is equal for classes that no rule of a class made so far tells apart.
func (w *World) Signature(c *Class) string {
	var b strings.Builder
	b.WriteString(c.Key)
	for _, list := range [][]*counter{w.fedBy(c.Shape), c.avoids} {
		b.WriteByte('|')
		for _, k := range list {
			fmt.Fprint(&b, k.id, ",")
		}
	}
	return b.String()
}

// Unusable says why no node at all can run the class's pods, if that is so.
func (c *Class) Unusable() string { return c.volumes.unusable }

// Picky says whether its pods, or their volumes, select nodes.
func (c *Class) Picky() bool {
	return len(c.Shape.NodeSelector)+len(c.Shape.NodeAffinity)+len(c.volumes.places) > 0
}

// Solitary says that where its pods fit does not depend on where other pods are,
// except through the room that they take. A node that refuses one refuses all later ones.
func (c *Class) Solitary() bool { return len(c.spread) == 0 && len(c.joins) == 0 }

// wideCounters are those of the class's own rules that look beyond one node.
func (c *Class) wideCounters() []*counter {
	counters := slices.Concat(c.joins, c.avoids)
	for _, s := range c.spread {
		counters = append(counters, s.counter)
	}
	return slices.DeleteFunc(counters, func(k *counter) bool { return !wide.covers(k) })
}

// WideKeys returns the topology keys of the class's rules, other than the hostname.
func (c *Class) WideKeys() []string {
	var keys []string
	for _, k := range c.wideCounters() {
		keys = append(keys, k.key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Entangled says, for each class, whether the zones that it may use depend on
// where pods of these classes go, its own included.
func (w *World) Entangled(classes []*Class) []bool {
	fed := map[*counter]bool{}
	for _, c := range classes {
		for _, k := range w.fedBy(c.Shape) {
			fed[k] = true
		}
	}
	entangled := make([]bool, len(classes))
	for i, c := range classes {
		entangled[i] = slices.ContainsFunc(c.wideCounters(), func(k *counter) bool { return fed[k] })
	}
	return entangled
}

// PerNode is the most pods of a class that its own rules allow on one new node, or 0 for any number.
func (w *World) PerNode(c *Class) int {
	if w.Conflict(c, c) {
		return 1
	}
	most := 0
	for _, s := range c.spread {
		if host.covers(s.counter) && s.self == 1 && (len(s.scope.domains) > 0 || s.minDomains > 1) {
			if allowed := s.floor(s.minDomains) + s.maxSkew; most == 0 || allowed < most {
				most = allowed
			}
		}
	}
	return most
}

// Conflict says whether pods of two classes can never share a node, wherever it is.
func (w *World) Conflict(a, b *Class) bool {
	return slices.ContainsFunc(a.Shape.HostPorts, func(p events.HostPort) bool { return holds(b.Shape, p) }) ||
		slices.ContainsFunc(a.avoids, func(k *counter) bool { return host.covers(k) && k.matches(b.Shape) })
}

// Follows says whether a needs to share its node with a pod such as b.
func (w *World) Follows(a, b *Class) bool {
	return slices.ContainsFunc(a.joins, func(k *counter) bool { return host.covers(k) && k.matches(b.Shape) })
}

// Preference adds up the weights of the preferred node affinity that a node meets.
func (c *Class) Preference(n *Node) int {
	score := 0
	for _, p := range c.Shape.Preferences {
		if selector.Nodes(nil, []events.NodeTerm{p.Term})(n.Name, n.Labels) {
			score += p.Weight
		}
	}
	return score
}
