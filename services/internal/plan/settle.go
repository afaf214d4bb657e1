package plan

import (
	"slices"
	"time"

	"evenkeel.dev/evenkeel/services/internal/fit"
	"evenkeel.dev/evenkeel/services/internal/state"
)

const (
	// arrivalLull is the pause in arriving nodes that ends a wave, and longestWave what ends it anyway.
	arrivalLull = 2 * time.Second
	longestWave = 12 * time.Second
)

// noteArrivals follows the wave in which ordered nodes become ready.
func (p *planner) noteArrivals() {
	wave := &p.memory.Wave
	for _, growth := range p.memory.Growths {
		for i, bin := range growth.Bins {
			if n := p.byName[bin.Node]; n != nil && n.ready() && !bin.Ready {
				if growth.Bins[i].Ready = true; p.now > wave.Last.Add(arrivalLull) || p.now > wave.First.Add(longestWave+arrivalLull) {
					wave.First = p.now
				}
				wave.Last = p.now
			}
		}
	}
	if p.now > wave.First.Add(longestWave+arrivalLull) {
		*wave = state.Wave{}
	}
}

// deferLeftovers marks the pods that had their place in a packing and lost it,
// while the scheduler is still filling a wave of nodes. It leaves them over one
// by one, and a node for each would cost far more than packing them together.
func (p *planner) deferLeftovers(demands []*demand, nodes []*node) {
	wave := p.memory.Wave
	binding := slices.ContainsFunc(nodes, func(n *node) bool { return n.ready() && len(n.Guests()) > 0 })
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
		d.deferred = d.deferred || !d.displaced && !slices.ContainsFunc(d.pods, func(g fit.Guest) bool { return g.Pod.Created >= wave.First.Add(-time.Second) })
	}
}
