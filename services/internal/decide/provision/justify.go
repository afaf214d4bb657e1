package provision

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// passedOver is how many other groups an order explains.
const passedOver = 5

// Justifier explains the purchases of a plan that buys no more.
type Justifier struct {
	cluster *placement.Cluster
	// existing has the next offering of each group that exists, and idle those of them that do not grow.
	existing, idle []*supply.Offering
	// position is each offering's in the supply.
	position map[*supply.Offering]int
}

// NewJustifier takes a cluster with all its orders.
func NewJustifier(c *placement.Cluster) Justifier {
	existing := list.Keep(c.Supply.Next(), func(o *supply.Offering) bool { return o.Creation == nil })
	position := make(map[*supply.Offering]int, len(c.Supply.Offerings))
	for i, o := range c.Supply.Offerings {
		position[o] = i
	}
	return Justifier{c, existing, list.Keep(existing, func(o *supply.Offering) bool { return o.Ordered == 0 }), position}
}

// Justify says whom the purchases of one group are for, why it was chosen, and why others were not.
func (j Justifier) Justify(bought []placement.Purchase) (owners []events.Demand, reasons []events.Reason) {
	note := func(why events.Reason) {
		if why.Code != "" && !slices.Contains(reasons, why) {
			reasons = append(reasons, why)
		}
	}
	var pods []fit.ClassedPod
	for _, p := range bought {
		pods = append(pods, p.Pods...)
	}
	owners = countOwners(pods)
	if slices.ContainsFunc(bought, func(p placement.Purchase) bool { return p.Why.Code == "" }) {
		var names []string
		for _, o := range owners {
			names = append(names, o.Owner)
		}
		note(reason.Because(reason.PendingPods, "%s for %s of %s",
			reason.Count(len(bought), "node"), reason.Count(len(pods), "pod"), reason.Some(names)))
	}
	for _, p := range bought {
		note(p.Why)
		for _, d := range p.Offering.Prepaid {
			note(d.Why)
		}
	}
	if len(pods) == 0 {
		return nil, reasons
	}
	largest := slices.MaxFunc(pods, func(a, b fit.ClassedPod) int {
		return cmp.Compare(supply.Bulk(a.Class.Shape.Requests), supply.Bulk(b.Class.Shape.Requests))
	})
	note(whyLevel(j.cluster.Supply, j.cluster.Supply.Of(bought[0].Offering.Group)))
	last := bought[len(bought)-1]
	for _, why := range j.whyNotOthers(last.Offering, largest) {
		if together := last.Why.Code == reason.Gang || last.Why.Code == reason.Request; together && why.Code == reason.Costlier {
			why.Message = "it would not hold all of the pods together for less"
		}
		reasons = append(reasons, why)
	}
	return owners, reasons
}

func whyLevel(s *supply.Supply, o *supply.Offering) events.Reason {
	peers := s.Peers(o)
	if len(peers) == 1 {
		return events.Reason{}
	}
	if !s.Levelled(o) {
		return reason.Because(reason.Levelled, "location policy ANY prefers zones that last delivered machines")
	}
	named := make(map[string]int, len(peers))
	for _, peer := range peers {
		named[peer.Name]++
	}
	sizes := make([]string, 0, len(peers))
	for _, peer := range peers {
		name := peer.Name
		if named[name] > 1 {
			name += " in " + peer.Zone // the zones of one pool
		}
		sizes = append(sizes, name+" "+strconv.Itoa(peer.Size()))
	}
	return reason.Because(reason.Levelled, "similar groups will have these sizes: %s", strings.Join(sizes, ", "))
}

// nearest returns the first few of the groups that do not grow, or that outrank the chosen one.
func (j Justifier) nearest(chosen supply.Rank, rankOf func(*supply.Offering) supply.Rank) (first []*supply.Offering) {
	candidates := j.existing
	if chosen == (supply.Rank{}) { // none is better
		candidates = j.idle
	}
	var ranks []supply.Rank // of first
	for _, o := range candidates {
		rank := rankOf(o)
		if o.Ordered > 0 && rank.Compare(chosen) >= 0 {
			continue
		}
		precedes := func(i int) bool {
			backedOff := list.TrueFirst(o.Backoff != nil, first[i].Backoff != nil)
			return cmp.Or(backedOff, rank.Compare(ranks[i]), cmp.Compare(o.Price, first[i].Price)) < 0
		}
		at := len(first)
		for at > 0 && precedes(at-1) {
			at--
		}
		if at < passedOver {
			first, ranks = list.First(slices.Insert(first, at, o), passedOver), list.First(slices.Insert(ranks, at, rank), passedOver)
		}
	}
	return first
}

// whyNotOthers explains, for one pod, the groups that do not grow: the better tiers first.
func (j Justifier) whyNotOthers(chosen *supply.Offering, pod fit.ClassedPod) (reasons []events.Reason) {
	c := j.cluster
	defer c.Try().Undo()
	rankOf := func(o *supply.Offering) supply.Rank {
		r, _ := c.Supply.Rank(pod.Class.Shape, o)
		r.OutOfStock = false
		return r
	}
	others := j.nearest(rankOf(chosen), rankOf)
	wanted := append(slices.Clone(others), chosen)
	slices.SortFunc(wanted, func(a, b *supply.Offering) int { return j.position[a] - j.position[b] })
	probes := c.ProbeAmong(slices.Compact(wanted), nil)
	for _, o := range others {
		why, found := whyNot(c, pod.Class, o, probes[o])
		switch {
		case found && probes[o] != nil && !c.World.FitsHost(pod.Class, probes[o].Node):
			why.Message = "for " + demand.OwnerOf(pod.Pod) + ": " + why.Message
		case found:
		case o.OutOfStock && !chosen.OutOfStock && c.Inventory.InterruptedLately(o.Group):
			why = reason.Because(reason.SpotInterruption, "the cloud has just reclaimed a spot machine of this kind")
		case o.OutOfStock && !chosen.OutOfStock:
			why = reason.Because(reason.BackedOff, "another group has just run out of %s (%s)", o.Stock(), inventory.OutOfResources)
		case rankOf(o).Avoided && !rankOf(chosen).Avoided:
			why = reason.Because(reason.Taint, "it has a PreferNoSchedule taint that the pods do not tolerate")
		case rankOf(o).Compare(rankOf(chosen)) > 0:
			why = reason.Because(reason.LowerTier, "it is in a less preferred tier")
		case pod.Class.Preference(probes[o].Node) < pod.Class.Preference(probes[chosen].Node):
			why = reason.Because(reason.Preferred, "the pods' preferred node affinity favours %s", chosen.ID)
		default:
			why = whyNotCheaper(c, o, chosen)
		}
		why.NodeGroup = o.ID
		reasons = append(reasons, why)
	}
	return reasons
}

func whyNotCheaper(c *placement.Cluster, o, chosen *supply.Offering) events.Reason {
	switch expanders := c.State.Settings.Up.Expanders; {
	case slices.Contains(chosen.Similar, o.Group) && c.Supply.PriceAlike(chosen, o):
		return reason.Because(reason.Levelled, "the smallest of similar groups grows first, and this one has %s",
			reason.Count(o.Size(), "node"))
	case !expanderChain(expanders).packsFreely():
		return reason.Because(reason.Expander, "--expander=%s chose another group", strings.Join(expanders, ","))
	case o.PriceMicros != nil:
		return reason.Because(reason.Costlier, "its nodes, at %g an hour, would not hold the pods for less", supply.Hourly(o.Price))
	}
	return reason.Because(reason.Costlier, "its nodes, of %s cpu and %s, would not hold the pods with less waste",
		fit.Amount("cpu", o.Template.Capacity["cpu"]), fit.Amount("memory", o.Template.Capacity["memory"]))
}
