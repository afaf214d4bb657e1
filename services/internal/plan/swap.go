package plan

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/reason"
	"evenkeel.dev/evenkeel/services/internal/state"
)

const (
	// swapTrials bounds how many sets of nodes one plan tries to replace.
	swapTrials = 160
	swapHaste  = 20
)

// swap is old nodes, and the new ones that must be ready before they go.
type swap struct {
	old              []*candidate
	bought           []purchase
	oldCost, newCost int64
	evictions        int
}

// finishSwap drains the nodes whose replacements are ready.
func (s *shrinking) finishSwap() {
	waiting := keep(s.doomed(), func(n *node) bool { return n.removal.Stage == state.Waiting })
	if len(waiting) == 0 {
		return
	}
	homes := map[string]bool{}
	for _, n := range s.destinations {
		for _, g := range n.Guests() {
			homes[g.Pod.Name] = true
		}
	}
	var old []*candidate
	for _, n := range waiting {
		c := &candidate{node: n, pods: s.movers(n)}
		c.disruptions = s.disruptionsOf(c.pods)
		if len(s.podBlockers(n)) > 0 || n.member.Pinned != "" || n.group.RollingOut || n.group.Paused != "" {
			s.abandonSwap()
			return
		}
		if slices.ContainsFunc(c.pods, func(pod *state.Pod) bool { return !homes[pod.Name] }) {
			return
		}
		old = append(old, c)
	}
	for _, c := range old {
		if s.slots > 0 && c.group.size()-c.group.upcoming >= c.group.Min {
			s.memory.Removals = slices.DeleteFunc(s.memory.Removals, func(r state.Removal) bool { return r.Node == c.Name })
			s.remove(c, c.removal.Why)
		}
	}
}

// startSwap begins one migration to a better tier, or one replacement by cheaper nodes, if the cluster is at rest.
func (s *shrinking) startSwap() {
	if len(s.memory.Removals) > 0 || len(s.plan.ScaleDown) > 0 || s.upStop() != nil ||
		slices.ContainsFunc(s.groups, func(g *group) bool { return g.upcoming+len(g.ordered) > 0 }) {
		return
	}
	calm := map[*group]bool{}
	for _, g := range s.groups {
		calm[g] = g.template != nil && len(s.coolDowns(g)) == 0
	}
	movable := keep(s.all, func(c *candidate) bool {
		return len(c.blockers) == 0 && c.ready() && calm[c.group] && len(c.pods) > 0 && len(s.spent.blockers(c.disruptions)) == 0
	})
	s.haste = swapHaste
	defer func() { s.haste = 0 }()
	if !s.migrate(movable) && s.Settings.Replace.Enabled && len(s.plan.Unneeded) == 0 {
		s.replace(movable)
	}
}

// migrate moves the pods of the worst tier to a better one that can grow.
func (s *shrinking) migrate(movable []*candidate) bool {
	stranded := keep(movable, func(c *candidate) bool {
		class := c.group.class
		return class != nil && class.ActiveMigration && slices.ContainsFunc(s.groups, func(g *group) bool { return s.improvesOn(g, c.group) })
	})
	slices.SortStableFunc(stranded, func(a, b *candidate) int { return s.lessPreferred(a.group, b.group) })
	var best *swap
	for _, c := range first(stranded, swapTrials/4) {
		old := []*candidate{c}
		if best != nil {
			if s.lessPreferred(c.group, best.old[0].group) != 0 || c.group.class != best.old[0].group.class {
				break
			}
			old = append(slices.Clone(best.old), c)
		}
		from := c.group
		better := keep(s.destinations, func(n *node) bool {
			return n.group != nil && n.group.class == from.class && n.group.heldTier() < from.heldTier()
		})
		if w := s.trySwap(old, better, func(g *group) bool { return s.improvesOn(g, from) }); w != nil && s.swapSurvives(w) {
			best = w
		}
	}
	if best != nil {
		s.beginSwap(best, reason.Because(reason.Migration, "ComputeClass %s moves %s from %s to a more preferred tier",
			best.old[0].group.class.Name, plural(best.evictions, "pod"), plural(len(best.old), "node")))
	}
	return best != nil
}

func (s *shrinking) improvesOn(g, from *group) bool {
	return g.class == from.class && !g.short && s.cannotGrow(g) == nil && g.standing().tier < from.heldTier()
}

// replace tries sets of the nodes that waste most, and takes the one that saves most.
func (s *shrinking) replace(movable []*candidate) {
	settled := keep(movable, func(c *candidate) bool {
		age := option(c.group.options().UnneededTime, s.Settings.Down.UnneededTime)
		ownThreshold := c.group.options().Threshold != nil && c.busy()
		return !c.group.prepaid() && !ownThreshold && (s.preview || !s.running(c.member.Created.Add(age)))
	})
	waste := map[*candidate]int64{}
	for _, c := range settled {
		waste[c] = c.group.cost - s.fairCost(c)
	}
	slices.SortStableFunc(settled, func(a, b *candidate) int { return cmp.Compare(waste[b], waste[a]) })
	var best *swap
	random := rand.New(rand.NewPCG(1, 1))
	for trial := 0; trial < min(swapTrials, 4*len(settled)) && (best == nil || trial < swapTrials/8); trial++ {
		old := mix(settled, trial, s.Settings.Replace.MaxNodes, random)
		noWorse := func(g *group) bool {
			return !g.short && !slices.ContainsFunc(old, func(c *candidate) bool {
				return g.priority > c.group.priority || g.class == c.group.class && g.standing().tier > c.group.heldTier()
			})
		}
		w := s.trySwap(old, s.destinations, noWorse)
		if w != nil && w.worthwhile(s.Settings.Replace.MinSaving) && (best == nil || w.saving() > best.saving()) && s.keepsZones(w) && s.swapSurvives(w) {
			best = w
		}
	}
	if best == nil {
		return
	}
	saving := fmt.Sprintf("%d%% of their size", best.saving()*100/best.oldCost)
	if best.old[0].group.PriceMicros != nil {
		saving = fmt.Sprintf("%.2f an hour", hourly(best.saving()))
	}
	s.beginSwap(best, reason.Because(reason.Replacement, "swapping %s for %d saves %s, at the cost of %s",
		plural(len(best.old), "node"), len(best.bought), saving, plural(best.evictions, "eviction")))
}

// mix picks the nodes for one trial: in turn the next most wasteful alone, and
// some at random, because nodes that are full in different ways pack best together.
func mix(byWaste []*candidate, trial, most int, random *rand.Rand) []*candidate {
	switch {
	case trial == 0:
		return first(byWaste, most)
	case trial%4 == 1:
		return byWaste[trial/4 : trial/4+1]
	}
	var old []*candidate
	for range 1 + random.IntN(most) + random.IntN(most) {
		if c := byWaste[random.IntN(1+random.IntN(len(byWaste)))]; len(old) < most && !slices.Contains(old, c) {
			old = append(old, c)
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
		for resource, amount := range s.Loads[c.Name].Requested {
			share = max(share, min(amount, 1<<40)*1000/max(g.template.Allocatable[resource], 1))
		}
		least = min(least, g.cost*min(share, 1_000_000)/1000)
	}
	return least
}

func (w *swap) saving() int64 { return w.oldCost - w.newCost }

func (w *swap) worthwhile(thousandths int) bool {
	return w.saving() > 0 && w.saving()*1000 >= w.oldCost*int64(thousandths)
}

// trySwap returns the nodes that would take the old ones' pods, or nil if a pod or a budget forbids it.
func (s *shrinking) trySwap(old []*candidate, destinations []*node, only accept) *swap {
	defer s.world.Rollback(s.world.Mark())
	w := &swap{old: old}
	var nodes []*node
	spent := disruptions{}
	for _, c := range old {
		if len(spent.blockers(c.disruptions)) > 0 || len(s.floorBlockers(c.node)) > 0 {
			return nil
		}
		spent.add(c.disruptions)
		s.retire(c.node)
		nodes, w.oldCost, w.evictions = append(nodes, c.node), w.oldCost+c.group.cost, w.evictions+len(c.pods)
	}
	if len(old) > s.Settings.Replace.MaxNodes || w.evictions > s.evictionsLeft() {
		return nil
	}
	demands := s.evacuate(nodes...)
	s.seat(demands, destinations)
	w.bought = s.purchases(s.buy(demands, destinations, only))
	if waitingIn(demands) > 0 {
		return nil
	}
	for _, bought := range w.bought {
		if len(bought.draws) > len(bought.group.limits) {
			w.newCost += bought.group.cost / prepaidShare
		} else {
			w.newCost += bought.group.cost
		}
	}
	return w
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

func (s *shrinking) swapSurvives(w *swap) bool {
	for _, bought := range w.bought {
		g := bought.group
		g.ordered = append(g.ordered, bought)
		defer func() { g.ordered = g.ordered[:len(g.ordered)-1] }()
	}
	var nodes []*node
	for _, c := range w.old {
		nodes = append(nodes, c.node)
	}
	return s.survives(nodes)
}

func (s *shrinking) evictionsLeft() int {
	left := s.Settings.Replace.EvictionsPerHour
	for _, earlier := range s.memory.Swaps {
		if s.running(earlier.At.Add(time.Hour)) {
			left -= earlier.Evictions
		}
	}
	return left
}

func (s *shrinking) beginSwap(w *swap, why events.Reason) {
	s.order(w.bought, why)
	if !s.Settings.DryRun {
		s.memory.Swaps = append(s.memory.Swaps, state.Swap{At: s.now, Evictions: w.evictions})
	}
	for _, c := range w.old {
		s.retire(c.node)
		if len(w.bought) == 0 || s.preview {
			s.remove(c, why)
			continue
		}
		c.waits = []events.Reason{reason.Because(why.Code, "it goes once its replacement is ready")}
		s.remember(state.Removal{Node: c.Name, NodeGroup: c.group.ID, Machine: c.member.Machine.ID, Stage: state.Waiting, Why: why})
	}
}
