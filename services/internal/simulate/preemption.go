package simulate

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// preemption makes room for the pods that one pass of the scheduler has refused. It takes
// victims for their resources alone, not for a port or an anti-affinity, and heeds no budget.
type preemption struct {
	t         *Timeline
	workloads *Workloads
	// lowest is the lowest priority of any pod, and hopeless has the shapes for which no node would do.
	lowest   int32
	hopeless map[string]bool
}

func newPreemption(t *Timeline, workloads *Workloads) *preemption {
	p := &preemption{t: t, workloads: workloads, lowest: math.MaxInt32, hopeless: map[string]bool{}}
	for priority := range t.Prioritised {
		p.lowest = min(p.lowest, priority)
	}
	return p
}

// makeRoom terminates less important pods, and returns their node, or nothing if that would not help.
func (p *preemption) makeRoom(pod *state.Pod) (node string) {
	if priority(pod) <= p.lowest || p.hopeless[pod.Shape] {
		return ""
	}
	rules := newFilter(p.t.Cluster, priority(pod))
	var chosen []*state.Pod
	for _, host := range rules.nodesFor(pod) {
		victims := p.victims(pod, host, rules.nominatedBefore(pod, host.Name))
		if len(victims) == 0 {
			continue
		}
		milder := node == "" || cmp.Or(cmp.Compare(priority(victims[0]), priority(chosen[0])), cmp.Compare(len(victims), len(chosen))) < 0
		if milder && rules.fitsWithout(pod, host.Name, victims) {
			node, chosen = host.Name, victims
		}
	}
	for _, victim := range chosen {
		if victim.GoneBy == 0 {
			// A victim's replacement can block the pod again and again. If that took no time, the clock would stand still.
			p.workloads.terminateIn(victim, max(p.workloads.StopTime, initialBackoff))
		}
	}
	p.hopeless[pod.Shape] = node == "" && len(pod.Claims) == 0
	return node
}

// victims returns the less important pods that find no room on a node once the pod is there, the most important first.
func (p *preemption) victims(pod *state.Pod, host state.Host, nominated []*state.Pod) (victims []*state.Pod) {
	all := slices.Concat([]*state.Pod{pod}, nominated, sortedPodsOn(p.t.Cluster, host.Name))
	slices.SortStableFunc(all, func(a, b *state.Pod) int {
		return cmp.Or(cmp.Compare(priority(b), priority(a)), cmp.Compare(a.GoneBy, b.GoneBy), cmp.Compare(a.Created, b.Created))
	})
	free := maps.Clone(host.Allocatable)
	for _, other := range all {
		needs, fits := events.Resources{"pods": 1}, true
		maps.Copy(needs, other.Spec.Requests)
		for name, amount := range needs {
			fits = fits && amount <= free[name]
		}
		if fits || priority(other) >= priority(pod) {
			state.Add(free, needs, -1)
		} else {
			victims = append(victims, other)
		}
	}
	return victims
}
