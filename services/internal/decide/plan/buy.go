package plan

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/pack"
)

// Efforts of the packer, in its steps of about 4 ns.
const (
	fullEffort   = 100_000_000
	effortPerPod = 150_000
)

// accept narrows the groups that a purchase may use.
type accept func(*group) bool

func anyGroup(*group) bool { return true }

// choice is a group that could take a demand's pods.
type choice struct {
	*group
	rank       rank
	preference int
	perNode    int
}

// shopping is one call of buy.
type shopping struct {
	*planner
	accept accept
	effort int
	// present are the nodes that need no buying. One that refuses a pod for now may take it once others are placed.
	present, bought []*node
}

// buy tries new nodes for the demands until no more pods can be placed. Each
// round packs the pods on their best tier; what a limit or a rule leaves over
// goes into the next, and so to the next tier.
func (p *planner) buy(demands []*demand, present []*node, only accept) []*node {
	s := &shopping{planner: p, present: present, accept: only, effort: min(fullEffort, effortPerPod*waitingIn(demands)) / max(p.haste, 1)}
	s.buyForCompanions(demands)
	p.seat(demands, s.bought)
	for s.round(demands) {
		s.effort /= 2
	}
	// A zone that only another workload can use may have held back a spread.
	if spreading := keep(demands, func(d *demand) bool { return d.waiting() > 0 && !d.class.Solitary() }); len(spreading) > 1 {
		for _, d := range spreading {
			for s.round([]*demand{d}) {
				p.seat(spreading, s.bought)
			}
		}
	}
	return s.bought
}

// round buys one packing, and says whether it placed any pod.
func (s *shopping) round(demands []*demand) bool {
	demands = keep(demands, func(d *demand) bool { return d.waiting() > 0 })
	if len(demands) == 0 {
		return false
	}
	m := s.survey(demands)
	if len(m.items) == 0 {
		return false
	}
	before, patterns := waitingIn(demands), pack.Solve(s.expand(m))
	m.countZonesToCome()
	s.settle(demands, m.deal(patterns))
	return waitingIn(demands) < before
}

// countZonesToCome keeps pods that spread over zones from crowding into the first zones that get a node.
func (r *round) countZonesToCome() {
	counted := map[string]bool{}
	for _, it := range r.items {
		for _, l := range keep(it.lots, func(l *lot) bool { return l.class.SpreadsWidely() }) {
			if g := l.choices[0].group; len(g.nodes) == 0 && !counted[g.ID] {
				counted[g.ID] = true
				r.world.AddDomains(r.newNodeOf(g))
			}
		}
	}
}

// choices returns the groups whose next node could take a pod of the demand, zones aside.
func (s *shopping) choices(d *demand, probes map[*group]*node, fits func(*fit.PodClass, *fit.Node) bool) []choice {
	var all []choice
	for _, g := range s.groups {
		probe := probes[g]
		if probe == nil || g == d.shuns || !fits(d.class, probe.Node) {
			continue
		}
		if r, allowed := s.rankFor(d.class.Shape, g); allowed {
			all = append(all, choice{g, r, d.class.Preference(probe.Node), s.world.Holds(d.class, probe.Node)})
		}
	}
	return all
}

// probe adds one empty node for each of the groups, to ask the rules about.
func (p *planner) probe(wanted accept) map[*group]*node {
	probes := map[*group]*node{}
	for _, g := range p.groups {
		if g.template != nil && wanted(g) {
			probes[g] = p.imagine(g)
		}
	}
	return probes
}

func (s *shopping) open(g *group) bool { return s.cannotGrow(g) == nil && s.accept(g) }

// narrow keeps the best tier, less the groups that an otherwise equal one beats on preferred affinity.
func (p *planner) narrow(choices []choice) []choice {
	if len(choices) == 0 {
		return nil
	}
	best := slices.MinFunc(choices, func(a, b choice) int { return a.rank.compare(b.rank) }).rank
	choices = keep(choices, func(c choice) bool { return c.rank == best })
	return keep(choices, func(c choice) bool {
		return !slices.ContainsFunc(choices, func(other choice) bool {
			return other.preference > c.preference && other.perNode >= c.perNode && p.inBand(c.effectiveCost(), other.effectiveCost())
		})
	})
}

// inBand says whether a cost is no more than the price band above another.
func (p *planner) inBand(cheap, dear int64) bool {
	return dear-cheap <= cheap*int64(p.Settings.Balancing.PriceBand)/1000
}

// settle keeps the dealt nodes that the rules really let pods onto.
func (s *shopping) settle(demands []*demand, dealt dealing) {
	s.honour(dealt.bookings)
	fresh := slices.Concat(s.bought, dealt.nodes)
	s.seat(keep(demands, func(d *demand) bool { return d.waiting() > 0 && !d.class.Solitary() }), slices.Concat(s.present, fresh))
	s.seat(demands, fresh)
	used := keep(dealt.nodes, func(n *node) bool { return len(n.Placed()) > 0 })
	if len(used) == len(dealt.nodes) {
		s.bought = append(s.bought, used...)
		return
	}
	again := dealing{mark: dealt.mark}
	dealt.mark.Undo()
	twins := map[*node]*node{}
	for _, n := range used {
		twins[n] = s.try(n.group)
		again.nodes = append(again.nodes, twins[n])
	}
	for _, b := range dealt.bookings {
		if b.node = twins[b.node]; b.node != nil {
			again.bookings = append(again.bookings, b)
		}
	}
	s.settle(demands, again)
}

// level orders peers by where the next node should go: the smallest zone, then the smallest group.
func level(peers []*group) func(a, b *group) int {
	zones := map[string]int{}
	for _, g := range peers {
		zones[g.zone] += g.size()
	}
	return func(a, b *group) int { return cmp.Or(zones[a.zone]-zones[b.zone], a.size()-b.size()) }
}
