package fit

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// reach picks topology rules by how far they look.
type reach int

const (
	host reach = 1 << iota // at the node itself
	wide                   // at its zone, or another domain of several nodes
)

func (r reach) covers(k *counter) bool { return r&k.reach != 0 }

// Accepts applies the rules that depend on the node alone: its labels and taints.
func (c *PodClass) Accepts(n *Node) bool {
	if c.volumes.unusable != "" || !c.selects(n.Name, n.Labels) || c.unreachableVolume(n) != nil || c.volumes.unbound.unserved(n) != nil {
		return false
	}
	_, tainted := selector.Untolerated(n.Taints, c.Shape.Tolerations)
	return !tainted
}

// FitsDomain applies only the rules that look beyond the node.
func (c *PodClass) FitsDomain(n *Node) bool { return c.topologyAllows(n, wide) }

func (c *PodClass) topologyAllows(n *Node, r reach) bool {
	return c.brokenAntiAffinity(n, r) == nil && c.unmetAffinity(n, r) == nil && c.brokenSpread(n, r) == nil
}

func (c *PodClass) unreachableVolume(n *Node) *volumeTopology {
	for i, p := range c.volumes.topologies {
		if !p.accepts(n.Name, n.Labels) {
			return &c.volumes.topologies[i]
		}
	}
	return nil
}

// brokenAntiAffinity returns the anti-affinity that the node breaks.
func (c *PodClass) brokenAntiAffinity(n *Node, r reach) *counter {
	for _, k := range c.antiAffinity {
		if r.covers(k) && k.counts.of(k.domainOf(n)) > 0 {
			return k
		}
	}
	return nil
}

// unmetAffinity returns the affinity that the node does not meet. The first pod of a
// workload that seeks its own kind may go anywhere.
func (c *PodClass) unmetAffinity(n *Node, r reach) *counter {
	for _, k := range c.affinity {
		if d := k.domainOf(n); d == unlabeled || r.covers(k) && k.counts.of(d) == 0 && !c.firstOfItsKind() {
			return k
		}
	}
	return nil
}

func (c *PodClass) firstOfItsKind() bool {
	return !slices.ContainsFunc(c.affinity, func(k *counter) bool { return k.counts.domains > 0 }) && c.affinity[0].matches(c.Shape)
}

// brokenSpread returns the spread constraint that the node breaks.
func (c *PodClass) brokenSpread(n *Node, r reach) *spreadRule {
	for i := range c.spread {
		s := &c.spread[i]
		d := s.domainOf(n)
		if d == unlabeled {
			return s
		}
		// The floor is never negative, and finding it can be slow.
		if after := s.counts.of(d) + s.self; after > s.maxSkew && r.covers(s.counter) && after-s.floor(s.minDomains) > s.maxSkew {
			return s
		}
	}
	return nil
}

// portTaken returns the first of the class's host ports that is in use on the node.
func portTaken(cluster *state.Cluster, c *PodClass, n *Node) (port events.HostPort, taken bool) {
	others := slices.Clone(n.Daemons)
	for _, g := range n.placed {
		others = append(others, g.Class.Shape)
	}
	for _, p := range n.load.Pods {
		if len(p.Spec.HostPorts) > 0 && (c.Shape.NeverPreempts || !cluster.Expendable(p.Spec)) {
			others = append(others, p.Spec)
		}
	}
	for _, mine := range c.Shape.HostPorts {
		if slices.ContainsFunc(others, func(s *events.Shape) bool { return holds(s, mine) }) {
			return mine, true
		}
	}
	return port, false
}

func holds(s *events.Shape, port events.HostPort) bool {
	return slices.ContainsFunc(s.HostPorts, func(p events.HostPort) bool {
		return p.Port == port.Port && p.Protocol == port.Protocol && (p.IP == port.IP || p.IP == "" || port.IP == "")
	})
}
