package fit

import (
	"cmp"
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// topology counts pods by domain, for the rules that a plan has met so far.
type topology struct {
	axes     map[string]*axis
	counters []*counter // by id
	named    map[string]*counter
	scopes   []*scope
	kins     map[*events.Shape]*kin
	// strangers are the shapes that have been met and are not in the state, such as those of DaemonSets.
	strangers []*events.Shape
	terms
}

func newTopology(c *state.Cluster) topology {
	return topology{axes: map[string]*axis{}, named: map[string]*counter{}, kins: map[*events.Shape]*kin{}, terms: newTerms(c)}
}

// counter counts the pods that one rule matches, by the value of its topology key.
type counter struct {
	*axis
	counts  tally
	least   int    // the lowest of counts, or 0 if unknown
	scope   *scope // for spread: the nodes that count
	serial  int
	matches func(*events.Shape) bool
	// selector is that of the rule; repels says that the pods counted have the rule.
	selector *events.Selector
	repels   bool
}

// kin is what the world knows of the pods of one shape.
type kin struct {
	// feeds are the counters that count them, the oldest first.
	feeds []*counter
	// settled are the arrivals and departures of those that are not bound in the state: placed and daemons.
	settled []move
	// first is the class of the first of them that needed one. Most shapes have no other.
	first    *PodClass
	stranger bool
}

type move struct {
	node *Node
	by   int
}

func (k *counter) add(n *Node, by int, terminating bool) {
	if d := k.domainOf(n); d != unlabeled && (k.scope == nil || !terminating && k.scope.includes(n)) {
		if was := k.counts.add(d, by); by < 0 || was <= k.least {
			k.least = 0
		}
	}
}

// floor is the count that skew is measured from.
func (k *counter) floor(minDomains int) int {
	if domains := k.scope.nodes.domains; k.counts.domains < domains || domains < max(minDomains, 1) {
		return 0
	}
	if k.least == 0 {
		k.least = k.counts.least()
	}
	return k.least
}

// about says in words which pods are counted.
func (k *counter) about() string {
	pods := "no pods"
	if k.selector != nil {
		pods = "pods " + cmp.Or(selector.Describe(k.selector.Requirements), "of any label")
	}
	if k.repels {
		return "pods that repel " + pods
	}
	return pods
}

// counter returns the counter of this name, or starts one like the model on the pods that its selector may match.
func (w *World) counter(name string, model *counter) *counter {
	if k := w.named[name]; k != nil {
		return k
	}
	shapes := slices.Clone(w.strangers)
	for _, anchor := range state.Anchors(model.selector) {
		if anchor == (state.Label{}) {
			shapes = slices.AppendSeq(shapes, maps.Values(w.cluster.Shapes))
		} else {
			shapes = append(shapes, w.cluster.Labelled[anchor]...)
		}
	}
	return w.start(name, model, shapes)
}

// start counts the matching pods of these shapes, and keeps counting them from now on.
func (w *World) start(name string, k *counter, shapes []*events.Shape) *counter {
	k.serial = len(w.counters)
	for _, shape := range shapes {
		if !k.matches(shape) {
			continue
		}
		kin := w.kinOf(shape)
		kin.feeds = append(kin.feeds, k)
		for _, m := range kin.settled {
			k.add(m.node, m.by, false)
		}
		if kin.stranger || w.cluster.Expendable(shape) {
			continue
		}
		for _, p := range w.cluster.Bound[shape.ID] {
			if n := w.byName[p.Node]; n != nil && !n.closed {
				k.add(n, 1, p.GoneBy != 0)
			}
		}
	}
	w.counters, w.named[name] = append(w.counters, k), k
	return k
}

func (w *World) kinOf(shape *events.Shape) *kin {
	if known := w.kins[shape]; known != nil {
		return known
	}
	met := &kin{stranger: w.cluster.Shapes[shape.ID] != shape}
	if w.kins[shape] = met; met.stranger {
		w.strangers = append(w.strangers, shape)
		for _, k := range w.counters {
			if k.matches(shape) {
				met.feeds = append(met.feeds, k)
			}
		}
	}
	return met
}

func (k *kin) count(n *Node, by int, terminating bool) {
	for _, fed := range k.feeds {
		fed.add(n, by, terminating)
	}
}

func (k *kin) settle(n *Node, by int) {
	if last := len(k.settled) - 1; last >= 0 && k.settled[last] == (move{n, -by}) {
		k.settled = k.settled[:last]
	} else {
		k.settled = append(k.settled, move{n, by})
	}
	k.count(n, by, false)
}
