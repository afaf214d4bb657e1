package state

import (
	"iter"
	"maps"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Load is what is bound to one node.
type Load struct {
	Pods []*Pod // in no fixed order
	// Daemons are those of Pods that come with the node.
	Daemons   []*Pod
	Requested Requested
	// Slot is a small number that no other load has, so that a plan can index its nodes without a map. It is at least 1.
	Slot int

	node       string
	registered bool
}

// Requested adds up requests, without "pods". The two that nearly all pods have need no map.
type Requested struct {
	cpu, memory int64
	other       events.Resources // nil if empty
}

// Of returns the sum for one resource.
func (r *Requested) Of(name string) int64 {
	switch name {
	case "cpu":
		return r.cpu
	case "memory":
		return r.memory
	}
	return r.other[name]
}

// All yields the sums for CPU and memory, and each other that is not 0.
func (r *Requested) All() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		if yield("cpu", r.cpu) && yield("memory", r.memory) {
			maps.All(r.other)(yield)
		}
	}
}

func (r *Requested) add(more events.Resources, times int64) {
	for name, amount := range more {
		switch name {
		case "cpu":
			r.cpu += amount * times
		case "memory":
			r.memory += amount * times
		default:
			if r.other == nil {
				r.other = events.Resources{}
			}
			if Add(r.other, events.Resources{name: amount}, times); len(r.other) == 0 {
				r.other = nil
			}
		}
	}
}

// loads has an entry for each node that is registered or has pods.
type loads map[string]*Load

func (p *pods) openLoad(node string) *Load {
	load := p.Loads[node]
	if load == nil {
		p.LastSlot++
		load = &Load{node: node, Slot: p.LastSlot}
		p.Loads[node] = load
	}
	return load
}

func (l loads) closeIfIdle(load *Load) {
	if len(load.Pods) > 0 {
		return
	}
	if load.Pods, load.Daemons = nil, nil; !load.registered {
		delete(l, load.node)
	}
}
