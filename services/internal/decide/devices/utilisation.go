package devices

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Utilisation is how much of one pool is allocated, in thousandths.
type Utilisation struct {
	Driver string
	Share  int
}

// Utilisation returns that of each of a node's own pools.
func (c *Cluster) Utilisation(node string) (all []Utilisation) {
	for _, p := range c.pools.byNode[node] {
		if p.devices() > 0 {
			all = append(all, Utilisation{p.driver, c.pools.share(p)})
		}
	}
	return all
}

// share goes by the fullest counter where devices are partitions, since then only a few can be in use at once.
func (p *pools) share(of *pool) int {
	type counter struct{ set, name string }
	totals, consumed := map[counter]int64{}, map[counter]int64{}
	var plain, plainHeld int64
	for _, s := range of.slices {
		spec := p.spec(s)
		for _, set := range spec.SharedCounters {
			for name, c := range set.Counters {
				totals[counter{set.Name, name}] = amountOf(c.Value)
			}
		}
		for _, d := range spec.Devices {
			held := slices.ContainsFunc(p.held[of.poolID], func(h events.AllocatedDevice) bool { return h.Device == d.Name })
			if len(d.ConsumesCounters) == 0 {
				plain++
			}
			if !held {
				continue
			}
			if len(d.ConsumesCounters) == 0 {
				plainHeld++
			}
			for _, set := range d.ConsumesCounters {
				for name, c := range set.Counters {
					consumed[counter{set.CounterSet, name}] += amountOf(c.Value)
				}
			}
		}
	}
	// Each counter set is a card, and weighs as much as a device that is not partitioned.
	bySet := map[string]int64{}
	for c, total := range totals {
		bySet[c.set] = max(bySet[c.set], min(consumed[c], total)*1000/max(total, 1))
	}
	sum, cards := plainHeld*1000, max(plain+int64(len(bySet)), 1)
	for _, share := range bySet {
		sum += share
	}
	// Rounding up keeps a node that is just over the threshold.
	return int((sum + cards - 1) / cards)
}

// amountOf is cut so that a thousand times it fits.
func amountOf(q resource.Quantity) int64 { return min(max(q.Value(), 0), 1<<50) }
