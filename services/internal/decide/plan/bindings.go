package plan

import (
	"math/rand/v2"
	"slices"
)

// bindingSearch tries every order in which the scheduler could bind a few pods to a few nodes.
type bindingSearch struct {
	*planner
	demands []*demand
	// best is what to beat, or with tieWins to reach.
	best    placedCounts
	tieWins bool
	// mayUse narrows the groups whose new nodes a demand is tried on.
	mayUse func(*demand, *group) bool
	work   *int

	hosts []searchHost
	// most is a bound on what these hosts can take.
	most  placedCounts
	seen  map[uint64]bool
	moves []booking
	// found are the bindings that reached best, or nil.
	found []booking
}

type searchHost struct {
	*node
	bought bool
	// takes is by demand.
	takes []bool
	// contents is equal for two hosts that nothing tells apart.
	contents uint64
}

// run leaves the world as it was. It accepts no outcome that leaves a bought node empty.
func (s *bindingSearch) run(present, bought []*node) {
	room := map[*demand]int{}
	for i, n := range slices.Concat(bought, present) {
		h := searchHost{node: n, bought: i < len(bought), contents: scramble(uint64(i))}
		for _, earlier := range s.hosts {
			if n.member == nil && earlier.member == nil && earlier.group == n.group && earlier.bought == h.bought {
				h.contents = earlier.contents
			}
		}
		for _, d := range s.demands {
			takes := d.class.Accepts(n.Node) && d.mayMoveTo(n) && (!h.bought || s.mayUse(d, n.group))
			holds := s.world.Holds(d.class, n.Node)
			if s.world.Conflict(d.class, d.class) {
				holds = min(holds, 1)
			}
			if h.takes = append(h.takes, takes && holds > 0); takes {
				room[d] += holds
			}
		}
		s.hosts = append(s.hosts, h)
	}
	s.most = countByPriority(s.demands, func(d *demand) int { return d.placed + min(d.waiting(), room[d]) })
	s.seen = map[uint64]bool{}
	s.visit(0, len(bought))
}

func (s *bindingSearch) wins(counts placedCounts) bool {
	more := counts.compare(s.best)
	return more > 0 || more == 0 && s.tieWins
}

// visit tries each next binding. The state is a hash of what is on the hosts, and empty counts the bought ones without a pod.
func (s *bindingSearch) visit(state uint64, empty int) {
	if placed := countPlaced(s.demands); empty == 0 && s.wins(placed) {
		s.best, s.tieWins, s.found = placed, false, append([]booking{}, s.moves...)
	}
	if empty > waitingIn(s.demands) {
		return
	}
	for i, d := range s.demands {
		for at := 0; at < len(s.hosts) && d.waiting() > 0 && *s.work > 0 && s.wins(s.most); at++ {
			h := &s.hosts[at]
			if !h.takes[i] {
				continue
			}
			*s.work--
			was := h.contents
			now := was + scramble(^uint64(i))
			next, stillEmpty := state-scramble(was)+scramble(now), empty
			if h.bought && len(h.Placed()) == 0 {
				stillEmpty--
			}
			mark := s.world.Try()
			if s.seen[next] || s.put(d, h.node, 1) == 0 {
				continue
			}
			s.seen[next], h.contents, s.moves = true, now, append(s.moves, booking{h.node, d, 1})
			s.visit(next, stillEmpty)
			h.contents, s.moves = was, s.moves[:len(s.moves)-1]
			mark.Undo()
		}
	}
}

// replay makes the bindings that were found.
func (s *bindingSearch) replay() {
	for _, move := range s.found {
		s.put(move.demand, move.node, 1)
	}
}

// scramble spreads a number over all bits, so that sums of different ones differ.
func scramble(n uint64) uint64 { return rand.NewPCG(n, n).Uint64() }
