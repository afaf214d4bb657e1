package plan

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// mostSearches is how many vain searches, each among other sets of nodes, are followed by another.
	// After those, a change brings only the first search again, so that a cluster comes to rest.
	mostSearches = 6
	searchPause  = 30 * time.Second
)

// replace tries sets of the nodes that waste most, and takes the one that saves most.
func (s *shrinking) replace(movable []*candidate) {
	settled := keep(movable, func(c *candidate) bool {
		age := option(c.group.options().UnneededTime, s.Settings.Down.UnneededTime)
		ownThreshold := c.group.options().Threshold != nil && c.busy()
		return !s.running(s.memory.Unreplaceable[c.member.Machine.ID]) && !c.group.prepaid() && !ownThreshold && (s.preview || !s.running(c.member.Created.Add(age)))
	})
	waste := map[*candidate]int64{}
	for _, c := range settled {
		waste[c] = c.group.cost - s.fairCost(c)
	}
	slices.SortStableFunc(settled, func(a, b *candidate) int { return cmp.Compare(waste[b], waste[a]) })
	var best *swap
	searches := &s.memory.Searches
	if searches.Vain > 0 && searches.Vain <= mostSearches && s.running(searches.Last.Add(searchPause)) {
		return
	}
	search := searches.Vain % (mostSearches + 1)
	random := rand.New(rand.NewPCG(1, uint64(search)))
	for trial := 0; trial < min(swapTrials, 4*len(settled)) && (best == nil || trial < swapTrials/2); trial++ {
		old := s.mix(settled, search, trial, random)
		// The scheduler mixes pods over new nodes of several sizes, so every other trial buys one size.
		var sizes []*group
		if trial%2 == 0 && trial > 0 {
			sizes = s.groups[random.IntN(len(s.groups))].set
		}
		best = cmp.Or(s.replacement(old, sizes, best), best)
	}
	if best == nil {
		if len(settled) > 1 && searches.Vain <= mostSearches {
			*searches = state.Searches{Vain: searches.Vain + 1, Last: s.now}
			s.wakeAt(s.now.Add(searchPause))
		}
		return
	}
	// A node that adds nothing to the saving would be drained in vain.
	for _, c := range slices.Clone(best.old) {
		if fewer := keep(best.old, func(o *candidate) bool { return o != c }); len(fewer) > 0 {
			best = cmp.Or(s.replacement(fewer, nil, best), best)
		}
	}
	saving := fmt.Sprintf("%d%% of their size", best.saving()*100/best.oldCost)
	if best.old[0].group.PriceMicros != nil {
		saving = fmt.Sprintf("%.2f an hour", hourly(best.saving()))
	}
	s.beginSwap(best, reason.Because(reason.Replacement, "swapping %s for %d saves %s, at the cost of %s",
		plural(len(best.old), "node"), len(best.bought), saving, plural(best.evictions, "eviction")))
}

// replacement returns a safe swap of these nodes, if one saves more than the best so far, or as much with fewer evictions.
func (s *shrinking) replacement(old []*candidate, among []*group, best *swap) *swap {
	noWorse := func(g *group) bool {
		return !g.short && (among == nil || slices.Contains(among, g)) && !slices.ContainsFunc(old, func(c *candidate) bool {
			return g.priority > c.group.priority || g.class == c.group.class && g.standing().tier > c.group.heldTier()
		})
	}
	better := func(w *swap) bool {
		return w.worthwhile(s.Settings.Replace.MinSaving) && (best == nil || cmp.Or(cmp.Compare(w.saving(), best.saving()), best.evictions-w.evictions) > 0) && s.keepsZones(w)
	}
	w := s.trySwap(old, s.destinations, noWorse)
	if w == nil || !s.secure(w, better) {
		return nil
	}
	return w
}

// mix picks the nodes for one trial: in turn the next most wasteful alone, and
// some at random, because nodes that are full in different ways pack best together.
func (s *shrinking) mix(byWaste []*candidate, search, trial int, random *rand.Rand) []*candidate {
	most := s.mostSwapped()
	switch {
	case search > 0:
	case trial == 0:
		return first(byWaste, most)
	case trial%4 == 1:
		return byWaste[trial/4 : trial/4+1]
	}
	var old []*candidate
	taken := map[*group]int{}
	// Most sets are refused for unlevelling their zones, unless the largest groups give first.
	largest := func(g *group) bool {
		return !slices.ContainsFunc(s.peersOf(g), func(peer *group) bool { return peer.size()-taken[peer] > g.size()-taken[g] })
	}
	for want, draws := min(1+random.IntN(most)+random.IntN(most), most), 0; len(old) < want && draws < 4*want; draws++ {
		if c := byWaste[random.IntN(1+random.IntN(len(byWaste)))]; !slices.Contains(old, c) && (largest(c.group) || random.IntN(4) == 0) {
			old = append(old, c)
			taken[c.group]++
		}
	}
	return old
}

// fairCost is what a node's pods would cost as a part of the group that suits them best.
func (s *shrinking) fairCost(c *candidate) int64 {
	least := c.group.cost
	for _, g := range s.groups {
		if g.template == nil {
			continue
		}
		var share int64
		for resource, amount := range s.Loads[c.Name].Requested.All() {
			share = max(share, min(amount, 1<<40)*1000/max(g.template.Allocatable[resource], 1))
		}
		least = min(least, g.cost*min(share, 1_000_000)/1000)
	}
	return least
}

// keepsZones says that a swap leaves no zone without a node, and no similar set less level than it may be.
func (s *shrinking) keepsZones(w *swap) bool {
	change := map[*group]int{}
	for _, c := range w.old {
		change[c.group]--
	}
	for _, bought := range w.bought {
		change[bought.group]++
	}
	skew := func(set []*group, change map[*group]int) int {
		var sizes []int
		for _, g := range set {
			sizes = append(sizes, g.size()+change[g])
		}
		return slices.Max(sizes) - slices.Min(sizes)
	}
	for g := range change {
		stays := func(other *group) bool { return other.zone == g.zone && other.size()+change[other] > 0 }
		peers := s.peersOf(g)
		if s.peerage(g).policy != anyLocation && (!slices.ContainsFunc(s.groups, stays) || skew(peers, change) > max(skew(peers, nil), 1)) {
			return false
		}
	}
	return true
}
