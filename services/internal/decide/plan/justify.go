package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

// passedOver is how many other groups an order explains.
const passedOver = 5

// justify says whom a group grows for, why it was chosen, and why others were not.
func (p *planner) justify(g *group) ([]events.Demand, []events.Reason) {
	var guests []fit.ClassedPod
	var reasons []events.Reason
	note := func(why events.Reason) {
		if why.Code != "" && !slices.Contains(reasons, why) {
			reasons = append(reasons, why)
		}
	}
	for _, bought := range g.ordered {
		guests = append(guests, bought.guests...)
	}
	owners := countOwners(guests)
	if slices.ContainsFunc(g.ordered, func(b purchase) bool { return b.why.Code == "" }) {
		var names []string
		for _, o := range owners {
			names = append(names, o.Owner)
		}
		note(reason.Because(reason.PendingPods, "%s for %s of %s", plural(len(g.ordered), "node"), plural(len(guests), "pod"), listed(names)))
	}
	for _, bought := range g.ordered {
		note(bought.why)
		for _, d := range bought.draws[len(g.limits):] {
			note(d.why)
		}
	}
	if len(guests) == 0 {
		return nil, reasons
	}
	largest := slices.MaxFunc(guests, func(a, b fit.ClassedPod) int {
		return cmp.Compare(bulk(a.Class.Shape.Requests, pricedGPU), bulk(b.Class.Shape.Requests, pricedGPU))
	})
	note(p.whyLevel(g))
	return owners, append(reasons, p.whyNotOthers(g, largest)...)
}

func (p *planner) whyLevel(g *group) events.Reason {
	peers := p.peersOf(g)
	if len(peers) == 1 {
		return events.Reason{}
	}
	if p.peerage(g).policy == anyLocation {
		return reason.Because(reason.Levelled, "location policy ANY buys where capacity was last obtainable")
	}
	var sizes []string
	for _, peer := range peers {
		name := peer.Name
		if slices.ContainsFunc(peers, func(other *group) bool { return other != peer && other.Name == name }) {
			name += " in " + peer.zone // the zones of one pool
		}
		sizes = append(sizes, fmt.Sprint(name, " ", peer.size()))
	}
	return reason.Because(reason.Levelled, "similar groups end at %s", strings.Join(sizes, ", "))
}

// whyNotOthers explains, for one pod, the groups that do not grow: the better tiers first.
func (p *planner) whyNotOthers(chosen *group, pod fit.ClassedPod) []events.Reason {
	defer p.world.Try().Undo()
	rankOf := func(g *group) rank {
		r, _ := p.rankFor(pod.Class.Shape, g)
		r.short = false
		return r
	}
	others := keep(p.groups, func(g *group) bool { return len(g.ordered) == 0 || rankOf(g).compare(rankOf(chosen)) < 0 })
	slices.SortStableFunc(others, func(a, b *group) int {
		return cmp.Or(before(a.backoff != nil, b.backoff != nil), rankOf(a).compare(rankOf(b)), cmp.Compare(a.cost, b.cost))
	})
	others = others[:min(len(others), passedOver)]
	probes := p.probe(func(g *group) bool { return g == chosen || slices.Contains(others, g) })
	var reasons []events.Reason
	for _, g := range others {
		why, found := p.whyNot(pod.Class, g, probes[g])
		if found && probes[g] != nil && !p.world.FitsHost(pod.Class, probes[g].Node) {
			why.Message = "for " + ownerOf(pod.Pod) + ": " + why.Message
		}
		switch {
		case found:
		case g.short && !chosen.short:
			why = reason.Because(reason.BackedOff, "another group has just run out of %s (%s)", g.stock(), outOfResources)
		case rankOf(g).avoided && !rankOf(chosen).avoided:
			why = reason.Because(reason.Taint, "it has a PreferNoSchedule taint that the pods do not tolerate")
		case rankOf(g).compare(rankOf(chosen)) > 0:
			why = reason.Because(reason.LowerTier, "it is in a less preferred tier")
		case pod.Class.Preference(probes[g].Node) < pod.Class.Preference(probes[chosen].Node):
			why = reason.Because(reason.Preferred, "the pods' preferred node affinity favours %s", chosen.ID)
		default:
			why = p.whyOutbid(g, chosen)
		}
		why.NodeGroup = g.ID
		reasons = append(reasons, why)
	}
	return reasons
}

func (p *planner) whyOutbid(g, chosen *group) events.Reason {
	switch {
	case slices.Contains(chosen.set, g) && p.priceAlike(chosen, g):
		return reason.Because(reason.Levelled, "it is similar, and no smaller: it has %s", plural(g.size(), "node"))
	case !packsFreely(p.Settings.Up.Expanders):
		return reason.Because(reason.Expander, "--expander=%s chose otherwise", strings.Join(p.Settings.Up.Expanders, ","))
	case g.PriceMicros != nil:
		return reason.Because(reason.Costlier, "its nodes, at %g an hour, give no cheaper packing", hourly(g.cost))
	}
	return reason.Because(reason.Costlier, "its nodes, of %s cpu and %s, give no packing with less waste", fit.Amount("cpu", g.template.Capacity["cpu"]),
		fit.Amount("memory", g.template.Capacity["memory"]))
}
