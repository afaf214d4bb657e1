// Package provision is the stage of a plan that answers what to buy. It leaves its orders in the cluster, and says why it made them.
package provision

import (
	"math/rand/v2"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/shortlist"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/timer"
)

// mostRethinks bounds how often a plan adds to its own purchases.
const mostRethinks = 6

// Provisioned is a cluster with every pod in it that can have a place.
type Provisioned struct {
	placement.Placement
	Timers timer.Set
}

// provisioner orders nodes for the pods that placing leaves over.
type provisioner struct {
	*placement.Cluster
	// wanted are all the demands to place, and buyers those of them that may buy, the most urgent first.
	wanted, buyers []*demand.Demand
	// start is from before any was placed.
	start  fit.Trial
	placed placement.Placement
	// bought are the purchases that placed counts on.
	bought []placement.Purchase
	// fillsEvenly says that an even purchase could help some demand.
	fillsEvenly bool
}

// Provision places pods on the nodes that are there or coming, and orders nodes for the rest.
func Provision(c *placement.Cluster, demands []*demand.Demand, now events.Time) Provisioned {
	raiseToMinimum(c)
	dropServedNodes(c, demands)
	p := &provisioner{Cluster: c, wanted: demand.NotHeld(demands), start: c.Try()}
	p.fillsEvenly = slices.ContainsFunc(p.wanted, func(d *demand.Demand) bool { return c.World.FillsHostsEvenly(d.Class) })
	p.placeWith(nil)
	timers := timer.Set{Now: now}
	if c.Supply.Stop == nil {
		timers.Add(deferLeftovers(c.Inventory, p.wanted, p.placed.Nodes, now), shortlist.Defer(c, p.wanted, now))
		p.buyers = demand.Buyers(p.wanted)
		shortlist.Offer(c, p.buyers, shortlist.Thorough)
		bought := p.buyMissing(nil)
		// Limits may have left pods over that had groups enough at first sight.
		if len(bought) > 0 {
			if offered := shortlist.Offer(c, p.buyers, shortlist.Quick); offered {
				bought = p.buyMissing(bought)
			}
		}
		p.reconsider(bought)
		p.addSpares()
		p.awaitRetries()
	} else if c.Supply.Stop.Code == reason.Paused {
		p.buyers = list.Keep(demand.Buyers(p.wanted), func(d *demand.Demand) bool { return d.Policy.PassesPause })
		shortlist.Offer(c, p.buyers, shortlist.Thorough)
		p.buyMissing(nil)
	}
	return Provisioned{p.placed, timers}
}

// placeWith starts again, with these nodes ordered, and places all pods as the next plan will.
func (p *provisioner) placeWith(bought []placement.Purchase) {
	p.start.Undo()
	p.Order(bought...)
	p.bought, p.placed = bought, placement.PlaceBest(p.Cluster, p.wanted)
}

// buyMissing adds to what is bought until nothing is missing. A new node can be a new topology domain, which changes where other
// pods may go. So it places all pods anew each time, and takes back the last purchases if they cost as many places as they gave.
func (p *provisioner) buyMissing(bought []placement.Purchase) []placement.Purchase {
	useful, most := len(bought), placement.CountPlaced(p.buyers)
	for range mostRethinks {
		more := p.Purchases(p.buyFairly())
		if len(more) == 0 {
			break
		}
		bought = slices.Concat(bought, more)
		p.placeWith(bought)
		if placed := placement.CountPlaced(p.buyers); placed.Compare(most) > 0 {
			useful, most = len(bought), placed
		}
	}
	if useful < len(bought) {
		p.placeWith(bought[:useful])
	}
	return bought[:useful]
}

// addSpares leaves out the pods that nothing can be bought for, and takes back spare nodes that would cost a pod its place.
func (p *provisioner) addSpares() {
	served := list.Keep(p.buyers, func(d *demand.Demand) bool { return !d.Unplaced() })
	if len(p.bought) == 0 || !slices.ContainsFunc(served, func(d *demand.Demand) bool { return leftOver(p.Inventory, d) }) {
		return
	}
	bought, placed := p.bought, placement.CountPlaced(p.buyers)
	search := spareSearch{Cluster: p.Cluster, wanted: p.wanted, buyers: served, start: p.start, random: rand.New(rand.NewPCG(1, 1))}
	p.placeWith(search.addTo(bought))
	if placement.CountPlaced(p.buyers).Compare(placed) < 0 {
		p.placeWith(bought)
	}
}

// buyFairly buys for all pods at once, unless a limit then lets a pod in ahead of a more urgent one.
func (p *provisioner) buyFairly() []*inventory.Node {
	demands, trial := list.Keep(p.buyers, (*demand.Demand).Unplaced), p.Try()
	bought := Buy(Request{Cluster: p.Cluster, Demands: demands, Present: p.placed.Nodes})
	passedOver := func(d *demand.Demand) bool { return d.Unplaced() && demand.Urgency(d, demands[len(demands)-1]) < 0 }
	if !slices.ContainsFunc(demands, passedOver) || len(bought) == 0 || !p.Supply.AtSomeLimit() {
		return bought
	}
	trial.Undo()
	bought = nil
	for len(demands) > 0 {
		equals := list.Keep(demands, func(d *demand.Demand) bool { return demand.Urgency(d, demands[0]) == 0 })
		placement.FirstFit(p.Cluster, equals, bought)
		more := Buy(Request{Cluster: p.Cluster, Demands: equals, Present: slices.Concat(p.placed.Nodes, bought)})
		bought, demands = append(bought, more...), demands[len(equals):]
	}
	return bought
}

func raiseToMinimum(c *placement.Cluster) {
	if !c.State.Settings.Up.EnforceMinSize || c.Supply.Stop != nil {
		return
	}
	for _, o := range c.Supply.Offerings {
		for o.From+o.Ordered < o.Min && o.Open() {
			why := reason.Because(reason.BelowMinimum, "the group is below its minimum of %d", o.Min)
			c.Order(placement.Purchase{Offering: o, Why: why})
		}
	}
}

// dropServedNodes forgets the packing of a node that is ready, once the scheduler has had its turn. It outlasts
// that for pods that have yet to be evicted, and as the evidence against a node that refuses its pods.
func dropServedNodes(c *placement.Cluster, demands []*demand.Demand) {
	waiting := map[string]bool{}
	for _, d := range demands {
		if !d.IsPending() || d.Held != nil || d.Avoids != nil || c.Inventory.Memory.Arrivals.First != 0 {
			waiting[d.Key()] = true
		}
	}
	served := func(planned state.PlannedNode) bool {
		n := c.Inventory.Node(planned.Node)
		return n != nil && n.Ready() && !slices.ContainsFunc(planned.Assignments, func(a state.Assignment) bool { return waiting[a.Key] })
	}
	for i := range c.ScaleUps {
		c.ScaleUps[i].Nodes = slices.DeleteFunc(c.ScaleUps[i].Nodes, served)
	}
	c.ScaleUps = slices.DeleteFunc(c.ScaleUps, func(up state.ScaleUp) bool { return !up.Open && len(up.Nodes) == 0 })
}

// deferLeftovers marks the pods that had their place in a packing and lost it, while the scheduler is still filling the nodes that
// arrive. It leaves them over one by one, and a node for each would cost far more than packing them together. It returns until when.
func deferLeftovers(inv *inventory.Inventory, demands []*demand.Demand, nodes []*inventory.Node, now events.Time) events.Time {
	arrivals := inv.Memory.Arrivals
	binding := slices.ContainsFunc(nodes, func(n *inventory.Node) bool { return n.Ready() && len(n.Placed()) > 0 })
	arriving := slices.ContainsFunc(nodes, func(n *inventory.Node) bool { return !n.Ready() })
	until := arrivals.First.Add(inventory.LongestArrivals)
	if !binding {
		until = min(until, arrivals.Last.Add(inventory.ArrivalLull))
	}
	// Pods that lost their place to a stock-out must not wait.
	failing := slices.ContainsFunc(inv.Memory.Backoffs, func(b state.Backoff) bool { return now < b.At.Add(inventory.LongestArrivals) })
	if arrivals.First == 0 || failing || !binding && !arriving || demand.Waiting(demands) == 0 || now >= until {
		return 0
	}
	for _, d := range demands {
		if leftOver(inv, d) {
			d.Deferred = true
		}
	}
	return until
}
