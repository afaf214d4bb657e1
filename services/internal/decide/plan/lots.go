package plan

import (
	"cmp"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/decide/fit"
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
	// best is the choice that is cheapest for each pod, and size the nodes of all its choices.
	best     choice
	unitCost int64
	size     int
}

// lots settles the rules that look beyond one node, so that the packer need not know them.
func (s *shopping) lots(demands []*demand, choices [][]choice) []*lot {
	defer s.world.Try().Undo()
	classes := make([]*fit.PodClass, len(demands))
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

// sites splits a demand's choices by their domains.
func (s *shopping) sites(d *demand, choices []choice, probes map[*group]*node) []*site {
	sites := []*site{}
	byDomains := map[string]*site{}
	keys := d.class.WideKeys()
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
		at.choices = append(at.choices, c)
		at.room += min(c.headroom(), d.waiting()) * min(c.perNode, d.waiting())
	}
	unitCost := func(c choice) int64 { return c.effectiveCost() / int64(max(min(c.perNode, d.waiting()), 1)) }
	for _, at := range sites {
		at.choices = s.narrow(at.choices)
		at.best = slices.MinFunc(at.choices, func(a, b choice) int { return cmp.Compare(unitCost(a), unitCost(b)) })
		at.unitCost = unitCost(at.best)
		for _, c := range at.choices {
			at.size += c.size()
		}
		// The pods that the scheduler leaves over are often all of one zone. Sharing
		// them among the sizes keeps each size level, unless that costs too much.
		behind := keep(at.choices, func(c choice) bool { return !s.ahead(c.group) && unitCost(c) <= 4*unitCost(at.best) })
		if len(behind) > 0 && slices.ContainsFunc(at.choices, func(c choice) bool { return s.ahead(c.group) }) {
			at.choices = behind
		}
	}
	return sites
}

const wholeNode = 1000

// apportion places pods one by one on the sites' probes, as if those had no limit.
func (s *shopping) apportion(demands []*demand, sites [][]*site) {
	given, roomy := make([]int, len(demands)), make([][]*node, len(demands))
	for i, d := range demands {
		if len(sites[i]) > 0 {
			roomy[i] = first(keep(s.present, func(n *node) bool { return s.world.FitsHost(d.class, n.Node) && d.mayMoveTo(n) }), smallCluster)
		}
	}
	load := map[string]int{} // by zone, in parts of a wholeNode
	for again := true; again; {
		again = false
		for i, d := range demands {
			for ; given[i] < d.waiting(); given[i]++ {
				var home *node
				if at := slices.IndexFunc(roomy[i], func(n *node) bool { return s.world.Fits(d.class, n.Node) }); at >= 0 {
					home = roomy[i][at]
				} else if at := s.nextSite(d, sites[i], load); at != nil {
					home, at.count, load[at.best.zone] = at.probe, at.count+1, load[at.best.zone]+at.share()
				} else {
					break
				}
				s.world.Place(d.pods[d.placed+given[i]], home.Node)
				again = true
			}
		}
	}
}

func (at *site) share() int { return wholeNode / min(max(at.best.perNode, 1), wholeNode) }

// nextSite picks, of the sites that the rules allow, the best tier and price; then
// one with a node begun, and then the smallest.
func (s *shopping) nextSite(d *demand, sites []*site, load map[string]int) *site {
	open := keep(sites, func(at *site) bool { return at.count < at.room && s.world.FitsDomain(d.class, at.probe.Node) })
	if len(open) == 0 {
		return nil
	}
	nodes := func(parts int) int { return (parts + wholeNode - 1) / wholeNode }
	begun := func(at *site) bool { return nodes(load[at.best.zone]+at.share()) == nodes(load[at.best.zone]) }
	// Pods that seek each other go where the first does, so that must hold them all.
	holds := func(at *site) int { return min(at.room, d.waiting()) * min(len(d.class.Shape.Affinity), 1) }
	return slices.MinFunc(open, func(a, b *site) int {
		return cmp.Or(holds(b)-holds(a), a.best.rank.compare(b.best.rank),
			before(s.inBand(b.unitCost, a.unitCost), s.inBand(a.unitCost, b.unitCost)), b.best.preference-a.best.preference,
			before(begun(a), begun(b)), a.size+nodes(load[a.best.zone])-b.size-nodes(load[b.best.zone]))
	})
}
