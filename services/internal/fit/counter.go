package fit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/selector"
)

// topology counts pods by domain, for the rules that a plan has met so far.
type topology struct {
	counters map[string]*counter
	scopes   map[string]*scope
	watching anchored[*counter]
	fed      map[*events.Shape]feeds
	// settled is the pods that are not bound in the state: guests and daemons.
	settled map[*events.Shape]map[*Node]int
	// repelling is every anti-affinity term in the cluster; nil until needed.
	repelling *anchored[*term]
	terms     map[string]*term
}

func newTopology() topology {
	return topology{
		counters: map[string]*counter{}, scopes: map[string]*scope{}, fed: map[*events.Shape]feeds{},
		settled: map[*events.Shape]map[*Node]int{}, terms: map[string]*term{},
	}
}

// counter counts the pods that one rule matches, by the value of its topology key.
type counter struct {
	id      int
	key     string
	about   string // the pods, in words
	matches func(*events.Shape) bool
	scope   *scope         // for spread: the nodes that count
	counts  map[string]int // without zeros
	least   int            // the lowest of counts, or 0 if unknown
}

// scope is the nodes that a spread constraint looks at.
type scope struct {
	key      string
	includes func(*Node) bool
	domains  map[string]int // nodes in each
}

type feeds struct {
	counters []*counter
	asOf     int // len(World.counters)
}

func bump[K comparable](counts map[K]int, key K, by int) {
	if counts[key] += by; counts[key] == 0 {
		delete(counts, key)
	}
}

func (s *scope) add(n *Node, sign int) {
	if domain, ok := n.Domain(s.key); ok && s.includes(n) {
		bump(s.domains, domain, sign)
	}
}

func (k *counter) add(n *Node, by int, terminating bool) {
	domain, ok := n.Domain(k.key)
	if ok && (k.scope == nil || !terminating && k.scope.includes(n)) {
		if by < 0 || k.counts[domain] <= k.least {
			k.least = 0
		}
		bump(k.counts, domain, by)
	}
}

// floor is the count that skew is measured from.
func (k *counter) floor(minDomains int) int {
	if domains := len(k.scope.domains); len(k.counts) < domains || domains < max(minDomains, 1) {
		return 0
	}
	if k.least == 0 {
		for _, count := range k.counts {
			k.least = min(cmp.Or(k.least, count), count)
		}
	}
	return k.least
}

// counter returns the counter of this name, or starts it. Its pods all carry
// one of the anchors, if there are any.
func (w *World) counter(name string, anchors []label, start func() *counter) *counter {
	if k := w.counters[name]; k != nil {
		return k
	}
	k := start()
	k.id, k.counts = len(w.counters), map[string]int{}
	w.counters[name] = k
	w.watching.add(anchors, k)
	for _, shape := range w.shapesWith(anchors) {
		if !k.matches(shape) {
			continue
		}
		for n, count := range w.settled[shape] {
			k.add(n, count, false)
		}
		if w.cluster.Shapes[shape.ID] != shape || w.cluster.Expendable(shape) {
			continue
		}
		for _, p := range w.cluster.Bound[shape.ID] {
			if n := w.byName[p.Node]; n != nil && !n.closed {
				k.add(n, 1, p.GoneBy != 0)
			}
		}
	}
	return k
}

func (w *World) shapesWith(anchors []label) []*events.Shape {
	var shapes []*events.Shape
	for _, d := range w.cluster.DaemonSets {
		shapes = append(shapes, &d.Shape)
	}
	if len(anchors) == 0 {
		return slices.AppendSeq(shapes, maps.Values(w.cluster.Shapes))
	}
	for _, l := range anchors {
		shapes = slices.AppendSeq(shapes, maps.Values(w.cluster.ShapesLabelled(l.key, l.value)))
	}
	return shapes
}

// fedBy returns the counters that count pods of a shape.
func (w *World) fedBy(shape *events.Shape) []*counter {
	f := w.fed[shape]
	if f.asOf != len(w.counters) {
		f = feeds{asOf: len(w.counters)}
		for _, k := range w.watching.near(shape.Labels) {
			if k.matches(shape) {
				f.counters = append(f.counters, k)
			}
		}
		slices.SortFunc(f.counters, func(a, b *counter) int { return a.id - b.id })
		w.fed[shape] = f
	}
	return f.counters
}

func (w *World) count(shape *events.Shape, n *Node, by int, terminating bool) {
	for _, k := range w.fedBy(shape) {
		k.add(n, by, terminating)
	}
}

func (w *World) settle(shape *events.Shape, n *Node, by int) {
	if w.settled[shape] == nil {
		w.settled[shape] = map[*Node]int{}
	}
	bump(w.settled[shape], n, by)
	w.count(shape, n, by, false)
}

func (w *World) spreadCounter(c *Class, s events.Spread) *counter {
	in, scopeName := w.scope(c, s)
	namespace := c.Shape.Namespace
	return w.counter(fmt.Sprintf("spread %q %q %s", namespace, s.Selector, scopeName), anchorsOf(s.Selector), func() *counter {
		matcher := selector.Compile(s.Selector)
		return &counter{key: s.TopologyKey, scope: in, about: describe(s.Selector), matches: func(other *events.Shape) bool {
			// The scheduler counts nothing for an empty selector.
			return other.Namespace == namespace && !matcher.Empty() && matcher.Matches(labels.Set(other.Labels))
		}}
	})
}

func (w *World) scope(c *Class, s events.Spread) (*scope, string) {
	shape := c.Shape
	var keys []string
	for _, other := range shape.Spread {
		keys = append(keys, other.TopologyKey)
	}
	name := fmt.Sprintf("%q %q", s.TopologyKey, keys)
	if !s.IgnoreAffinity {
		name += fmt.Sprintf(" on %q %q", shape.NodeSelector, shape.NodeAffinity)
	}
	if s.HonorTaints {
		name += fmt.Sprintf(" tolerating %q", shape.Tolerations)
	}
	if w.scopes[name] == nil {
		in := &scope{key: s.TopologyKey, domains: map[string]int{}, includes: func(n *Node) bool {
			for _, key := range keys {
				if _, ok := n.Domain(key); !ok {
					return false
				}
			}
			if s.HonorTaints {
				if _, tainted := selector.Untolerated(n.Taints, shape.Tolerations); tainted {
					return false
				}
			}
			return s.IgnoreAffinity || c.selects(n.Name, n.Labels)
		}}
		for _, n := range w.nodes {
			in.add(n, 1)
		}
		w.scopes[name] = in
	}
	return w.scopes[name], name
}

func describe(s *events.Selector) string {
	if s == nil {
		return "no pods"
	}
	return "pods " + cmp.Or(selector.Describe(s.Requirements), "of any label")
}
