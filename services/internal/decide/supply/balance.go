package supply

import (
	"cmp"

	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
)

// AnyLocation is the location policy that levels nothing.
const AnyLocation = "ANY"

// BalanceKey is what offerings must share to be kept level with each other.
type BalanceKey struct {
	LocationPolicy string

	set            *inventory.Group
	capacity       Capacity
	tier, priority int
	outOfStock     bool
}

// BalanceKey returns an offering's.
func (s *Supply) BalanceKey(o *Offering) BalanceKey {
	return BalanceKey{
		LocationPolicy: cmp.Or(o.locationPolicy, o.LocationPolicy, s.cluster.Settings.Balancing.LocationPolicy),
		set:            o.Similar[0], capacity: o.Capacity, tier: o.Tier, priority: o.Priority, outOfStock: o.OutOfStock,
	}
}

// Levelled says whether an offering's location policy keeps zones level.
func (s *Supply) Levelled(o *Offering) bool { return s.BalanceKey(o).LocationPolicy != AnyLocation }

// InBand says whether a cost is no more than the price band above another.
func (s *Supply) InBand(cheap, dear int64) bool {
	return dear-cheap <= cheap*int64(s.cluster.Settings.Balancing.PriceBand)/1000
}

// CheaperFirst compares two costs, which are equal within the price band.
func (s *Supply) CheaperFirst(a, b int64) int { return list.TrueFirst(s.InBand(b, a), s.InBand(a, b)) }

// PriceAlike says whether price allows two similar groups to be kept level.
func (s *Supply) PriceAlike(a, b *Offering) bool {
	return a.PriceMicros == nil || b.PriceMicros == nil || s.InBand(min(a.Price, b.Price), max(a.Price, b.Price))
}

// Peers returns the offerings whose nodes are kept level with one's, itself included.
func (s *Supply) Peers(o *Offering) []*Offering {
	return list.Keep(o.Alike, func(other *Offering) bool { return LessPreferred(o, other) == 0 && s.PriceAlike(o, other) })
}

// SmallerFirst orders peers by where the next node should go: the smallest zone, then the smallest group.
func SmallerFirst(peers []*Offering) func(a, b *Offering) int {
	zones := map[string]int{}
	for _, o := range peers {
		zones[o.Zone] += o.Size()
	}
	return func(a, b *Offering) int { return cmp.Or(zones[a.Zone]-zones[b.Zone], a.Size()-b.Size()) }
}
