package provision

import (
	"math/rand/v2"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

const (
	// spareOrders is in how many orders of arrival a second purchase must take all its pods.
	spareOrders = 8
	// mostSpareRounds bounds how often spare nodes are added.
	mostSpareRounds = 6
	// spareWork bounds the pairs of pod and node that each round looks at.
	spareWork = 4_000_000
	// spareHaste divides the packer's effort.
	spareHaste = 50
)

// addSpares is for pods that the scheduler has left over on the nodes that were bought for them. It would leave some
// over again on a tight packing, and they would wait for a third boot. So the nodes for those are bought now.
func (p *provisioner) addSpares() {
	if len(p.bought) == 0 || !slices.ContainsFunc(p.buyers, func(d *demand.Demand) bool { return leftOver(p.Inventory, d) }) {
		return
	}
	bought, random := p.bought, rand.New(rand.NewPCG(1, 1))
	for range mostSpareRounds {
		spares := p.sparesFor(bought, random)
		if len(spares) == 0 {
			break
		}
		bought = slices.Concat(bought, spares)
	}
	p.placeWith(bought)
}

// sparesFor simulates the scheduler on a purchase. Of the orders of arrival that strand pods, it returns the cheapest nodes for one.
func (p *provisioner) sparesFor(bought []placement.Purchase, random *rand.Rand) (spares []placement.Purchase) {
	p.start.Undo()
	p.Order(bought...)
	present, _ := placement.PlaceNominees(p.Cluster, p.wanted)
	hosts := list.Keep(present.Nodes, func(n *inventory.Node) bool {
		return slices.ContainsFunc(p.buyers, func(d *demand.Demand) bool { return p.World.FitsHost(d.Class, n.Node) })
	})
	workPerOrder := demand.Waiting(p.buyers)*len(hosts)*len(bought)/2 + 1
	for order := range min(spareOrders, spareWork/workPerOrder) {
		trial := p.Try()
		p.simulateArrival(hosts, order%4 != 1, random)
		more := p.Purchases(Buy(Request{Cluster: p.Cluster, Demands: p.buyers, Present: hosts, Haste: spareHaste}))
		if len(more) > 0 && (spares == nil || placement.CostOf(more) < placement.CostOf(spares)) {
			spares = more
		}
		trial.Undo()
	}
	for i := range spares {
		spares[i].Pods, spares[i].Assignments = nil, nil
		spares[i].Why = reason.Because(reason.PendingPods, "some of these pods stayed pending after the last scale-up, so this adds spare room")
	}
	return spares
}

// simulateArrival binds the pods in a random order, while the nodes that are not ready come one by one, or all at once.
func (p *provisioner) simulateArrival(hosts []*inventory.Node, oneByOne bool, random *rand.Rand) {
	ready := list.Count(hosts, (*inventory.Node).Ready)
	pending, coming := placement.QueueOf(p.buyers), hosts[ready:]
	random.Shuffle(len(pending), func(a, b int) { pending[a], pending[b] = pending[b], pending[a] })
	random.Shuffle(len(coming), func(a, b int) { coming[a], coming[b] = coming[b], coming[a] })
	if !oneByOne {
		ready = len(hosts)
	}
	for ; ready <= len(hosts); ready++ {
		pending = placement.NewDrainScheduler(p.Cluster, hosts[:ready], random).BindAll(pending)
	}
}

// leftOver says that a demand's pods were pending before the latest nodes arrived.
func leftOver(inv *inventory.Inventory, d *demand.Demand) bool {
	first := inv.Memory.Arrivals.First
	isNew := func(pod fit.ClassedPod) bool { return pod.Pod.Created >= first.Add(-time.Second) }
	return first != 0 && d.IsPending() && !slices.ContainsFunc(d.Pods, isNew)
}
