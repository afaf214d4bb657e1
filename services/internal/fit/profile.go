package fit

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
)

// refusalsBeforeProfiles is when comparing nodes with each other starts to pay.
const refusalsBeforeProfiles = 20_000

// profiles numbers the nodes that differ in nothing but their names, so that
// pods which fit nowhere do not cost pods × nodes label matches.
type profiles struct {
	ids      map[string]int
	refusals int
}

// accepts is Class.Accepts, asked once for each profile.
func (w *World) accepts(c *Class, n *Node) bool {
	if w.refusals < refusalsBeforeProfiles || c.verdicts == nil && c.namesNodes() {
		accepted := c.Accepts(n)
		if !accepted {
			w.refusals++
		}
		return accepted
	}
	if c.verdicts == nil {
		c.verdicts = map[int]bool{}
	}
	accepted, known := c.verdicts[w.profileOf(n)]
	if !known {
		accepted = c.Accepts(n)
		c.verdicts[n.profile] = accepted
	}
	return accepted
}

func (p *profiles) profileOf(n *Node) int {
	if n.profile == 0 {
		labels := maps.Clone(n.Labels)
		delete(labels, corev1.LabelHostname)
		name := fmt.Sprintf("%q %q", labels, n.Taints)
		if p.ids == nil {
			p.ids = map[string]int{}
		}
		if p.ids[name] == 0 {
			p.ids[name] = len(p.ids) + 1
		}
		n.profile = p.ids[name]
	}
	return n.profile
}

// namesNodes says whether the class, or one of its volumes, looks at a node's name.
func (c *Class) namesNodes() bool {
	_, names := c.Shape.NodeSelector[corev1.LabelHostname]
	return names || slices.ContainsFunc(c.volumes.places, func(p place) bool { return p.terms == nil || slices.ContainsFunc(p.terms, termNamesNodes) }) ||
		slices.ContainsFunc(c.Shape.NodeAffinity, termNamesNodes)
}

func termNamesNodes(t events.NodeTerm) bool {
	return len(t.Fields) > 0 || slices.ContainsFunc(t.Labels, func(r events.Requirement) bool { return r.Key == corev1.LabelHostname })
}
