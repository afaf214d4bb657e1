package plan

import (
	"math/rand/v2"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/groups"
)

const (
	// rehearsals is how many orders of arrival a drain must survive.
	rehearsals = 32
	// rehearsalWork bounds the pairs of pod and node that they look at.
	rehearsalWork = 200_000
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
	displaced := s.evacuate(slices.Concat(s.going, nodes)...)
	mark := s.world.Mark()
	s.seatAll(slices.Concat(displaced, s.seated))
	if waitingIn(displaced) > 0 || waitingIn(s.seated) > s.unseated {
		return false // the next plan would call it off
	}
	s.world.Rollback(mark)

	destinations := slices.Clone(s.destinations)
	for _, g := range s.groups {
		for range g.ordered {
			destinations = append(destinations, s.imagine(g))
		}
	}
	destinations, plenty := s.contested(displaced, destinations)
	var queue []*demand
	for _, d := range displaced {
		queue = append(queue, slices.Repeat([]*demand{d}, len(d.pods))...)
	}
	random := rand.New(rand.NewPCG(1, 1))
	// With many pods and many nodes to choose from, one order is much like another.
	rounds := max(min(rehearsals, rehearsalWork/max(len(queue)*len(destinations), 1)), 2)
	for i := 0; i < rounds && !plenty; i++ {
		// A pod is stranded when it comes last, so each of the largest takes that turn.
		last := displaced[i%min(len(displaced), 4)]
		random.Shuffle(len(queue), func(a, b int) { queue[a], queue[b] = queue[b], queue[a] })
		if i < rounds/2 {
			slices.SortStableFunc(queue, func(a, b *demand) int { return before(b == last, a == last) })
		}
		if !s.rehearse(queue, destinations, random) {
			return false
		}
	}
	return true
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

// rehearse plays the scheduler on one order of pods, and says whether all were bound.
func (s *shrinking) rehearse(queue []*demand, nodes []*node, random *rand.Rand) bool {
	defer s.world.Rollback(s.world.Mark())
	for len(queue) > 0 {
		refused := keep(queue, func(d *demand) bool {
			var best *node
			var bestScore int64
			for _, n := range nodes {
				if !s.world.Fits(d.class, n.Node) {
					continue
				}
				score := s.world.Score(d.class, n.Node) + random.Int64N(otherScores)
				if _, unneeded := s.memory.Unneeded[n.Name]; unneeded && s.Settings.Drain.SoftTaintCount > 0 {
					score -= softTaintScore
				}
				if best == nil || score > bestScore {
					best, bestScore = n, score
				}
			}
			return best == nil || s.put(d, best, 1) == 0
		})
		if len(refused) == len(queue) {
			return false
		}
		queue = refused
	}
	return true
}
