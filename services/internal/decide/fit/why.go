package fit

import (
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
)

// Why returns the first rule that keeps a class off a node, the most lasting
// kind of rule first, or false if the class fits.
func (w *World) Why(c *PodClass, n *Node) (events.Reason, bool) {
	if why := c.WhyUnusable(); why.Code != "" {
		return why, true
	}
	if unmet := c.Unmet(n); len(unmet) > 0 || !c.selects(n.Name, n.Labels) {
		return reason.Because(reason.NodeSelector, "the pod needs a node with %s; %s", selector.Describe(unmet), has(n, unmet)), true
	}
	if t, tainted := selector.Untolerated(n.Taints, c.Shape.Tolerations); tainted {
		taint := strings.TrimSuffix(t.Key+"="+t.Value, "=")
		return reason.Because(reason.Taint, "the pod does not tolerate taint %s:%s", taint, t.Effect), true
	}
	if p := c.unreachableVolume(n); p != nil {
		unmet := nearest(p.terms, n)
		return reason.Because(reason.VolumeTopology, "a volume needs a node with %s; %s", selector.Describe(unmet), has(n, unmet)), true
	}
	if u := c.volumes.unbound.unserved(n); u != nil {
		return c.volumes.unbound.why(u, n), true
	}
	if !w.devices.fit(c, n) {
		return w.devices.all().Why(c.claims, w.devices.on(n)), true
	}
	if r, short := w.resources.shortOf(c, n); short {
		return whyShort(w.resources.dims[r.dim], r.amount, max(n.free[r.dim], 0)), true
	}
	if port, taken := portTaken(w.cluster, c, n); taken {
		return reason.Because(reason.HostPort, "host port %d/%s is taken by another pod on the node", port.Port, port.Protocol), true
	}
	return c.whyNotHere(n)
}

func whyShort(name string, needed, free int64) events.Reason {
	code := reason.Resources
	switch {
	case strings.HasPrefix(name, attachPrefix):
		code = reason.VolumeLimit
	case strings.HasPrefix(name, diskPrefix):
		code = reason.VolumeCapacity
	}
	return reason.Because(code, "the pod needs %s %s; the node has room for %s", Amount(name, needed), name, Amount(name, free))
}

func (c *PodClass) whyNotHere(n *Node) (events.Reason, bool) {
	if s := c.brokenSpread(n, host|wide); s != nil {
		domain, ok := n.Domain(s.key)
		if !ok {
			return reason.Because(reason.Spread, "topology spread: the node lacks the label %s", s.key), true
		}
		return reason.Because(reason.Spread, "topology spread: %s=%s would have %d %s, and the emptiest of %s counts as %d; maxSkew is %d",
			s.key, domain, s.counts.of(s.domainOf(n))+s.self, s.about(),
			reason.Count(s.scope.nodes.domains, "domain"), s.floor(s.minDomains), s.maxSkew), true
	}
	if k := c.unmetAffinity(n, host|wide); k != nil {
		return reason.Because(reason.PodAffinity, "the pod must share its %s with %s, and none would be there", k.key, k.about()), true
	}
	if k := c.brokenAntiAffinity(n, host|wide); k != nil {
		domain, _ := n.Domain(k.key)
		return reason.Because(reason.PodAntiAffinity, "anti-affinity: %s=%s has %s", k.key, domain, k.about()), true
	}
	return events.Reason{}, false
}

// Unmet returns the parts of the pod's node selector, and of its nearest
// node affinity term, that the node does not meet.
func (c *PodClass) Unmet(n *Node) []events.Requirement {
	var unmet []events.Requirement
	for _, key := range slices.Sorted(maps.Keys(c.Shape.NodeSelector)) {
		want := c.Shape.NodeSelector[key]
		if got, ok := n.Labels[key]; !ok || got != want {
			unmet = append(unmet, events.Requirement{Key: key, Operator: "In", Values: []string{want}})
		}
	}
	return append(unmet, nearest(c.Shape.NodeAffinity, n)...)
}

// nearest returns what the node lacks of the term that it misses by least.
func nearest(terms []events.NodeTerm, n *Node) []events.Requirement {
	meets := func(t events.NodeTerm) bool { return selector.Nodes(nil, []events.NodeTerm{t})(n.Name, n.Labels) }
	hasLabel := func(r events.Requirement) bool { return meets(events.NodeTerm{Labels: []events.Requirement{r}}) }
	hasField := func(r events.Requirement) bool { return meets(events.NodeTerm{Fields: []events.Requirement{r}}) }
	var best []events.Requirement
	for _, t := range terms {
		if meets(t) {
			return nil
		}
		unmet := slices.Concat(slices.DeleteFunc(slices.Clone(t.Labels), hasLabel), slices.DeleteFunc(slices.Clone(t.Fields), hasField))
		if len(best) == 0 || len(unmet) > 0 && len(unmet) < len(best) {
			best = unmet
		}
	}
	return best
}

func has(n *Node, unmet []events.Requirement) string {
	if len(unmet) == 0 {
		return "an empty term matches no node"
	}
	key := unmet[0].Key
	if value, ok := n.Labels[key]; ok {
		return "this one has " + key + "=" + value
	}
	return "this one has no " + key
}

// Nearest returns the node that comes closest to taking a pod of the class: one that it may use and that has room,
// or else one that it may use, or else the one that misses fewest of its labels. It is nil if all are closed.
func (w *World) Nearest(c *PodClass, among *RoomIndex) *Node {
	var roomiest *Node
	var most int64
	noBetter := func(h *headroom) bool {
		return *h == noHeadroom || roomiest != nil && h.tooSmallFor(c) && h.leftAfter(c) <= most
	}
	for at, end := 0, len(among.nodes); at < end; at = among.next(at+1, end, noBetter) {
		among.Visited(at)
		n := among.nodes[at]
		switch room := n.headroom(); {
		case n.closed || !w.profiles.accepts(c, n):
		case w.HasRoom(c, n):
			return n
		case roomiest == nil || room.leftAfter(c) > most:
			roomiest, most = n, room.leftAfter(c)
		}
	}
	if roomiest != nil {
		return roomiest
	}
	return leastRefused(c, among.nodes)
}

func leastRefused(c *PodClass, nodes []*Node) *Node {
	const mostCompared = 50
	var refused []*Node
	for at := 0; at < len(nodes) && len(refused) < mostCompared; at++ {
		if !nodes[at].closed {
			refused = append(refused, nodes[at])
		}
	}
	if len(refused) == 0 {
		return nil
	}
	misses := func(n *Node) int {
		count := 2 * len(c.Unmet(n))
		if _, tainted := selector.Untolerated(n.Taints, c.Shape.Tolerations); tainted {
			count++
		}
		return count
	}
	return slices.MinFunc(refused, func(a, b *Node) int { return misses(a) - misses(b) })
}
