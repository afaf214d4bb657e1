package savings

import (
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// A fresh packing knows nothing of where pods are today. What follows spares the purchases and evictions that would change nothing.

// kinds has, by name, a key that is equal for pods that can take each other's places.
func (p *packing) kinds() map[string]string {
	kinds := make(map[string]string, len(p.moving))
	for _, n := range p.targets {
		for _, placed := range n.Placed() {
			if pod := p.moving[placed.Pod.Name]; pod != nil {
				kinds[pod.Name] = placed.Class.Key + " " + demand.OwnerOf(pod) + " " + pod.Spec.ID
			}
		}
	}
	return kinds
}

// standIns returns, for the nodes that the packing buys, an emptied node of the same group that does as well.
// Those with the most pods in common are paired first.
func (p *packing) standIns() map[*inventory.Node]string {
	type pair struct {
		bought *inventory.Node
		old    state.Host
		common int
	}
	kinds := p.kinds()
	present, byGroup := map[string]map[string]int{}, map[string][]state.Host{}
	for _, host := range p.emptied {
		byGroup[host.Machine.NodeGroup], present[host.Name] = append(byGroup[host.Machine.NodeGroup], host), map[string]int{}
	}
	for name, pod := range p.moving {
		present[pod.Node][kinds[name]]++
	}
	var pairs []pair
	for _, n := range list.Keep(p.targets, func(n *inventory.Node) bool { return n.Member == nil }) {
		wanted := map[string]int{}
		for _, placed := range n.Placed() {
			wanted[kinds[placed.Pod.Name]]++
		}
		for _, host := range byGroup[n.Group.ID] {
			one := pair{bought: n, old: host}
			for kind, count := range wanted {
				one.common += min(count, present[host.Name][kind])
			}
			pairs = append(pairs, one)
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return b.common - a.common })

	names, taken := map[*inventory.Node]string{}, map[string]bool{}
	for _, one := range pairs {
		if names[one.bought] == "" && !taken[one.old.Name] && p.doesAsWell(one.old, one.bought) {
			names[one.bought], taken[one.old.Name] = one.old.Name, true
		}
	}
	return names
}

// doesAsWell allows for a node that differs from its group's template.
func (p *packing) doesAsWell(old state.Host, bought *inventory.Node) bool {
	c := p.from.state.Cluster
	if !old.Ready || groups.Zone(old.Labels) != groups.Zone(bought.Labels) || *priceOf(c, old) > ptr.Deref(bought.Group.PriceMicros, 0) {
		return false
	}
	node, free := fit.Registered(c, old.Node), maps.Clone(old.Allocatable)
	use := func(pod *state.Pod) {
		state.Add(free, pod.Spec.Requests, -1)
		free["pods"]--
	}
	for _, pod := range c.PodsOn(old.Name) {
		if p.moving[pod.Name] == nil {
			use(pod)
		}
	}
	for _, placed := range bought.Placed() {
		if use(placed.Pod); !placed.Class.Accepts(node) {
			return false
		}
	}
	return !slices.ContainsFunc(slices.Collect(maps.Values(free)), func(amount int64) bool { return amount < 0 })
}

// homes gives each pod its node by name: the one that it is on, if that has a place for its kind.
func (p *packing) homes(names map[*inventory.Node]string) map[string]string {
	type place struct{ kind, node string }
	kinds, open := p.kinds(), map[place]int{}
	nodes := map[string][]string{} // by kind, once for each place
	for _, n := range p.targets {
		for _, placed := range n.Placed() {
			kind := kinds[placed.Pod.Name]
			open[place{kind, names[n]}]++
			nodes[kind] = append(nodes[kind], names[n])
		}
	}
	homes := make(map[string]string, len(p.moving))
	var evicted []string
	for _, name := range slices.Sorted(maps.Keys(p.moving)) {
		if here := (place{kinds[name], p.moving[name].Node}); open[here] > 0 {
			homes[name] = here.node
			open[here]--
		} else {
			evicted = append(evicted, name)
		}
	}
	for _, name := range evicted {
		kind := kinds[name]
		for open[place{kind, nodes[kind][0]}] == 0 {
			nodes[kind] = nodes[kind][1:]
		}
		homes[name] = nodes[kind][0]
		open[place{kind, homes[name]}]--
	}
	return homes
}
