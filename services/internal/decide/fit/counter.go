package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// topology counts pods by domain, for the rules that a plan has met so far.
type topology struct {
	cluster      *state.Cluster
	nodes        *nodeList
	topologyKeys map[string]*topologyKey
	counters     []*counter // by id
	named        map[string]*counter
	scopes       scopes
	byShape      map[*events.Shape]*shapePods
	// unlistedShapes are the shapes that have been met and are not in the state, such as those of DaemonSets.
	unlistedShapes []*events.Shape
}

func newTopology(c *state.Cluster, nodes *nodeList) topology {
	return topology{
		cluster: c, nodes: nodes, scopes: newScopes(),
		topologyKeys: map[string]*topologyKey{}, named: map[string]*counter{}, byShape: map[*events.Shape]*shapePods{},
	}
}

// counter counts the pods that one rule matches, by the value of its topology key.
type counter struct {
	*topologyKey
	counts  domainCounts
	least   int    // the lowest of counts, or 0 if unknown
	scope   *scope // for spread: the nodes that count
	serial  int
	matches func(*events.Shape) bool
	// selector is that of the rule; repels says that the pods counted have the rule.
	selector *events.Selector
	repels   bool
	// withExpendable says that it is for pods that do not preempt, and so counts the running expendable ones too.
	withExpendable bool
}

// counterName tells a counter withExpendable from the other one of its rule.
func counterName(rule string, withExpendable bool) string {
	if withExpendable {
		return rule + " with expendable pods"
	}
	return rule
}

// shapePods is what the world knows of the pods of one shape.
type shapePods struct {
	// countedBy are the counters that count them, the oldest first.
	countedBy []*counter
	// moves are the arrivals and departures of those that are not bound in the state: placed and daemons.
	moves []move
	// first is the class of the first of them that needed one. Most shapes have no other.
	first    *PodClass
	unlisted bool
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
		return "pods with anti-affinity to " + pods
	}
	return pods
}

// counter returns the counter of this name, or starts one like the model on the pods that its selector may match in some namespaces.
func (t *topology) counter(name string, namespaces []string, model *counter) *counter {
	name = counterName(name, model.withExpendable)
	if k := t.named[name]; k != nil {
		return k
	}
	shapes := slices.Clone(t.unlistedShapes)
	for _, label := range t.cluster.RarestLabels(model.selector, namespaces) {
		shapes = append(shapes, t.cluster.Labelled(label)...)
	}
	return t.start(name, model, shapes)
}

// start counts the matching pods of these shapes, and keeps counting them from now on.
func (t *topology) start(name string, k *counter, shapes []*events.Shape) *counter {
	k.serial = len(t.counters)
	for _, shape := range shapes {
		if !k.matches(shape) {
			continue
		}
		pods := t.podsOf(shape)
		pods.countedBy = append(pods.countedBy, k)
		for _, m := range pods.moves {
			k.add(m.node, m.by, false)
		}
		if pods.unlisted || t.cluster.Expendable(shape) && !k.withExpendable {
			continue
		}
		for _, p := range t.cluster.Bound[shape.ID] {
			if n := t.nodes.with(t.cluster.Loads[p.Node]); n != nil && !n.closed {
				k.add(n, 1, p.GoneBy != 0)
			}
		}
	}
	t.counters, t.named[name] = append(t.counters, k), k
	return k
}

func (t *topology) podsOf(shape *events.Shape) *shapePods {
	if known := t.byShape[shape]; known != nil {
		return known
	}
	met := &shapePods{unlisted: t.cluster.Shapes[shape.ID] != shape}
	if t.byShape[shape] = met; met.unlisted {
		t.unlistedShapes = append(t.unlistedShapes, shape)
		for _, k := range t.counters {
			if k.matches(shape) {
				met.countedBy = append(met.countedBy, k)
			}
		}
	}
	return met
}

func (k *shapePods) count(n *Node, by int, terminating bool) {
	for _, counter := range k.countedBy {
		counter.add(n, by, terminating)
	}
}

func (k *shapePods) countBound(n *Node, by int, terminating, expendable bool) {
	for _, counter := range k.countedBy {
		if !expendable || counter.withExpendable {
			counter.add(n, by, terminating)
		}
	}
}

func (k *shapePods) move(n *Node, by int) {
	if last := len(k.moves) - 1; last >= 0 && k.moves[last] == (move{n, -by}) {
		k.moves = k.moves[:last]
	} else {
		k.moves = append(k.moves, move{n, by})
	}
	k.count(n, by, false)
}

func (t *topology) topologyKey(key string) *topologyKey {
	if t.topologyKeys[key] == nil {
		a := &topologyKey{id: len(t.topologyKeys), key: key, reach: wide, domains: map[string]domain{}}
		if key == corev1.LabelHostname {
			a.reach = host
		}
		t.topologyKeys[key] = a
	}
	return t.topologyKeys[key]
}

// register adds a node and its pods to every count, or with -1 takes them out.
func (t *topology) register(n *Node, sign int) {
	t.scopes.register(n, sign)
	if n.closed {
		return
	}
	if len(t.counters) > 0 {
		for _, p := range n.load.Pods {
			if pods := t.byShape[p.Spec]; pods != nil && len(pods.countedBy) > 0 {
				pods.countBound(n, sign, p.GoneBy != 0, t.cluster.Expendable(p.Spec))
			}
		}
	}
	for _, shape := range n.Daemons {
		t.podsOf(shape).move(n, sign)
	}
	for _, g := range n.placed {
		g.Class.pods.move(n, sign)
	}
}
