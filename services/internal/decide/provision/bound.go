package provision

import (
	"math"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// blends is in how many steps LeastCost goes from counting memory alone to counting CPU alone.
const blends = 16

// LeastCost is a lower bound for what Buy would spend, and far quicker. It goes by CPU and memory alone,
// and leaves out the pods that could yet fit on a node that is there.
func LeastCost(r Request) (least int64) {
	offerings := list.Keep(r.Supply.Offerings, func(o *supply.Offering) bool { return o.Template != nil && r.open(o) })
	var cpu, memory int64
	for _, d := range r.Demands {
		pods := int64(r.needingNewNodes(d))
		cpu, memory = cpu+pods*d.Class.Shape.Requests["cpu"], memory+pods*(d.Class.Shape.Requests["memory"]/mebibyte)
	}
	if len(offerings) == 0 || cpu+memory == 0 {
		return 0
	}
	// holds is the part of the pods' requests that one node has room for.
	type holds struct{ cpu, memory float64 }
	parts := make([]holds, len(offerings))
	for i, o := range offerings {
		part := func(resource string, unit, needed int64) float64 {
			room := max(o.Template.Allocatable[resource]-o.Template.Overhead[resource], 0)/unit + 1
			return min(float64(room)/float64(max(needed, 1)), 1)
		}
		parts[i] = holds{part("cpu", 1, cpu), part("memory", mebibyte, memory)}
	}
	// The nodes must hold all of any blend of the two, and none is cheaper than the best rate for it.
	for blend := range blends + 1 {
		atBestRate := math.Inf(1)
		for i, o := range offerings {
			// The conversions keep a processor from fusing the steps, and so rounding otherwise than another.
			held := float64(float64(blend)*parts[i].cpu) + float64(float64(blends-blend)*parts[i].memory)
			atBestRate = min(atBestRate, float64(o.Cost)*blends/held)
		}
		least = max(least, int64(atBestRate))
	}
	return least
}

// needingNewNodes counts the pods of a demand for which the nodes that are there have no room, whatever else is placed.
func (r Request) needingNewNodes(d *demand.Demand) int {
	pods := d.Waiting()
	if d.Class.Independent() {
		return pods
	}
	for i := 0; i < len(r.Present) && pods > 0; i++ {
		if n := r.Present[i].Node; r.World.HasRoom(d.Class, n) {
			pods -= r.World.Holds(d.Class, n)
		}
	}
	return max(pods, 0)
}
