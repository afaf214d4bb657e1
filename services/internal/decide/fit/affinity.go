package fit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// term is a pod affinity or anti-affinity term, compiled once for all who have it.
type term struct {
	events.PodTerm
	name    string
	anchors []state.Label
	matches func(*events.Shape) bool
	holders map[*events.Shape]bool // the shapes that have it as anti-affinity
}

// terms holds those that a plan has met so far.
type terms struct {
	compiled map[string]*term
	// avoided is the anti-affinity of shapes by their Rules, and anchored that of the whole cluster by anchor.
	avoided  map[string][]*term
	anchored map[state.Label][]*term
	// repellingDaemons are the shapes of DaemonSets with anti-affinity.
	repellingDaemons []*events.Shape
}

func newTerms(c *state.Cluster) terms {
	t := terms{compiled: map[string]*term{}, avoided: map[string][]*term{}, anchored: map[state.Label][]*term{}}
	for _, d := range c.DaemonSets {
		if len(d.Shape.AntiAffinity) > 0 {
			t.repellingDaemons = append(t.repellingDaemons, &d.Shape)
		}
	}
	return t
}

func (w *World) term(t events.PodTerm) *term {
	name := fmt.Sprintf("%q %q %q %q", t.TopologyKey, t.Selector, t.Namespaces, t.NamespaceSelector)
	if w.compiled[name] == nil {
		pods, namespaces := selector.Compile(t.Selector), selector.Compile(t.NamespaceSelector)
		w.compiled[name] = &term{PodTerm: t, name: name, anchors: state.Anchors(t.Selector), holders: map[*events.Shape]bool{}, matches: func(s *events.Shape) bool {
			return pods.Matches(labels.Set(s.Labels)) &&
				(slices.Contains(t.Namespaces, s.Namespace) || namespaces.Matches(w.namespaceLabels(s.Namespace)))
		}}
	}
	return w.compiled[name]
}

func (w *World) namespaceLabels(name string) labels.Set {
	set := labels.Set{corev1.LabelMetadataName: name}
	if ns := w.cluster.Namespaces[name]; ns != nil {
		maps.Copy(set, ns.Labels)
	}
	return set
}

// affinityCounters follows the scheduler: only a pod that matches every term counts for any.
func (w *World) affinityCounters(shape *events.Shape) []*counter {
	var terms []*term
	var names string
	for _, t := range shape.Affinity {
		terms = append(terms, w.term(t))
		names += terms[len(terms)-1].name
	}
	matchesAll := func(s *events.Shape) bool {
		return !slices.ContainsFunc(terms, func(t *term) bool { return !t.matches(s) })
	}
	var counters []*counter
	for _, t := range terms {
		counters = append(counters, w.counter("join "+t.TopologyKey+names, &counter{axis: w.axis(t.TopologyKey), selector: t.Selector, matches: matchesAll}))
	}
	return counters
}

func (w *World) avoidedBy(shape *events.Shape) []*term {
	terms, known := w.avoided[shape.Rules]
	if !known {
		for _, own := range shape.AntiAffinity {
			terms = append(terms, w.term(own))
		}
		w.avoided[shape.Rules] = terms
	}
	return terms
}

// antiAffinityCounters count the pods that a shape's own terms match.
func (w *World) antiAffinityCounters(shape *events.Shape) []*counter {
	var counters []*counter
	for _, t := range w.avoidedBy(shape) {
		counters = append(counters, w.counter("avoid "+t.name, &counter{axis: w.axis(t.TopologyKey), selector: t.Selector, matches: t.matches}))
	}
	return counters
}

// repellerCounters count the pods whose terms match a shape.
func (w *World) repellerCounters(shape *events.Shape) []*counter {
	against := slices.Clone(w.anchoredAt(state.Label{}))
	for key, value := range shape.Labels {
		against = append(against, w.anchoredAt(state.Label{Key: key, Value: value})...)
	}
	against = slices.DeleteFunc(against, func(t *term) bool { return !t.matches(shape) })
	slices.SortFunc(against, func(a, b *term) int { return strings.Compare(a.name, b.name) })
	var counters []*counter
	for _, t := range against {
		name := "repel " + t.name
		if w.named[name] == nil {
			holds := func(s *events.Shape) bool { return t.holders[s] }
			w.start(name, &counter{axis: w.axis(t.TopologyKey), selector: t.Selector, repels: true, matches: holds}, slices.Collect(maps.Keys(t.holders)))
		}
		counters = append(counters, w.named[name])
	}
	return counters
}

// anchoredAt returns the cluster's anti-affinity terms that have an anchor, each with all its holders.
func (w *World) anchoredAt(anchor state.Label) []*term {
	terms, known := w.anchored[anchor]
	if known {
		return terms
	}
	found := map[*term]bool{}
	for _, shape := range slices.Concat(w.cluster.Repellers[anchor], w.repellingDaemons) {
		for _, t := range w.avoidedBy(shape) {
			if slices.Contains(t.anchors, anchor) {
				t.holders[shape], found[t] = true, true
			}
		}
	}
	if len(found) > 0 {
		terms = slices.Collect(maps.Keys(found))
		w.anchored[anchor] = terms
	}
	return terms
}
