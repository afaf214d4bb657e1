package disrupt

import (
	"cmp"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/provision"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

const (
	mostSpares = 3
	// trialHaste divides the packer's effort, since a search packs many times.
	trialHaste = 200
)

// replacement is old nodes, and the new ones that must be ready before they go.
type replacement struct {
	old    []*candidate
	bought []placement.Purchase
	// only narrows the offerings that it may buy.
	only      func(*supply.Offering) bool
	oldPrice  int64
	evictions int
}

func (p *replacement) saving() int64 { return p.oldPrice - placement.CostOf(p.bought) }

// replacer tries, begins and finishes replacements, whatever their cause.
type replacer struct{ *search }

// finish drains the nodes whose replacements are ready.
func (r replacer) finish(d *state.Disruption) {
	waiting := list.Keep(r.going, func(n *inventory.Node) bool { return n.Disruption == d && n.Removal.Stage == state.Replacing })
	if len(waiting) == 0 {
		return
	}
	arrived := !slices.ContainsFunc(r.ScaleUps, func(up state.ScaleUp) bool {
		return slices.Contains(d.Replacements, up.Order) && !r.Inventory.Delivered(up)
	})
	placed := map[string]bool{}
	for _, n := range r.destinations {
		for _, classed := range n.Placed() {
			placed[classed.Pod.Name] = true
		}
	}
	var old []*candidate
	for _, n := range waiting {
		c, blockers := r.newCandidate(n), r.rules.podBlockers(n)
		if len(blockers) > 0 || n.Member.Pinned != "" || n.Group.RollingOut || n.Group.Paused != "" {
			r.found.Underway.Abandon(d)
			return
		}
		if !arrived || slices.ContainsFunc(c.pods, func(pod *state.Pod) bool { return !placed[pod.Name] }) {
			return
		}
		old = append(old, c)
	}
	rounds := roundsFor(old, r.State.Settings.Drain)
	for _, c := range old {
		if r.slots > 0 && c.Group.Size()-c.Group.Coming >= c.Group.Min {
			r.drain(c, d, rounds)
		}
	}
}

// find starts one migration to a better tier, or one replacement by cheaper nodes, if the cluster is at rest.
func (r replacer) find() error {
	underway := slices.ContainsFunc(r.Inventory.Disruptions, func(d *state.Disruption) bool { return len(d.Nodes) > 0 })
	shrinking := underway || len(r.found.Begun)+len(r.Inventory.Cancels) > 0
	growing := slices.ContainsFunc(r.Inventory.Groups, func(g *inventory.Group) bool { return g.Coming+g.Ordered > 0 })
	if shrinking || growing || r.Supply.Stop != nil {
		return nil
	}
	coolDowns := r.rules.coolDowns()
	movable := list.Keep(r.all, func(c *candidate) bool {
		return len(c.blockers) == 0 && c.Ready() && c.Group.Template != nil && len(coolDowns[c.Group]) == 0 &&
			len(c.pods) > 0 && len(r.spent.blockers(c.evictions)) == 0
	})
	if err := migrate(r, movable); err != nil {
		return err
	}
	if len(r.found.Begun) > 0 || !r.State.Settings.Replace.Enabled || len(r.found.Unneeded) > 0 {
		return nil
	}
	return consolidation{r}.find(movable)
}

// try returns the nodes that would take the old ones' pods, or nil if a pod or a budget forbids it. It leaves the cluster as it was.
func (r replacer) try(old []*candidate, destinations []*inventory.Node, only func(*supply.Offering) bool) *replacement {
	defer r.Try().Undo()
	p, spent := &replacement{old: old, only: only}, evictions{}
	for _, c := range old {
		if len(spent.blockers(c.evictions)) > 0 || len(r.rules.minimumBlockers(c.Node)) > 0 {
			return nil
		}
		spent.add(c.evictions)
		r.CountAsGone(c.Node)
		p.oldPrice, p.evictions = p.oldPrice+c.offering.Price, p.evictions+len(c.pods)
	}
	if len(old) > r.mostNodes() {
		return nil
	}
	left, renewed := r.evictionsLeft()
	r.found.Timers.Add(renewed...)
	if p.evictions > left {
		return nil
	}
	demands := r.Evacuate(demand.Displaced, nodesOf(old)...)
	placement.FirstFit(r.Cluster, demands, destinations)
	p.bought = r.Purchases(provision.Buy(provision.Request{
		Cluster: r.Cluster, Demands: demands, Present: destinations, Only: only, Haste: trialHaste,
	}))
	if demand.Waiting(demands) > 0 || r.risksOtherNodes(p.bought) {
		return nil
	}
	return p
}

// risksOtherNodes says that a group which has failed lately would be tried together with others, whose nodes its next failure would waste.
func (r replacer) risksOtherNodes(bought []placement.Purchase) bool {
	risky := list.Count(bought, func(p placement.Purchase) bool { return r.Inventory.FailedLately(p.Offering.Group) })
	return risky > 0 && risky < len(bought)
}

// secured adds spare nodes until a replacement survives its simulation. It returns nil once that is no longer wanted.
func (r replacer) secured(p *replacement, wanted func(*replacement) bool) *replacement {
	for spares := 0; p != nil && spares <= mostSpares && wanted(p); spares++ {
		survives, spare := r.simulate(p)
		if survives {
			return p
		}
		if spare == nil {
			break
		}
		p.bought = append(p.bought, spare...)
	}
	return nil
}

// simulate also returns the cheapest node, if any, that would take a pod which the drain strands.
func (r replacer) simulate(p *replacement) (survives bool, spare []placement.Purchase) {
	defer r.Try().Undo()
	r.Order(p.bought...)
	for _, c := range p.old {
		r.CountAsGone(c.Node)
	}
	survives = r.survives(drain{
		nodes: nodesOf(p.old), rounds: roundsFor(p.old, r.State.Settings.Drain),
		stranded: func(d *demand.Demand) { spare = r.spareFor(d, p.only) },
	})
	return survives, spare
}

func (r replacer) spareFor(d *demand.Demand, only func(*supply.Offering) bool) []placement.Purchase {
	defer r.Try().Undo()
	probes := r.Probe(func(o *supply.Offering) bool { return o.Open() && only(o) })
	takers := list.Keep(r.Supply.Offerings, func(o *supply.Offering) bool {
		_, allowed := r.Supply.Rank(d.Class.Shape, o)
		return allowed && probes[o] != nil && r.World.Fits(d.Class, probes[o].Node)
	})
	if len(takers) == 0 {
		return nil
	}
	cheapest := slices.MinFunc(takers, func(a, b *supply.Offering) int { return cmp.Compare(a.Cost, b.Cost) })
	peers := list.Keep(r.Supply.Peers(cheapest), func(o *supply.Offering) bool { return slices.Contains(takers, o) })
	spare := r.TryBuying(slices.MinFunc(append(peers, cheapest), supply.SmallerFirst(peers)))
	return r.Purchases([]*inventory.Node{spare})
}

// mostNodes is how many a replacement may take. Their drains must all begin in one plan.
func (r replacer) mostNodes() int {
	return min(r.State.Settings.Replace.MaxNodes, r.State.Settings.Down.Parallelism)
}

// evictionsLeft is what remains of the hourly budget, and when more is allowed.
func (r replacer) evictionsLeft() (left int, renewed []events.Time) {
	left = r.State.Settings.Replace.EvictionsPerHour
	for _, earlier := range r.Memory.Replacements {
		if until := earlier.At.Add(time.Hour); r.Now < until {
			left, renewed = left-earlier.Evictions, append(renewed, until)
		}
	}
	return left, renewed
}

// start orders a replacement's new nodes, and drains the old ones at once if it has none.
func (r replacer) start(p *replacement, why events.Reason) {
	d := r.begin(why, p.old...)
	for i, bought := range p.bought {
		p.bought[i].Why, d.Deadline = why, max(d.Deadline, r.Now.Add(bought.Offering.ProvisionTime+bought.Offering.StartupTime))
	}
	d.Bought, d.Evictions = p.bought, p.evictions
	r.Order(p.bought...)
	rounds := roundsFor(p.old, r.State.Settings.Drain)
	for _, c := range p.old {
		r.CountAsGone(c.Node)
		if len(p.bought) == 0 || r.SkipWaits {
			r.drain(c, d.Disruption, rounds)
		} else {
			c.waits = []events.Reason{reason.Because(why.Code, "it goes once its replacement is ready")}
		}
	}
}
