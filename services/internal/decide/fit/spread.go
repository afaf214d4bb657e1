package fit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
)

type spreadRule struct {
	*counter
	selects             labels.Selector
	maxSkew, minDomains int
	self                int // 1 if the pod counts itself
}

// scope is the nodes that a spread constraint looks at.
type scope struct {
	*axis
	name     string
	includes func(*Node) bool
	nodes    tally
}

func (s *scope) add(n *Node, sign int) {
	if s.includes(n) {
		s.nodes.add(s.domainOf(n), sign)
	}
}

func (w *World) spreadRule(c *PodClass, s events.Spread) spreadRule {
	in, namespace, selects := w.scope(c, s), c.Shape.Namespace, selector.Compile(s.Selector)
	k := w.counter(fmt.Sprintf("spread %q %q %s", namespace, s.Selector, in.name), &counter{
		axis: in.axis, scope: in, selector: s.Selector, matches: func(other *events.Shape) bool {
			// The scheduler counts nothing for an empty selector.
			return other.Namespace == namespace && !selects.Empty() && selects.Matches(labels.Set(other.Labels))
		},
	})
	return spreadRule{counter: k, selects: selects, maxSkew: s.MaxSkew, minDomains: s.MinDomains}
}

func (w *World) scope(c *PodClass, s events.Spread) *scope {
	shape := c.Shape
	var keys []string
	var axes []*axis
	for _, other := range shape.Spread {
		keys, axes = append(keys, other.TopologyKey), append(axes, w.axis(other.TopologyKey))
	}
	name := fmt.Sprintf("%q %q", s.TopologyKey, keys)
	if !s.IgnoreAffinity {
		name += fmt.Sprintf(" on %q %q", shape.NodeSelector, shape.NodeAffinity)
	}
	if s.HonorTaints {
		name += fmt.Sprintf(" tolerating %q", shape.Tolerations)
	}
	if at := slices.IndexFunc(w.scopes, func(in *scope) bool { return in.name == name }); at >= 0 {
		return w.scopes[at]
	}
	anyLabels := s.IgnoreAffinity || len(shape.NodeSelector)+len(shape.NodeAffinity) == 0
	overHosts := s.TopologyKey == corev1.LabelHostname
	in := &scope{axis: w.axis(s.TopologyKey), name: name, includes: func(n *Node) bool {
		if n.deleted && overHosts {
			return false
		}
		for _, a := range axes {
			if a.domainOf(n) == unlabeled {
				return false
			}
		}
		if s.HonorTaints {
			if _, tainted := selector.Untolerated(n.Taints, shape.Tolerations); tainted {
				return false
			}
		}
		return anyLabels || c.selects(n.Name, n.Labels)
	}}
	for _, n := range w.nodes {
		in.add(n, 1)
	}
	w.scopes = append(w.scopes, in)
	return in
}

// SpreadsOverHosts says whether the class has a hard spread over nodes.
func (c *PodClass) SpreadsOverHosts() bool {
	return slices.ContainsFunc(c.spread, func(s spreadRule) bool { return host.covers(s.counter) })
}

// SpreadsWidely says whether it has one over zones, or other domains of several nodes.
func (c *PodClass) SpreadsWidely() bool {
	return slices.ContainsFunc(c.spread, func(s spreadRule) bool { return wide.covers(s.counter) })
}

// FillsHostsEvenly says that the class spreads over nodes, and that every node which counts has one of its pods or can take one.
// How many a new node may then hold depends on the other new nodes, and PerNode is only a guess.
func (w *World) FillsHostsEvenly(c *PodClass) bool {
	return slices.ContainsFunc(c.spread, func(s spreadRule) bool {
		staysEmpty := func(n *Node) bool {
			return s.counts.of(s.domainOf(n)) == 0 && s.scope.includes(n) && (n.closed || !w.HasRoom(c, n) || !w.accepts(c, n))
		}
		return host.covers(s.counter) && s.self == 1 && !slices.ContainsFunc(w.nodes, staysEmpty)
	})
}

// OnHosts counts the pods that the class's spread over nodes looks at.
func (c *PodClass) OnHosts() (count int) {
	for _, s := range c.spread {
		if host.covers(s.counter) {
			count += s.counts.total()
		}
	}
	return count
}
