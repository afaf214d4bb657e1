package nominate

import (
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// steerable says whether kube-scheduler will honour nominations of the demand's pods.
// It counts a node's nominees as running there, so those with a spread would refuse
// each other; and whether a pod with affinity fits depends on who was tried before it.
func steerable(d *demand.Demand) bool {
	return d.Policy.Nominated && d.Class.Shape.Scheduler == "" && d.Class.Independent()
}

func unsteerable(d *demand.Demand) bool { return !steerable(d) }

func demandsByPod(demands []*demand.Demand) map[*state.Pod]*demand.Demand {
	index := map[*state.Pod]*demand.Demand{}
	for _, d := range demands {
		for _, classed := range d.Pods {
			index[classed.Pod] = d
		}
	}
	return index
}

// podPicker names the pods for the places on a node. The world only counts a demand's pods, so any will do.
type podPicker struct {
	nominees placement.Nominees
	demands  map[*state.Pod]*demand.Demand
	// free are the pods without a nomination.
	free map[*demand.Demand][]*state.Pod
}

func newPodPicker(demands []*demand.Demand, nominees placement.Nominees) *podPicker {
	demands = list.Keep(demands, steerable)
	p := &podPicker{nominees: nominees, demands: demandsByPod(demands), free: map[*demand.Demand][]*state.Pod{}}
	for _, d := range demands {
		for _, classed := range d.Pods {
			if classed.Pod.NominatedNode == "" {
				p.free[d] = append(p.free[d], classed.Pod)
			}
		}
	}
	return p
}

// podsFor returns a node's pods, and whether any of them has yet to be nominated.
func (p *podPicker) podsFor(n *inventory.Node) (names []string, missing bool) {
	named := map[*demand.Demand]int{}
	for _, placed := range n.Placed() {
		switch d := p.demands[placed.Pod]; {
		case d == nil:
		case named[d] < len(p.nominees[n.Name][d]):
			names = append(names, p.nominees[n.Name][d][named[d]].Name)
			named[d]++
		case len(p.free[d]) > 0:
			names, p.free[d], missing = append(names, p.free[d][0].Name), p.free[d][1:], true
			named[d]++
		}
	}
	return names, missing
}
