package fit

import (
	"fmt"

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

func (t *topology) spreadRule(c *PodClass, s events.Spread) spreadRule {
	in, namespace, selects := t.scope(c, s), c.Shape.Namespace, selector.Compile(s.Selector)
	k := t.counter(fmt.Sprintf("spread %q %q %s", namespace, s.Selector, in.name), []string{namespace}, &counter{
		topologyKey: in.topologyKey, scope: in, selector: s.Selector, withExpendable: c.Shape.NeverPreempts,
		matches: func(other *events.Shape) bool {
			// The scheduler counts nothing for an empty selector.
			return other.Namespace == namespace && !selects.Empty() && selects.Matches(labels.Set(other.Labels))
		},
	})
	return spreadRule{counter: k, selects: selects, maxSkew: s.MaxSkew, minDomains: s.MinDomains}
}

func (t *topology) scope(c *PodClass, s events.Spread) *scope {
	shape := c.Shape
	var keys []string
	var topologyKeys []*topologyKey
	for _, other := range shape.Spread {
		keys, topologyKeys = append(keys, other.TopologyKey), append(topologyKeys, t.topologyKey(other.TopologyKey))
	}
	name := fmt.Sprintf("%q %q", s.TopologyKey, keys)
	if !s.IgnoreAffinity {
		name += fmt.Sprintf(" on %q %q", shape.NodeSelector, shape.NodeAffinity)
	}
	if s.HonorTaints {
		name += fmt.Sprintf(" tolerating %q", shape.Tolerations)
	}
	if known := t.scopes.named[name]; known != nil {
		return known
	}
	anyLabels := s.IgnoreAffinity || len(shape.NodeSelector)+len(shape.NodeAffinity) == 0
	overHosts := s.TopologyKey == corev1.LabelHostname
	in := &scope{topologyKey: t.topologyKey(s.TopologyKey), name: name, includes: func(n *Node) bool {
		if n.deleted && overHosts {
			return false
		}
		for _, a := range topologyKeys {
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
	for _, n := range t.nodes.all {
		in.add(n, 1)
	}
	if anyLabels {
		t.scopes.keep(in, nil)
	} else {
		t.scopes.keep(in, shape.NodeSelector)
	}
	return in
}
