package plan

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/pack"
)

// offer is groups that the packer need not tell apart: one kind of bin.
type offer struct {
	// peers are kept level; members are those of them that can grow.
	peers, members []*group
	room           []int64
	cost           int64
	policy         string
}

// item is a demand's lots that the packer need not tell apart.
type item struct {
	lots    []*lot
	allowed []bool // by offer
	groups  map[*group]bool
	perNode int
}

// round is one packing problem, and how to read its answer.
type round struct {
	*shopping
	offers []*offer
	items  []*item
}

// survey works out which groups can take which pods.
func (s *shopping) survey(demands []*demand) *round {
	perNode := map[*demand]int{}
	for _, d := range demands {
		perNode[d] = s.world.PerNode(d.class)
	}
	mark := s.world.Try()
	probes := s.probe(s.open)
	choices := make([][]choice, len(demands))
	for i, d := range demands {
		choices[i] = s.choices(d, probes, s.world.FitsHost)
	}
	r := &round{shopping: s, offers: s.offers(demands, probes)}
	mark.Undo()

	byOffers := map[*demand]map[string]*item{}
	for _, l := range s.lots(demands, choices) {
		usable := map[*group]bool{}
		for _, c := range l.choices {
			usable[c.group] = true
		}
		allowed := make([]bool, len(r.offers))
		for i, o := range r.offers {
			allowed[i] = slices.ContainsFunc(o.members, func(g *group) bool { return usable[g] })
		}
		if byOffers[l.demand] == nil {
			byOffers[l.demand] = map[string]*item{}
		}
		it := byOffers[l.demand][bits(allowed)]
		if it == nil {
			it = &item{allowed: allowed, groups: usable, perNode: perNode[l.demand]}
			byOffers[l.demand][bits(allowed)], r.items = it, append(r.items, it)
		}
		it.lots = append(it.lots, l)
		for g := range usable {
			it.groups[g] = true
		}
	}
	return r
}

func bits(flags []bool) string {
	text := make([]byte, len(flags))
	for i, flag := range flags {
		if flag {
			text[i] = 1
		}
	}
	return string(text)
}

// peerage is what groups must share to be kept level with each other.
type peerage struct {
	set       *group
	tier      int
	priority  int
	short     bool
	committed bool
	reserved  bool
	policy    string
}

func (p *planner) peerage(g *group) peerage {
	s := g.standing()
	return peerage{
		set: g.set[0], tier: s.tier, priority: g.priority, short: g.short, committed: g.committed(), reserved: s.reservation != nil,
		policy: cmp.Or(s.locationPolicy, g.LocationPolicy, p.Settings.Balancing.LocationPolicy),
	}
}

// priceAlike says whether price allows two similar groups to be kept level.
func (p *planner) priceAlike(a, b *group) bool {
	return a.PriceMicros == nil || b.PriceMicros == nil || p.inBand(min(a.cost, b.cost), max(a.cost, b.cost))
}

// peersOf returns the groups whose nodes are kept level with a group's, itself included.
func (p *planner) peersOf(g *group) []*group {
	return keep(g.set, func(o *group) bool { return p.lessPreferred(g, o) == 0 && p.priceAlike(g, o) })
}

// offers splits each similar set by tier and price band.
func (s *shopping) offers(demands []*demand, probes map[*group]*node) []*offer {
	// A pod that fits only the larger groups of a set cannot be packed on its smallest.
	roomFor := map[*group]string{}
	for g, probe := range probes {
		fits := make([]bool, len(demands))
		for i, d := range demands {
			fits[i] = s.world.HasRoom(d.class, probe.Node)
		}
		roomFor[g] = bits(fits)
	}
	byCost := keep(s.groups, func(g *group) bool { return probes[g] != nil })
	slices.SortStableFunc(byCost, func(a, b *group) int { return cmp.Compare(a.cost, b.cost) })
	var offers []*offer
	offered := map[*group]bool{}
	for _, cheapest := range byCost {
		if offered[cheapest] {
			continue
		}
		kind := s.peerage(cheapest)
		o := &offer{policy: kind.policy, room: s.world.Room(probes[cheapest].Node)}
		o.peers = keep(cheapest.set, func(g *group) bool {
			return !offered[g] && s.priceAlike(cheapest, g) && s.peerage(g) == kind
		})
		o.members = keep(o.peers, func(g *group) bool { return probes[g] != nil && roomFor[g] == roomFor[cheapest] })
		for _, g := range o.members {
			offered[g] = true
			o.cost += g.effectiveCost()
			for dim, room := range s.world.Room(probes[g].Node) {
				o.room[dim] = min(o.room[dim], room)
			}
		}
		o.cost /= int64(len(o.members))
		offers = append(offers, o)
	}
	return offers
}

// problem states the round for the packer, with only the given offers open.
func (r *round) problem(open []*offer) pack.Problem {
	problem := pack.Problem{Effort: r.effort, Conflict: r.conflict}
	for _, it := range r.items {
		packed := pack.Item{Size: r.world.Size(it.lots[0].class), Allowed: slices.Clone(it.allowed)}
		for _, l := range it.lots {
			packed.Count, packed.PerBin = packed.Count+l.count, max(packed.PerBin, l.count)
		}
		packed.PerBin = min(packed.PerBin, cmp.Or(it.perNode, packed.PerBin))
		problem.Items = append(problem.Items, packed)
	}
	rows := map[*quota]int{}
	uses := make([]map[int]int64, len(r.offers))
	for i, o := range r.offers {
		// The members' own bounds and reservations add up; other quotas are shared.
		var own int64
		uses[i] = map[int]int64{len(problem.Limits): 1}
		for _, g := range o.members {
			if reservation := g.standing().reservation; reservation != nil {
				own += min(int64(g.headroom()), reservation.left)
			} else {
				own += int64(g.headroom())
			}
		}
		if !slices.Contains(open, o) {
			own = 0
		}
		problem.Limits = append(problem.Limits, own)
		for _, d := range o.shared() {
			if _, known := rows[d.quota]; !known {
				rows[d.quota], problem.Limits = len(problem.Limits), append(problem.Limits, d.left)
			}
			uses[i][rows[d.quota]] = d.amount
		}
	}
	for i, o := range r.offers {
		bin := pack.Bin{Room: o.room, Cost: o.cost, Uses: make([]int64, len(problem.Limits))}
		for row, amount := range uses[i] {
			bin.Uses[row] = amount
		}
		problem.Bins = append(problem.Bins, bin)
	}
	return problem
}

// shared returns what the offer's nodes take of the cluster's limits and of a commitment.
func (o *offer) shared() []draw {
	g := o.members[0]
	if g.committed() {
		return slices.Concat(g.limits[1:], g.commitment)
	}
	return g.limits[1:]
}

func (r *round) conflict(a, b int) bool {
	x, y := r.items[a], r.items[b]
	if r.world.Conflict(x.lots[0].class, y.lots[0].class) {
		return true
	}
	for g := range x.groups {
		if y.groups[g] {
			return false
		}
	}
	return true
}
