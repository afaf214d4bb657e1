package plan

import (
	"cmp"
	"slices"
)

// party is pods that must share nodes: followers need a pod of their leader beside them.
type party struct {
	leader    *demand
	followers []*demand
}

// buyForCompanions buys nodes large enough for pods together with the pending
// pods that they must sit beside, which the packer cannot express.
func (s *shopping) buyForCompanions(demands []*demand) {
	seekers := keep(demands, func(d *demand) bool { return len(d.class.Shape.Affinity) > 0 })
	for _, leader := range demands {
		party := party{leader, keep(seekers, func(d *demand) bool { return s.world.Follows(d.class, leader.class) })}
		for leader.waiting() > 0 && waitingIn(party.followers) > 0 {
			g := s.hostFor(party)
			if g == nil {
				break
			}
			n := s.try(g)
			s.host(party, n)
			s.bought = append(s.bought, n)
		}
	}
}

// hostFor tries a node of each group, and returns the one that seats most followers beside a leader, most cheaply.
func (s *shopping) hostFor(party party) *group {
	type trial struct {
		*group
		rank   rank
		beside int
		yield  int64
	}
	var trials []trial
	for _, g := range keep(s.groups, s.open) {
		r, allowed := s.rankFor(party.leader.class.Shape, g)
		mark := s.world.Try()
		n := s.imagine(g)
		if beside := s.host(party, n); allowed && beside > 0 && g != party.leader.shuns {
			trials = append(trials, trial{g, r, beside, g.effectiveCost() / int64(len(n.Placed()))})
		}
		mark.Undo()
	}
	if len(trials) == 0 {
		return nil
	}
	smaller := level(s.groups)
	return slices.MinFunc(trials, func(a, b trial) int {
		return cmp.Or(b.beside-a.beside, a.rank.compare(b.rank),
			before(s.inBand(b.yield, a.yield), s.inBand(a.yield, b.yield)), smaller(a.group, b.group), cmp.Compare(a.yield, b.yield))
	}).group
}

// host fills a node with leaders, each with its share of the followers, and
// returns how many followers the first one got.
func (s *shopping) host(party party, n *node) (first int) {
	for party.leader.waiting() > 0 && waitingIn(party.followers) > 0 {
		mark, leaders := s.world.Try(), party.leader.waiting()
		if s.put(party.leader, n, 1) == 0 {
			break
		}
		seated, whole := 0, true
		for _, d := range party.followers {
			share := (d.waiting() + leaders - 1) / leaders
			if d == party.leader {
				share, seated = d.waiting(), seated+1
			}
			placed := s.put(d, n, share)
			seated, whole = seated+placed, whole && placed == share
		}
		if first > 0 && !whole || seated == 0 {
			mark.Undo() // this leader is of more use on another node
			break
		}
		first = cmp.Or(first, seated)
	}
	return first
}
