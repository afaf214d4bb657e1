package plan

import (
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// nominees are the pending pods that carry our nomination, by node and demand.
type nominees map[string]map[*demand][]*state.Pod

func nomineesOf(demands []*demand) nominees {
	all := nominees{}
	for _, d := range demands {
		for _, g := range d.pods {
			if pod := g.Pod; pod.Steered {
				if all[pod.NominatedNode] == nil {
					all[pod.NominatedNode] = map[*demand][]*state.Pod{}
				}
				all[pod.NominatedNode][d] = append(all[pod.NominatedNode][d], pod)
			}
		}
	}
	return all
}

// steerable says whether kube-scheduler will honour nominations of the demand's pods.
// It counts a node's nominees as running there, so those with a spread would refuse
// each other; and whether a pod with affinity fits depends on who was tried before it.
func (d *demand) steerable() bool {
	return !d.displaced && d.class.Shape.Scheduler == "" && d.class.Solitary()
}

// bookNominees gives our nominees the first claim on their nodes. They still have to fit there.
func (p *planner) bookNominees(k *bookkeeper, demands []*demand) {
	all := nomineesOf(demands)
	k.nominated = map[*node]map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		n := p.byName[name]
		if n == nil || !usable(n) {
			continue
		}
		k.nominated[n] = map[string]int{}
		for _, d := range demands {
			if count := len(all[name][d]); count > 0 {
				k.bookings = append(k.bookings, booking{n, d, count})
				k.booked[d] += count
				k.nominated[n][d.key()] += count
			}
		}
	}
}

// unserved returns a bin's slots, less the pods that steering has brought to its node.
func (p *planner) unserved(k *bookkeeper, n *node, slots []state.Assignment) []state.Assignment {
	if p.Memory.Steering[n.Name].At == 0 {
		return slots
	}
	slots = slices.Clone(slots)
	for i := range slots {
		slots[i].Count -= k.nominated[n][slots[i].Key]
		for _, pod := range p.PodsOn(n.Name) {
			if strings.HasPrefix(slots[i].Key, pod.Spec.Rules) {
				slots[i].Count--
			}
		}
	}
	return slots
}

// casting names the pods for the seats on a node. The world only counts a demand's pods, so any will do.
type casting struct {
	nominees nominees
	demands  map[*state.Pod]*demand
	// free are the pods without a nomination.
	free map[*demand][]*state.Pod
}

func (p *planner) newCasting(all nominees) *casting {
	steerable := keep(p.demands, (*demand).steerable)
	c := &casting{nominees: all, demands: demandsByPod(steerable), free: map[*demand][]*state.Pod{}}
	for _, d := range steerable {
		for _, g := range d.pods {
			if g.Pod.NominatedNode == "" {
				c.free[d] = append(c.free[d], g.Pod)
			}
		}
	}
	return c
}

// podsFor returns a node's pods, and whether any of them has yet to be nominated.
func (c *casting) podsFor(n *node) (names []string, missing bool) {
	seated := map[*demand]int{}
	for _, g := range n.Placed() {
		switch d := c.demands[g.Pod]; {
		case d == nil:
		case seated[d] < len(c.nominees[n.Name][d]):
			names = append(names, c.nominees[n.Name][d][seated[d]].Name)
			seated[d]++
		case len(c.free[d]) > 0:
			names, c.free[d], missing = append(names, c.free[d][0].Name), c.free[d][1:], true
			seated[d]++
		}
	}
	return names, missing
}

// withdraw takes back our nominations of pods that the plan could not seat on that node,
// since they hold room there. The scheduler never clears that of a pod that does not preempt.
func (p *planner) withdraw(all nominees) {
	if len(all) == 0 {
		return
	}
	demandOf, written := demandsByPod(p.demands), 0
	for _, name := range slices.Sorted(maps.Keys(all)) {
		seats := map[*demand]int{}
		if n := p.byName[name]; n != nil && p.Settings.Up.Steer {
			for _, g := range n.Placed() {
				seats[demandOf[g.Pod]]++
			}
		}
		var stale []string
		for _, d := range p.demands {
			for _, pod := range all[name][d] {
				if seats[d]--; seats[d] < 0 {
					stale = append(stale, pod.Name)
				}
			}
		}
		// The scheduler may be preempting there for the same pod, which leaves the nomination looking like ours.
		if len(stale) == 0 || p.byName[name] != nil && slices.ContainsFunc(p.PodsOn(name), func(pod *state.Pod) bool { return pod.GoneBy > p.now }) {
			continue
		}
		p.wakeAt(p.now.Add(state.PlacingLimit))
		at := slices.IndexFunc(p.plan.Placements, func(o events.Placement) bool { return o.Node == name })
		if at < 0 {
			at, p.plan.Placements = len(p.plan.Placements), append(p.plan.Placements, events.Placement{Node: name})
		}
		p.plan.Placements[at].Withdrawn = stale
		if written += bytesOf(stale); written >= mostNameBytes {
			return
		}
	}
}
