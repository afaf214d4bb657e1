package plan

import (
	"math/rand/v2"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/groups"
)

const (
	// rehearsals is how many orders of arrival a drain must survive.
	rehearsals = 64
	// rehearsalWork bounds the pairs of pod and node that they look at.
	rehearsalWork = 300_000
	hostsPerZone  = 40
	// otherScores is how far the scheduler's other wishes may move a node's score.
	otherScores    = 300
	softTaintScore = 3000
)

// survives says whether all pods would find a place if these nodes, and those
// that are going already, were drained. It is not enough that a packing exists:
// the scheduler takes pods as they come and puts each on an empty node, and a
// pod that it strands would buy the node back.
func (s *shrinking) survives(nodes []*node) bool {
	defer s.world.Rollback(s.world.Mark())
	going, destinations := slices.Concat(s.going, nodes), slices.Clone(s.destinations)
	if !s.seatsAll(going) {
		return false
	}
	for _, g := range s.groups {
		for range g.ordered {
			destinations = append(destinations, s.imagine(g))
		}
	}
	mark := s.world.Mark()
	displaced := s.evacuate(going...)
	destinations, plenty := s.contested(displaced, destinations)
	s.world.Rollback(mark)

	// With many pods and many nodes to choose from, one order is much like another.
	rounds := max(min(rehearsals, rehearsalWork/max(waitingIn(displaced)*len(destinations), 1)), 2)
	r := rehearsal{s, destinations, rand.New(rand.NewPCG(1, 1))}
	for i := 0; i < rounds && !plenty; i++ {
		// Drains may run together or one by one, and spread then counts the pods that have yet to go.
		r.random.Shuffle(len(going), func(a, b int) { going[a], going[b] = going[b], going[a] })
		together := []int{len(going), 1}[i%2]
		// A pod is stranded when it comes last, so each of the largest takes that turn.
		last := ""
		if i < rounds/2 {
			last = displaced[i/2%min(len(displaced), 4)].key()
		}
		if !r.play(going, together, last) {
			return false
		}
	}
	return true
}

// seatsAll says whether the next plan would find room for every pod, and so not call the drains off.
func (s *shrinking) seatsAll(going []*node) bool {
	defer s.world.Rollback(s.world.Mark())
	displaced := s.evacuate(keep(s.nodes, func(n *node) bool { return slices.Contains(going, n) })...)
	s.seatAll(slices.Concat(displaced, s.seated))
	return waitingIn(displaced) == 0 && waitingIn(s.seated) <= s.unseated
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
	*shrinking
	hosts  []*node
	random *rand.Rand
}

// play drains nodes, so many together, and says whether all their pods were bound.
// They come in random order, but for those of one class.
func (r rehearsal) play(going []*node, together int, last string) bool {
	defer r.world.Rollback(r.world.Mark())
	var queue []*demand
	for nodes := range slices.Chunk(going, together) {
		for _, d := range r.evacuate(nodes...) {
			queue = append(queue, slices.Repeat([]*demand{d}, len(d.pods))...)
		}
		r.random.Shuffle(len(queue), func(a, b int) { queue[a], queue[b] = queue[b], queue[a] })
		slices.SortStableFunc(queue, func(a, b *demand) int { return before(b.key() == last, a.key() == last) })
		for waiting := -1; waiting != len(queue); {
			waiting, queue = len(queue), keep(queue, func(d *demand) bool { return !r.bind(d) })
		}
	}
	return len(queue) == 0
}

// bind puts one pod on the node that scores best, if any takes it.
func (r rehearsal) bind(d *demand) bool {
	var best *node
	var bestScore int64
	for _, n := range r.hosts {
		if !r.world.Fits(d.class, n.Node) {
			continue
		}
		score := r.world.Score(d.class, n.Node) + r.random.Int64N(otherScores)
		if _, unneeded := r.memory.Unneeded[n.Name]; unneeded && r.Settings.Drain.SoftTaintCount > 0 {
			score -= softTaintScore
		}
		if best == nil || score > bestScore {
			best, bestScore = n, score
		}
	}
	return best != nil && r.put(d, best, 1) == 1
}
