package fit

import (
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/devices"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// PodClass is the pods of one shape whose volumes and device claims ask the same of a node.
type PodClass struct {
	*model
	Shape *events.Shape
	// avoids counts the pods that its anti-affinity matches, then those whose anti-affinity matches it.
	avoids []*counter
	spread []spreadRule
	kin    *kin
	// signature holds while the kin has so many feeds.
	signature   string
	signedFeeds int
}

// model is what classes have in common that differ only in labels.
type model struct {
	// Key is the same from plan to plan.
	Key string

	requests []request
	// own are the requests that every further pod on a node takes: all but the volumes that the pods share.
	own []request
	// cpu and memory are two of the requests.
	cpu, memory int64
	// plainRoom says that its requests alone decide whether a node has room.
	plainRoom, picky bool
	selects          selector.NodeMatcher
	needs
	// verdicts is nil if it looks at single nodes.
	verdicts *verdicts
	// joins counts the pods that match all the affinity terms, once for each term's key.
	joins []*counter
}

// needs is what a pod asks of a node beyond its shape.
type needs struct {
	key     string
	volumes volumeNeeds
	claims  *devices.Claims // nil if it has none
}

// classes holds those made so far, but for the first class of each kin.
type classes struct {
	// examples have each model, and lack all that depends on a pod's labels.
	examples map[modelKey]*PodClass
	byNeeds  map[classKey]*PodClass
	byPod    map[*state.Pod]*PodClass
}

type modelKey struct{ rules, needs string }

type classKey struct {
	shape *events.Shape
	needs string
}

// Class returns the class of a pod.
func (w *World) Class(p *state.Pod) *PodClass {
	if len(p.Claims)+len(p.Spec.DeviceClaims) == 0 {
		return w.classOf(p.Spec, needs{})
	}
	c := w.byPod[p]
	if c == nil {
		asked := needs{volumes: w.volumes.needs(p), claims: w.devices.of(p)}
		if asked.key = asked.volumes.key; asked.claims != nil {
			asked.key += asked.claims.Key
		}
		c = w.classOf(p.Spec, asked)
		w.byPod[p] = c
	}
	return c
}

func (w *World) classOf(shape *events.Shape, asked needs) *PodClass {
	kin := w.kinOf(shape)
	if kin.first == nil {
		kin.first = w.newClass(shape, kin, asked)
	}
	if kin.first.key == asked.key {
		return kin.first
	}
	key := classKey{shape, asked.key}
	if w.byNeeds[key] == nil {
		w.byNeeds[key] = w.newClass(shape, kin, asked)
	}
	return w.byNeeds[key]
}

func (w *World) newClass(shape *events.Shape, kin *kin, asked needs) *PodClass {
	key := modelKey{shape.Rules, asked.key}
	example := w.examples[key]
	if example == nil {
		example = w.example(shape, asked)
		w.examples[key] = example
	}
	c := &PodClass{
		model: example.model, Shape: shape, kin: kin,
		spread: slices.Clone(example.spread), avoids: slices.Concat(example.avoids, w.repellerCounters(shape)),
	}
	for i, s := range c.spread {
		if s.selects.Matches(labels.Set(shape.Labels)) {
			c.spread[i].self = 1
		}
	}
	return c
}

func (w *World) example(shape *events.Shape, asked needs) *PodClass {
	requests, volumes := events.Resources{}, asked.volumes
	maps.Copy(requests, shape.Requests)
	for _, driver := range volumes.drivers {
		requests[attachPrefix+driver]++
	}
	for class, bytes := range volumes.disks {
		requests[diskPrefix+class] = bytes
	}
	for i, p := range volumes.places {
		volumes.places[i].accepts = selector.Nodes(nil, p.terms)
	}
	c := &PodClass{Shape: shape, model: &model{
		Key: shape.Rules + asked.key, requests: w.requestsOf(requests), cpu: requests["cpu"], memory: requests["memory"],
		plainRoom: len(volumes.shared) == 0 && !shape.NeverPreempts && asked.claims == nil,
		picky:     len(shape.NodeSelector)+len(shape.NodeAffinity)+len(volumes.places)+len(volumes.unbound) > 0,
		selects:   selector.Nodes(shape.NodeSelector, shape.NodeAffinity), needs: asked, joins: w.affinityCounters(shape),
	}}
	for _, claim := range volumes.shared {
		requests[attachPrefix+claim.driver]--
	}
	c.own = w.requestsOf(requests)
	c.avoids = w.antiAffinityCounters(shape)
	for _, s := range shape.Spread {
		c.spread = append(c.spread, w.spreadRule(c, s))
	}
	if w.lookAt(c) {
		c.verdicts = &verdicts{}
	}
	return c
}

// Signature is equal for classes that no rule of a class made so far tells apart.
func (w *World) Signature(c *PodClass) string {
	if c.signature != "" && c.signedFeeds == len(c.kin.feeds) {
		return c.signature
	}
	signature := append(make([]byte, 0, 128), c.Key...)
	for _, list := range [][]*counter{c.kin.feeds, c.avoids} {
		signature = append(signature, '|')
		for _, k := range list {
			signature = append(strconv.AppendInt(signature, int64(k.serial), 10), ',')
		}
	}
	c.signature, c.signedFeeds = string(signature), len(c.kin.feeds)
	return c.signature
}

// Unusable says why no node at all can run the class's pods, if that is so.
func (c *PodClass) Unusable() string { return c.WhyUnusable().Message }

// WhyUnusable is Unusable with its code.
func (c *PodClass) WhyUnusable() events.Reason {
	switch {
	case c.volumes.unusable != "":
		return events.Reason{Code: reason.VolumeUnusable, Message: c.volumes.unusable}
	case c.claims != nil && c.claims.Unusable != "":
		return events.Reason{Code: reason.DeviceClaimUnusable, Message: c.claims.Unusable}
	}
	return events.Reason{}
}

// Picky says whether its pods, or their volumes or device claims, select nodes.
func (c *PodClass) Picky() bool { return c.picky || c.claims != nil }

// Solitary says that where its pods fit does not depend on where other pods are,
// except through the room that they take. A node that refuses one refuses all later ones.
func (c *PodClass) Solitary() bool { return len(c.spread) == 0 && len(c.joins) == 0 }

// Interacts says that where its pods fit depends on other pods through more than their requests.
func (c *PodClass) Interacts() bool {
	return !c.Solitary() || len(c.avoids)+len(c.Shape.HostPorts)+len(c.volumes.shared) > 0 || c.SharesDevices()
}

// wideCounters are those of the class's own rules that look beyond one node.
func (c *PodClass) wideCounters() []*counter {
	counters := slices.Concat(c.joins, c.avoids)
	for _, s := range c.spread {
		counters = append(counters, s.counter)
	}
	return slices.DeleteFunc(counters, func(k *counter) bool { return !wide.covers(k) })
}

// WideKeys returns the topology keys of the class's rules, other than the hostname.
func (c *PodClass) WideKeys() []string {
	var keys []string
	for _, k := range c.wideCounters() {
		keys = append(keys, k.key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Entangled says, for each class, whether the zones that it may use depend on
// where pods of these classes go, its own included.
func (w *World) Entangled(classes []*PodClass) []bool {
	fed := map[*counter]bool{}
	for _, c := range classes {
		for _, k := range c.kin.feeds {
			fed[k] = true
		}
	}
	entangled := make([]bool, len(classes))
	for i, c := range classes {
		entangled[i] = slices.ContainsFunc(c.wideCounters(), func(k *counter) bool { return fed[k] })
	}
	return entangled
}

// PerNode is the most pods of a class that its own rules allow on one new node, or 0 for any number.
func (w *World) PerNode(c *PodClass) int {
	if w.Conflict(c, c) {
		return 1
	}
	most := 0
	for _, s := range c.spread {
		if host.covers(s.counter) && s.self == 1 && (s.scope.nodes.domains > 0 || s.minDomains > 1) {
			if allowed := s.floor(s.minDomains) + s.maxSkew; most == 0 || allowed < most {
				most = allowed
			}
		}
	}
	return most
}

// Conflict says whether pods of two classes can never share a node, wherever it is.
func (w *World) Conflict(a, b *PodClass) bool {
	return a.claims.Excludes(b.claims) ||
		slices.ContainsFunc(a.Shape.HostPorts, func(p events.HostPort) bool { return holds(b.Shape, p) }) ||
		slices.ContainsFunc(a.avoids, func(k *counter) bool { return host.covers(k) && k.matches(b.Shape) })
}

// Follows says whether a needs to share its node with a pod such as b.
func (w *World) Follows(a, b *PodClass) bool {
	return a.claims.SharedWith(b.claims) ||
		slices.ContainsFunc(a.joins, func(k *counter) bool { return host.covers(k) && k.matches(b.Shape) })
}

// Preference adds up the weights of the preferred node affinity that a node meets.
func (c *PodClass) Preference(n *Node) int {
	score := 0
	for _, p := range c.Shape.Preferences {
		if selector.Nodes(nil, []events.NodeTerm{p.Term})(n.Name, n.Labels) {
			score += p.Weight
		}
	}
	return score
}
