package plan

import (
	"slices"
	"time"

	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// arrivalLull is the pause in arriving nodes that ends a wave, and longestWave what ends it anyway.
	arrivalLull = 2 * time.Second
	longestWave = 12 * time.Second
)

// noteArrivals follows the wave in which ordered nodes become ready.
func (p *planner) noteArrivals() {
	wave := &p.memory.Arrivals
	for _, growth := range p.memory.ScaleUps {
		for i, bin := range growth.Nodes {
			if n := p.byName[bin.Node]; n != nil && n.ready() && !bin.Ready {
				if growth.Nodes[i].Ready = true; p.now > wave.Last.Add(arrivalLull) || p.now > wave.First.Add(longestWave+arrivalLull) {
					wave.First = p.now
				}
				wave.Last = p.now
			}
		}
	}
	if p.now > wave.First.Add(longestWave+arrivalLull) {
		*wave = state.Arrivals{}
	}
}

// deferLeftovers marks the pods that had their place in a packing and lost it,
// while the scheduler is still filling a wave of nodes. It leaves them over one
// by one, and a node for each would cost far more than packing them together.
func (p *planner) deferLeftovers(demands []*demand, nodes []*node) {
	wave := p.memory.Arrivals
	binding := slices.ContainsFunc(nodes, func(n *node) bool { return n.ready() && len(n.Placed()) > 0 })
	arriving := slices.ContainsFunc(nodes, func(n *node) bool { return !n.ready() })
	until := wave.First.Add(longestWave)
	if !binding {
		until = min(until, wave.Last.Add(arrivalLull))
	}
	// Pods that lost their place to a stock-out must not wait.
	failing := slices.ContainsFunc(p.memory.Backoffs, func(b state.Backoff) bool { return p.now < b.At.Add(longestWave) })
	if wave.First == 0 || failing || !binding && !arriving || waitingIn(demands) == 0 || !p.running(until) {
		return
	}
	for _, d := range demands {
		d.deferred = d.deferred || !d.displaced && !slices.ContainsFunc(d.pods, func(g fit.ClassedPod) bool { return g.Pod.Created >= wave.First.Add(-time.Second) })
	}
}

// bindingLull is the pause after which the scheduler is taken to have bound all that it can of a workload.
const bindingLull = 5 * time.Second

// awaitBindings defers the pods that spread over nodes while the scheduler is binding their like, if nodes have room for them.
// Bindings land out of order, and a node that only looks emptier than the rest would call for a new node for each pod.
func (p *planner) awaitBindings() {
	p.memory.Binding = map[string]state.Progress{}
	for _, d := range keep(p.demands, func(d *demand) bool { return d.class.SpreadsOverHosts() }) {
		progress, known := p.Memory.Binding[d.key()]
		if known && d.class.OnHosts() > progress.Bound {
			progress.Rose = p.now
		}
		progress.Bound = d.class.OnHosts()
		p.memory.Binding[d.key()] = progress
		if p.now >= progress.Rose.Add(bindingLull) {
			continue
		}
		room := 0
		for _, n := range keep(p.nodes, func(n *node) bool { return usable(n) && d.class.Accepts(n.Node) }) {
			room += p.world.Holds(d.class, n.Node)
		}
		if room >= len(d.pods) {
			d.deferred = true
			p.wakeAt(progress.Rose.Add(bindingLull))
		}
	}
}
