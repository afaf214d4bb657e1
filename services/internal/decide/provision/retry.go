package provision

import (
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
)

// awaitRetries takes back the purchases that are of use only if a group whose last growth failed delivers this time.
// It may hold back a spread, or a pod that others must be near, and their new nodes would stand empty after every retry.
func (p *provisioner) awaitRetries() {
	retried := func(g *inventory.Group) bool { return g.FailedLast && g.Coming+g.Ordered > 0 }
	dependent := func(d *demand.Demand) bool { return d.Class.SpreadsWidely() || len(d.Class.Shape.Affinity) > 0 }
	if len(p.bought) == 0 || !slices.ContainsFunc(p.Inventory.Groups, retried) || !slices.ContainsFunc(p.buyers, dependent) {
		return
	}
	p.start.Undo()
	p.Order(p.bought...)
	p.ExpectRetriesToFail()
	empty := map[*inventory.Group]int{}
	for _, n := range placement.PlaceBest(p.Cluster, p.wanted).Nodes {
		if n.Member == nil && len(n.Placed()) == 0 {
			empty[n.Group]++
		}
	}
	var kept []placement.Purchase
	for _, purchase := range slices.Backward(p.bought) {
		if g := purchase.Offering.Group; empty[g] > 0 {
			empty[g]--
		} else {
			kept = append(kept, purchase)
		}
	}
	slices.Reverse(kept)
	p.placeWith(kept)
}
