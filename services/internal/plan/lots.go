package plan

import (
	"cmp"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/fit"
)

// lot is some of a demand's pods, and the groups that they may go to.
type lot struct {
	*demand
	count   int
	choices []choice
}

func (l *lot) mayUse(g *group) bool {
	return slices.ContainsFunc(l.choices, func(c choice) bool { return c.group == g })
}

// site is a lot that is bound to one zone, or to one value of each of its pods' topology keys.
type site struct {
	lot
	probe *node
	// room is how many of the pods its groups could hold.
	room int
}

// lots settles the rules that look beyond one node, so that the packer need not know them.
func (s *shopping) lots(demands []*demand, choices [][]choice) []*lot {
	defer s.world.Rollback(s.world.Mark())
	classes := make([]*fit.Class, len(demands))
	wanted := map[*group]bool{}
	for i, d := range demands {
		classes[i] = d.class
		if len(d.class.WideKeys()) > 0 {
			for _, c := range choices[i] {
				wanted[c.group] = true
			}
		}
	}
	// These nodes make every zone that could get one count for spread.
	probes := s.probe(func(g *group) bool { return wanted[g] })
	sites := make([][]*site, len(demands))
	for i, entangled := range s.world.Entangled(classes) {
		if entangled {
			sites[i] = s.sites(demands[i], choices[i], probes)
		}
	}
	s.apportion(demands, sites)

	var lots []*lot
	for i, d := range demands {
		for _, at := range sites[i] {
			lots = append(lots, &at.lot)
		}
		if sites[i] == nil {
			open := keep(choices[i], func(c choice) bool {
				return probes[c.group] == nil || s.world.FitsDomain(d.class, probes[c.group].Node)
			})
			lots = append(lots, &lot{d, d.waiting(), s.narrow(open)})
		}
	}
	return keep(lots, func(l *lot) bool { return l.count > 0 && len(l.choices) > 0 })
}

// sites splits a demand's choices by their domains, the most attractive first.
func (s *shopping) sites(d *demand, choices []choice, probes map[*group]*node) []*site {
	sites := []*site{}
	byDomains := map[string]*site{}
	keys := d.class.WideKeys()
	var peers []*group
	for _, c := range choices {
		var domains []string
		for _, key := range keys {
			domain, _ := probes[c.group].Domain(key)
			domains = append(domains, domain)
		}
		name := strings.Join(domains, " ")
		if byDomains[name] == nil {
			byDomains[name] = &site{lot: lot{demand: d}, probe: probes[c.group]}
			sites = append(sites, byDomains[name])
		}
		at := byDomains[name]
		at.choices, peers = append(at.choices, c), append(peers, c.group)
		at.room += min(c.headroom(), d.waiting()) * min(c.perNode, d.waiting())
	}
	unitCost := func(c choice) int64 { return c.effectiveCost() / int64(max(min(c.perNode, d.waiting()), 1)) }
	cheapest := map[*site]choice{}
	for _, at := range sites {
		at.choices = s.narrow(at.choices)
		cheapest[at] = slices.MinFunc(at.choices, func(a, b choice) int { return cmp.Compare(unitCost(a), unitCost(b)) })
		// The pods that the scheduler leaves over are often all of one zone. Sharing
		// them among the sizes keeps each size level, unless that costs too much.
		behind := keep(at.choices, func(c choice) bool { return !s.ahead(c.group) && unitCost(c) <= 4*unitCost(cheapest[at]) })
		if len(behind) > 0 && slices.ContainsFunc(at.choices, func(c choice) bool { return s.ahead(c.group) }) {
			at.choices = behind
		}
	}
	smaller := level(peers)
	slices.SortStableFunc(sites, func(x, y *site) int {
		a, b := cheapest[x], cheapest[y]
		return cmp.Or(
			min(y.room, d.waiting())-min(x.room, d.waiting()), a.rank.compare(b.rank),
			before(s.inBand(unitCost(b), unitCost(a)), s.inBand(unitCost(a), unitCost(b))),
			b.preference-a.preference, smaller(a.group, b.group))
	})
	return sites
}

// apportion places pods one by one on the sites' probes, as if those had no limit.
// Keeping to the first site that the rules allow needs the fewest nodes.
func (s *shopping) apportion(demands []*demand, sites [][]*site) {
	given := make([]int, len(demands))
	for again := true; again; {
		again = false
		for i, d := range demands {
			for given[i] < d.waiting() {
				at := slices.IndexFunc(sites[i], func(at *site) bool { return at.count < at.room && s.world.FitsDomain(d.class, at.probe.Node) })
				if at < 0 {
					break
				}
				s.world.Place(d.pods[d.placed+given[i]], sites[i][at].probe.Node)
				sites[i][at].count++
				given[i]++
				again = true
			}
		}
	}
}
