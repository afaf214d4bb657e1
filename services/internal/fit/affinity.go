package fit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/selector"
)

// term is a pod affinity or anti-affinity term, compiled once for all who have it.
type term struct {
	events.PodTerm
	name    string
	matches func(*events.Shape) bool
	holders map[*events.Shape]bool // the shapes that have it as anti-affinity
}

func (w *World) term(t events.PodTerm) *term {
	name := fmt.Sprintf("%q %q %q %q", t.TopologyKey, t.Selector, t.Namespaces, t.NamespaceSelector)
	if w.terms[name] == nil {
		pods, namespaces := selector.Compile(t.Selector), selector.Compile(t.NamespaceSelector)
		w.terms[name] = &term{PodTerm: t, name: name, matches: func(s *events.Shape) bool {
			return pods.Matches(labels.Set(s.Labels)) &&
				(slices.Contains(t.Namespaces, s.Namespace) || namespaces.Matches(w.namespaceLabels(s.Namespace)))
		}}
	}
	return w.terms[name]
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
	var counters []*counter
	for _, t := range terms {
		counters = append(counters, w.counter("join "+t.TopologyKey+names, anchorsOf(t.Selector), func() *counter {
			return &counter{key: t.TopologyKey, about: describe(t.Selector), matches: func(s *events.Shape) bool {
				return !slices.ContainsFunc(terms, func(t *term) bool { return !t.matches(s) })
			}}
		}))
	}
	return counters
}

func (w *World) antiAffinityCounters(shape *events.Shape) []*counter {
	var counters []*counter
	for _, own := range shape.AntiAffinity {
		t := w.term(own)
		counters = append(counters, w.counter("avoid "+t.name, anchorsOf(t.Selector), func() *counter {
			return &counter{key: t.TopologyKey, about: describe(t.Selector), matches: t.matches}
		}))
	}
	against := slices.DeleteFunc(w.repellingTerms().near(shape.Labels), func(t *term) bool { return !t.matches(shape) })
	slices.SortFunc(against, func(a, b *term) int { return strings.Compare(a.name, b.name) })
	for _, t := range against {
		name := "repel " + t.name
		if w.counters[name] == nil {
			w.counter(name, sharedLabel(t.holders), func() *counter {
				return &counter{key: t.TopologyKey, about: "pods that repel " + describe(t.Selector), matches: func(s *events.Shape) bool { return t.holders[s] }}
			})
		}
		counters = append(counters, w.counters[name])
	}
	return counters
}

func (w *World) repellingTerms() *anchored[*term] {
	if w.repelling != nil {
		return w.repelling
	}
	w.repelling = &anchored[*term]{}
	shapes := slices.Collect(maps.Values(w.cluster.Repellers))
	for _, d := range w.cluster.DaemonSets {
		shapes = append(shapes, &d.Shape)
	}
	for _, shape := range shapes {
		for _, own := range shape.AntiAffinity {
			t := w.term(own)
			if t.holders == nil {
				t.holders = map[*events.Shape]bool{}
				w.repelling.add(anchorsOf(t.Selector), t)
			}
			t.holders[shape] = true
		}
	}
	return w.repelling
}

// sharedLabel returns a label that all the shapes carry, if there is one. Which
// one it is changes only the time that a search takes.
func sharedLabel(shapes map[*events.Shape]bool) []label {
	carriers := map[label]int{}
	for s := range shapes {
		for key, value := range s.Labels {
			l := label{key, value}
			if carriers[l]++; carriers[l] == len(shapes) {
				return []label{l}
			}
		}
	}
	return nil
}
