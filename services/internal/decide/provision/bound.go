package provision

import (
	"math"

	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// LeastCost is a lower bound for what Buy would spend, and far quicker. It goes by CPU and memory alone,
// and leaves out the pods that could yet fit on a node that is there.
func LeastCost(r Request) (least int64) {
	offerings := list.Keep(r.Supply.Offerings, func(o *supply.Offering) bool { return o.Template != nil && r.open(o) })
	if len(offerings) == 0 {
		return 0
	}
	for resource, unit := range map[string]int64{"cpu": 1, "memory": mebibyte} {
		var needed int64
		for _, d := range r.Demands {
			if d.Class.Independent() {
				needed += d.Class.Shape.Requests[resource] / unit * int64(d.Waiting())
			}
		}
		// Either all is bought at the best rate, or the fewest nodes at the lowest price.
		var atBestRate, fewest, cheapest int64 = math.MaxInt64, math.MaxInt64, math.MaxInt64
		for _, o := range offerings {
			room := max(o.Template.Allocatable[resource]-o.Template.Overhead[resource], 0)/unit + 1
			atBestRate = min(atBestRate, needed/room*o.Cost+needed%room*o.Cost/room)
			fewest, cheapest = min(fewest, (needed+room-1)/room), min(cheapest, o.Cost)
		}
		least = max(least, atBestRate, fewest*cheapest)
	}
	return least
}
