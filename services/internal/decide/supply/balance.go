package supply

import (
	"cmp"

	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

// AnyLocation is the location policy that levels nothing.
const AnyLocation = "ANY"

// Balancing says which offerings are kept level with each other.
type Balancing struct{ rules settings.Balancing }

// BalanceKey is what offerings must share to be kept level with each other.
type BalanceKey struct {
	LocationPolicy string

	set            *inventory.Group
	capacity       Capacity
	tier, priority int
	outOfStock     bool
}

// BalanceKey returns an offering's.
func (l Balancing) BalanceKey(o *Offering) BalanceKey {
	return BalanceKey{
		LocationPolicy: cmp.Or(o.locationPolicy, o.LocationPolicy, l.rules.LocationPolicy),
		set:            o.Similar[0], capacity: o.Capacity, tier: o.Tier, priority: o.Priority, outOfStock: o.OutOfStock,
	}
}

// Levelled says whether an offering's location policy keeps zones level.
func (l Balancing) Levelled(o *Offering) bool { return l.BalanceKey(o).LocationPolicy != AnyLocation }

// InBand says whether a cost is no more than the price band above another.
func (l Balancing) InBand(cheap, dear int64) bool {
	return dear-cheap <= cheap*int64(l.rules.PriceBand)/1000
}

// CheaperFirst compares two costs, which are equal within the price band.
func (l Balancing) CheaperFirst(a, b int64) int {
	return list.TrueFirst(l.InBand(b, a), l.InBand(a, b))
}

// PriceAlike says whether price allows two similar groups to be kept level.
func (l Balancing) PriceAlike(a, b *Offering) bool {
	return a.PriceMicros == nil || b.PriceMicros == nil || l.InBand(min(a.Price, b.Price), max(a.Price, b.Price))
}

// Peers returns the offerings whose nodes are kept level with one's, itself included.
func (l Balancing) Peers(o *Offering) []*Offering {
	return list.Keep(o.Alike, func(other *Offering) bool { return LessPreferred(o, other) == 0 && l.PriceAlike(o, other) })
}

// SmallerFirst orders peers by where the next node should go: the smallest zone, then the smallest group.
func SmallerFirst(peers []*Offering) func(a, b *Offering) int {
	zones := map[string]int{}
	for _, o := range peers {
		zones[o.Zone] += o.Size()
	}
	return func(a, b *Offering) int { return cmp.Or(zones[a.Zone]-zones[b.Zone], a.Size()-b.Size()) }
}
