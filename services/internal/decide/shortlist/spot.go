package shortlist

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

const (
	// spotShare is the most that one spot type takes of a plan's cores, in percent, where there are leastSpotTypes to choose from.
	spotShare      = 40
	leastSpotTypes = 3
	// smallNode is the size, in millicores, up to which a purchase is not worth splitting among types.
	smallNode = 16_000
)

// limitSpot bounds the nodes of each spot option, and returns how many millicores one type may have, or 0 for any number.
// The share grows if the types are too few, or their nodes too large, for it.
func (e *estimator) limitSpot(options []*option) (share int64) {
	spot := list.Keep(options, func(o *option) bool { return o.spotCores > 0 })
	if len(spot) < leastSpotTypes {
		return 0
	}
	unlimited, most := e.estimate(options, trialHaste), map[*option]int64{}
	oneNode := int64(smallNode)
	for i := range e.wishes {
		if taking := list.Keep(spot, func(o *option) bool { return o.takes[i] }); len(taking) > 0 {
			oneNode = max(oneNode, slices.MinFunc(taking, func(a, b *option) int { return cmp.Compare(a.bin.Cost, b.bin.Cost) }).spotCores)
		}
	}
	for _, o := range spot {
		most[o] = o.most
	}
	for share = unlimited.spotCores * spotShare / 100; share > 0; share += share / 4 {
		for _, o := range spot {
			o.most = min(most[o], max(share, min(o.spotCores, oneNode))/o.spotCores)
		}
		if share >= unlimited.spotCores || e.estimate(options, trialHaste).unplaced <= unlimited.unplaced {
			break
		}
	}
	return share
}

// spreadSpot keeps one interruption from taking most of what a plan buys in created spot groups.
func spreadSpot(c *placement.Cluster, wishes []*wish, cores int64) {
	byType := map[string][]*supply.Offering{}
	for _, o := range c.Supply.Listed {
		wanted := func(w *wish) bool { return slices.Contains(w.existing, o) }
		if o.Origin != nil && o.Spot() && o.Open() && (o.Creation != nil || slices.ContainsFunc(wishes, wanted)) {
			byType[o.MachineType] = append(byType[o.MachineType], o)
		}
	}
	if len(byType) < leastSpotTypes || cores == 0 {
		return
	}
	for name, offerings := range byType {
		why := reason.Because(reason.ClusterLimit, "spot nodes are spread over several machine types, and %s already has its share", name)
		supply.CapCores(offerings, &supply.Limit{Left: max(cores, offerings[0].Template.Capacity["cpu"]), Why: why})
	}
}

// StaysSpread says that, of spot cores which are spread over enough types, a change takes no type above its share.
func StaysSpread(before, change map[string]int64) bool {
	var total int64
	for _, cores := range before {
		total += cores
	}
	for name, more := range change {
		if len(before) >= leastSpotTypes && more > 0 && before[name]+more > total*spotShare/100 {
			return false
		}
	}
	return true
}
