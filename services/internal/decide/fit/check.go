package fit

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
)

// reach picks topology rules by how far they look.
type reach int

const (
	host reach = 1 << iota // at the node itself
	wide                   // at its zone, or another domain of several nodes
)

func (r reach) covers(k *counter) bool { return r&k.reach != 0 }

// Fits says whether the scheduler would let a pod of this class onto the node.
func (w *World) Fits(c *PodClass, n *Node) bool { return w.fitsWithin(c, n, host|wide) }

// FitsHost is Fits without the rules that look beyond the node.
func (w *World) FitsHost(c *PodClass, n *Node) bool { return w.fitsWithin(c, n, host) }

// FitsDomain applies only the rules that look beyond the node.
func (w *World) FitsDomain(c *PodClass, n *Node) bool { return c.topologyAllows(n, wide) }

func (w *World) fitsWithin(c *PodClass, n *Node, r reach) bool {
	if n.closed || !w.HasRoom(c, n) || !c.topologyAllows(n, r) || !w.accepts(c, n) {
		return false
	}
	if len(c.Shape.HostPorts) == 0 {
		return true
	}
	_, taken := w.portTaken(c, n)
	return !taken
}

// Accepts applies the rules that depend on the node alone: its labels and taints.
func (c *PodClass) Accepts(n *Node) bool {
	if c.volumes.unusable != "" || !c.selects(n.Name, n.Labels) || c.misplaced(n) != nil || c.volumes.unbound.unserved(n) != nil {
		return false
	}
	_, tainted := selector.Untolerated(n.Taints, c.Shape.Tolerations)
	return !tainted
}

func (c *PodClass) topologyAllows(n *Node, r reach) bool {
	return c.repelled(n, r) == nil && c.lonely(n, r) == nil && c.skewed(n, r) == nil
}

func (c *PodClass) misplaced(n *Node) *place {
	for i, p := range c.volumes.places {
		if !p.accepts(n.Name, n.Labels) {
			return &c.volumes.places[i]
		}
	}
	return nil
}

// repelled returns the anti-affinity that the node breaks.
func (c *PodClass) repelled(n *Node, r reach) *counter {
	for _, k := range c.avoids {
		if r.covers(k) && k.counts.of(k.domainOf(n)) > 0 {
			return k
		}
	}
	return nil
}

// lonely returns the affinity that the node does not meet. The first pod of a
// workload that seeks its own kind may go anywhere.
func (c *PodClass) lonely(n *Node, r reach) *counter {
	for _, k := range c.joins {
		if d := k.domainOf(n); d == unlabeled || r.covers(k) && k.counts.of(d) == 0 && !c.first() {
			return k
		}
	}
	return nil
}

func (c *PodClass) first() bool {
	return !slices.ContainsFunc(c.joins, func(k *counter) bool { return k.counts.domains > 0 }) && c.joins[0].matches(c.Shape)
}

// skewed returns the spread constraint that the node breaks.
func (c *PodClass) skewed(n *Node, r reach) *spreadRule {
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
func (w *World) portTaken(c *PodClass, n *Node) (port events.HostPort, taken bool) {
	others := slices.Clone(n.Daemons)
	for _, g := range n.placed {
		others = append(others, g.Class.Shape)
	}
	for _, p := range n.load.Pods {
		if len(p.Spec.HostPorts) > 0 && !w.cluster.Expendable(p.Spec) {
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
