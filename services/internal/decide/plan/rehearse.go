package plan

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// rehearsals is how many orders of arrival a drain must survive.
	rehearsals = 64
	// rehearsalWork bounds the pairs of pod and node that they look at.
	rehearsalWork = 300_000
	hostsPerZone  = 40
)

// drill is a drain to rehearse.
type drill struct {
	nodes  []*node
	rounds rounds
	// stranded, if set, is shown a pod without a place, in the world that has none.
	stranded func(*demand)
}

func (d drill) placedAll(left []*demand) bool {
	if len(left) > 0 && d.stranded != nil {
		d.stranded(left[0])
	}
	return len(left) == 0
}

// survives says whether all pods would find a place if these nodes, and those
// that are going already, were drained. It is not enough that a packing exists:
// the scheduler takes pods as they come and puts each on an empty node, and a
// pod that it strands would buy the node back.
func (s *shrinking) survives(d drill) bool {
	defer s.world.Try().Undo()
	going, destinations := slices.Concat(s.going, d.nodes), slices.Clone(s.destinations)
	if !s.seatsAll(going, d) {
		return false
	}
	for _, g := range s.groups {
		for range g.ordered {
			destinations = append(destinations, s.imagine(g))
		}
	}
	displaced := s.evacuate(going...)
	destinations, plenty := s.contested(displaced, destinations)
	if plenty {
		return true
	}
	random := rand.New(rand.NewPCG(1, 1))
	r := rehearsal{scheduler: s.drainScheduler(destinations, random), drill: d, evicted: make([][]*demand, len(d.rounds)+1), random: random}
	for _, demand := range displaced {
		round := d.rounds.of(demand.weight)
		r.evicted[round] = append(r.evicted[round], demand)
	}
	// With many pods and many nodes to choose from, one order is much like another.
	plays := max(min(rehearsals, rehearsalWork/max(waitingIn(displaced)*len(destinations), 1)), 2)
	for i := range plays {
		// Drains may run together or one by one, and spread then counts the pods that have yet to go.
		turns := map[string]int{}
		for at, turn := range r.random.Perm(len(going)) {
			turns[going[at].Name] = turn * (i % 2)
		}
		// A pod is stranded when it comes last, so each of the largest takes that turn.
		last := -1
		if i < plays/2 {
			last = i / 2 % 4
		}
		if !r.play(turns, last) {
			return false
		}
	}
	return true
}

// seatsAll says whether the next plan would find room for every pod, and so not call the drains off.
func (s *shrinking) seatsAll(going []*node, d drill) bool {
	defer s.world.Try().Undo()
	displaced := s.evacuate(keep(s.nodes, func(n *node) bool { return slices.Contains(going, n) })...)
	s.seatAll(slices.Concat(displaced, s.seated))
	return d.placedAll(keep(displaced, func(d *demand) bool { return d.waiting() > 0 })) && waitingIn(s.seated) <= s.unseated
}

// seatAsRehearsed seats all pods the scheduler's way, the largest first, or none. Halfway through
// a swap the packing that it was bought for no longer holds, and must not call it off.
func (p *planner) seatAsRehearsed(demands []*demand, nodes []*node) bool {
	const tries = 4
	halfway := func(r state.Removal) bool { return r.Stage == state.Evicting && r.InRounds }
	if !slices.ContainsFunc(p.memory.Removals, halfway) || tries*waitingIn(demands)*len(nodes) > rehearsalWork {
		return false
	}
	queue := queueOf(demands)
	slices.SortStableFunc(queue, func(a, b *demand) int { return cmp.Compare(b.weight, a.weight) })
	played := p.drainScheduler(nodes, rand.New(rand.NewPCG(1, 1)))
	mark := p.world.Try()
	for range tries {
		if len(played.bindAll(queue)) == 0 {
			return true
		}
		mark.Undo()
	}
	return false
}

// contested returns the emptiest nodes that take each pod, in every zone.
// plenty says that no pod can run out of nodes, whatever the order.
func (s *shrinking) contested(demands []*demand, destinations []*node) (nodes []*node, plenty bool) {
	byZone := map[string][]*node{}
	for _, n := range slices.Backward(destinations) {
		zone := groups.Zone(n.Labels)
		byZone[zone] = append(byZone[zone], n)
	}
	total, wanted := waitingIn(demands), map[*node]bool{}
	plenty = true
	for _, d := range demands {
		found := 0
		for _, inZone := range byZone {
			enough := found + min(total, max(hostsPerZone, len(d.pods)))
			for _, n := range inZone {
				if s.world.FitsHost(d.class, n.Node) {
					if wanted[n], found = true, found+1; found == enough {
						break
					}
				}
			}
		}
		plenty = plenty && d.class.Solitary() && len(d.class.WideKeys()) == 0 && found >= total
	}
	return keep(destinations, func(n *node) bool { return wanted[n] }), plenty
}

// rehearsal plays the scheduler on the nodes that evicted pods would compete for.
type rehearsal struct {
	scheduler
	drill drill
	// evicted are the demands of each round, the largest first.
	evicted [][]*demand
	random  *rand.Rand
}

// play evicts each round's pods, in their nodes' turns, and says whether all were bound.
// They come in random order, but for the round's demand with the index last.
func (r rehearsal) play(turns map[string]int, last int) bool {
	defer r.world.Try().Undo()
	for _, d := range slices.Concat(r.evicted...) {
		for _, g := range d.pods {
			r.linger(g, 1)
		}
	}
	var queue []*demand
	for _, demands := range r.evicted {
		isLast := func(d *demand) bool { return last >= 0 && d == demands[last%len(demands)] }
		for turn := range len(turns) {
			pending := len(queue)
			for _, d := range demands {
				for _, g := range keep(d.pods, func(g fit.ClassedPod) bool { return turns[g.Pod.Node] == turn }) {
					r.linger(g, -1)
					queue = append(queue, d)
				}
			}
			if len(queue) > pending {
				queue = r.schedule(queue, isLast)
			}
		}
	}
	return r.drill.placedAll(queue)
}

func (r rehearsal) linger(g fit.ClassedPod, sign int) {
	if from := r.byName[g.Pod.Node]; from != nil {
		r.world.Linger(g.Class, from.Node, sign)
	}
}

// schedule returns the pods that stay pending.
func (r rehearsal) schedule(queue []*demand, isLast func(*demand) bool) []*demand {
	r.random.Shuffle(len(queue), func(a, b int) { queue[a], queue[b] = queue[b], queue[a] })
	slices.SortStableFunc(queue, func(a, b *demand) int { return before(isLast(b), isLast(a)) })
	return r.bindAll(queue)
}
