package plan

import (
	"cmp"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// swapTrials bounds how many sets of nodes one plan tries to replace.
	swapTrials = 160
	swapRest   = 12 * time.Hour
	mostSpares = 3
	swapHaste  = 200
)

// swap is old nodes, and the new ones that must be ready before they go.
type swap struct {
	old    []*candidate
	bought []purchase
	// only narrows the groups that it may buy from.
	only      accept
	oldCost   int64
	evictions int
}

// finishSwap drains the nodes whose replacements are ready.
func (s *shrinking) finishSwap() {
	waiting := keep(s.doomed(), func(n *node) bool { return n.removal.Stage == state.Waiting })
	if len(waiting) == 0 {
		return
	}
	arrived := !slices.ContainsFunc(s.binsOrderedAt(waiting[0].removal.At), func(bin state.PlannedNode) bool {
		return s.byName[bin.Node] == nil || !s.byName[bin.Node].ready()
	})
	homes := map[string]bool{}
	for _, n := range s.destinations {
		for _, g := range n.Placed() {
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
		if !arrived || slices.ContainsFunc(c.pods, func(pod *state.Pod) bool { return !homes[pod.Name] }) {
			return
		}
		old = append(old, c)
	}
	inRounds := s.roundsFor(old)
	for _, c := range old {
		if s.slots > 0 && c.group.size()-c.group.upcoming >= c.group.Min {
			s.memory.Removals = slices.DeleteFunc(s.memory.Removals, func(r state.Removal) bool { return r.Node == c.Name })
			s.remove(c, c.removal.Why, inRounds)
		}
	}
}

func (p *planner) binsOrderedAt(at events.Time) (bins []state.PlannedNode) {
	for _, growth := range p.memory.ScaleUps {
		if growth.At == at {
			bins = append(bins, growth.Nodes...)
		}
	}
	return bins
}

// startSwap begins one migration to a better tier, or one replacement by cheaper nodes, if the cluster is at rest.
func (s *shrinking) startSwap() {
	if len(s.memory.Removals) > 0 || len(s.plan.ScaleDown) > 0 || s.upStop != nil ||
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

func (w *swap) saving() int64 {
	saving := w.oldCost
	for _, bought := range w.bought {
		if prepaid := len(bought.draws) > len(bought.group.limits); prepaid {
			saving -= bought.group.cost / prepaidShare
		} else {
			saving -= bought.group.cost
		}
	}
	return saving
}

func (w *swap) worthwhile(thousandths int) bool {
	return w.saving() > 0 && w.saving()*1000 >= w.oldCost*int64(thousandths)
}

// trySwap returns the nodes that would take the old ones' pods, or nil if a pod or a budget forbids it.
func (s *shrinking) trySwap(old []*candidate, destinations []*node, only accept) *swap {
	defer s.world.Try().Undo()
	w := &swap{old: old, only: only}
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
	if len(old) > s.mostSwapped() || w.evictions > s.evictionsLeft() {
		return nil
	}
	demands := s.evacuate(nodes...)
	s.seat(demands, destinations)
	w.bought = s.purchases(s.buy(demands, destinations, only))
	if waitingIn(demands) > 0 || s.risksOtherNodes(w.bought) {
		return nil
	}
	return w
}

// risksOtherNodes says that a group which has failed lately would be tried together with others, whose nodes its next failure would waste.
func (s *shrinking) risksOtherNodes(bought []purchase) bool {
	failedLately := func(b purchase) bool {
		return slices.ContainsFunc(s.memory.Backoffs, func(backoff state.Backoff) bool { return backoff.NodeGroup == b.group.ID })
	}
	return slices.ContainsFunc(bought, failedLately) && slices.ContainsFunc(bought, func(b purchase) bool { return !failedLately(b) })
}

// secure adds spare nodes until the swap survives its rehearsal. It fails once the swap is no longer wanted.
func (s *shrinking) secure(w *swap, wanted func(*swap) bool) bool {
	for spares := 0; spares <= mostSpares && wanted(w); spares++ {
		survives, spare := s.rehearseSwap(w)
		if survives || spare == nil {
			return survives
		}
		w.bought = append(w.bought, spare...)
	}
	return false
}

// rehearseSwap also returns the cheapest node, if any, that would take a pod which the rehearsal strands.
func (s *shrinking) rehearseSwap(w *swap) (survives bool, spare []purchase) {
	defer s.world.Try().Undo()
	for _, bought := range w.bought {
		g := bought.group
		g.ordered = append(g.ordered, bought)
		spend(bought.draws, 1)
		s.world.OnUndo(func() {
			g.ordered = g.ordered[:len(g.ordered)-1]
			spend(bought.draws, -1)
		})
	}
	d := drill{rounds: s.roundsFor(w.old), stranded: func(d *demand) { spare = s.spareFor(d, w.only) }}
	for _, c := range w.old {
		d.nodes = append(d.nodes, c.node)
		s.retire(c.node)
	}
	survives = s.survives(d)
	return survives, spare
}

func (s *shrinking) spareFor(d *demand, only accept) []purchase {
	defer s.world.Try().Undo()
	class := s.classOf(d.class.Shape)
	probes := s.probe(func(g *group) bool { return s.cannotGrow(g) == nil && only(g) })
	takers := keep(s.groups, func(g *group) bool {
		_, allowed := s.rank(class, g)
		return allowed && probes[g] != nil && s.world.Fits(d.class, probes[g].Node)
	})
	if len(takers) == 0 {
		return nil
	}
	cheapest := slices.MinFunc(takers, func(a, b *group) int { return cmp.Compare(a.cost, b.cost) })
	peers := keep(s.peersOf(cheapest), func(g *group) bool { return slices.Contains(takers, g) })
	return s.purchases([]*node{s.try(slices.MinFunc(append(peers, cheapest), level(peers)))})
}

// mostSwapped is how many nodes a swap may take. Their drains must all begin in one plan.
func (s *shrinking) mostSwapped() int {
	return min(s.Settings.Replace.MaxNodes, s.Settings.Down.Parallelism)
}

func (s *shrinking) evictionsLeft() int {
	left := s.Settings.Replace.EvictionsPerHour
	for _, earlier := range s.memory.Replacements {
		if s.running(earlier.At.Add(time.Hour)) {
			left -= earlier.Evictions
		}
	}
	return left
}

func (s *shrinking) beginSwap(w *swap, why events.Reason) {
	s.order(w.bought, why)
	if !s.Settings.DryRun {
		s.memory.Replacements = append(s.memory.Replacements, state.Replacement{At: s.now, Evictions: w.evictions})
	}
	inRounds := s.roundsFor(w.old)
	for _, c := range w.old {
		// If the machine is still there by then, the swap has bought nodes in vain.
		if why.Code == reason.Replacement && !s.Settings.DryRun {
			s.memory.Unreplaceable[c.member.Machine.ID] = s.now.Add(swapRest)
		}
		s.retire(c.node)
		if len(w.bought) == 0 || s.preview {
			s.remove(c, why, inRounds)
			continue
		}
		c.waits = []events.Reason{reason.Because(why.Code, "it goes once its replacement is ready")}
		s.remember(state.Removal{
			Node: c.Name, NodeGroup: c.group.ID, Machine: c.member.Machine.ID, Stage: state.Waiting, Why: why, Patience: s.timeToReady(w.bought),
		})
	}
}

// timeToReady is the longest that any of these nodes may take to register and start.
func (p *planner) timeToReady(bought []purchase) (longest time.Duration) {
	for _, one := range bought {
		longest = max(longest, p.provisionTime(one.group)+option(one.group.Options.StartupTime, p.Settings.Nodes.StartupTime))
	}
	return longest
}
