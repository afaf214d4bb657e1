package plan

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// poolSizes is how many sizes of pool are tried, and poolRehearsals in how many orders of arrival.
	poolSizes      = 6
	poolRehearsals = 4
	// poolingWork bounds the pairs of pod and node that all those look at.
	poolingWork = 8_000_000
)

// pooling rearranges the seats on new nodes before the first nominations are written.
//
// Pods that cannot be steered take any free room, the small ones that of the
// large, whose room then lies unused in scraps. So the nominees fill most nodes
// to the brim, and leave their room together on a few, where any order will do.
type pooling struct {
	*planner
	steered, loose []*demand
	// fixed are the seats on nodes that are open, or have their nominees.
	fixed []booking
	// nodes are the others, those best suited for the pool last.
	nodes []*node
	seats map[*node][]booking
}

// pool leaves every pod that had a seat with one. The mark is from before any was seated.
func (p *planner) pool(demands []*demand, nodes []*node, mark fit.Trial) {
	o := p.newPooling(demands, nodes)
	loose, waiting := 0, waitingIn(demands)
	for _, d := range o.loose {
		loose += d.placed
	}
	if loose == 0 || len(o.steered) == 0 || len(o.nodes) < 2 || loose*len(o.nodes)*poolSizes*poolRehearsals > poolingWork {
		return
	}
	best, least := 0, int64(-1)
	for step := range poolSizes {
		filled := len(o.nodes) * step / poolSizes
		mark.Undo()
		if o.arrange(filled); waitingIn(demands) > waiting {
			continue
		}
		if stranded := o.rehearse(mark); least < 0 || stranded <= least {
			best, least = filled, stranded
		}
	}
	mark.Undo()
	if o.arrange(best); best > 0 {
		p.rewriteBins(o.nodes)
	}
}

func (p *planner) newPooling(demands []*demand, nodes []*node) *pooling {
	o := &pooling{planner: p, steered: keep(demands, (*demand).steerable), seats: seatsOf(demands, nodes)}
	o.loose = keep(demands, func(d *demand) bool { return !d.steerable() })
	largest, total := map[*node]int64{}, map[*node]int64{}
	for _, n := range nodes {
		if n.ready() || p.Memory.Steering[n.Name].At != 0 {
			o.fixed = append(o.fixed, o.seats[n]...)
			continue
		}
		o.nodes = append(o.nodes, n)
		for _, b := range o.seats[n] {
			if !b.demand.steerable() {
				largest[n], total[n] = max(largest[n], b.demand.weight), total[n]+b.demand.weight*int64(b.count)
			}
		}
	}
	// A pool that opens early would be taken by the pods of the nodes that are still to come.
	slices.SortStableFunc(o.nodes, func(a, b *node) int {
		return cmp.Or(before(a.member != nil, b.member != nil), cmp.Compare(largest[a], largest[b]), cmp.Compare(total[a], total[b]))
	})
	slices.Reverse(o.nodes)
	o.nodes = zonesInTurn(o.nodes)
	slices.Reverse(o.nodes)
	return o
}

// seatsOf returns the world's guests as bookings, by node.
func seatsOf(demands []*demand, nodes []*node) map[*node][]booking {
	demandOf, seats := demandsByPod(demands), map[*node][]booking{}
	for _, n := range nodes {
		for _, g := range n.Placed() {
			d := demandOf[g.Pod]
			if at := slices.IndexFunc(seats[n], func(b booking) bool { return b.demand == d }); at >= 0 {
				seats[n][at].count++
			} else if d != nil {
				seats[n] = append(seats[n], booking{n, d, 1})
			}
		}
	}
	return seats
}

func demandsByPod(demands []*demand) map[*state.Pod]*demand {
	index := map[*state.Pod]*demand{}
	for _, d := range demands {
		for _, g := range d.pods {
			index[g.Pod] = d
		}
	}
	return index
}

// zonesInTurn interleaves the nodes of each zone, and keeps their order.
func zonesInTurn(nodes []*node) []*node {
	turns, taken := map[*node]int{}, map[string]int{}
	for _, n := range nodes {
		zone := groups.Zone(n.Labels)
		turns[n], taken[zone] = taken[zone], taken[zone]+1
	}
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b *node) int { return turns[a] - turns[b] })
}

func (o *pooling) seatsOn(nodes []*node, steerable bool) (seats []booking) {
	for _, n := range nodes {
		seats = append(seats, keep(o.seats[n], func(b booking) bool { return b.demand.steerable() == steerable })...)
	}
	return seats
}

// arrange fills the first nodes with nominees, and seats the loose pods on the others.
func (o *pooling) arrange(filled int) {
	if filled == 0 {
		o.honour(slices.Concat(o.fixed, o.seatsOn(o.nodes, true), o.seatsOn(o.nodes, false)))
		return
	}
	full, pool := o.nodes[:filled], slices.Clone(o.nodes[filled:])
	slices.Reverse(pool)
	o.honour(slices.Concat(o.fixed, o.seatsOn(full, true), o.seatsOn(pool, false)))
	o.seat(o.loose, pool)
	o.honour(o.seatsOn(pool, true))
	o.seat(slices.Concat(o.steered, o.loose), slices.Concat(full, pool))
}

// rehearse returns the weight of the loose pods that the scheduler would strand, over a few orders.
func (o *pooling) rehearse(mark fit.Trial) (stranded int64) {
	nominated := seatsOf(o.steered, o.nodes)
	mark.Undo()
	o.honour(o.fixed)
	for _, n := range o.nodes {
		o.honour(nominated[n])
	}
	played, random := scheduler{o.planner, o.nodes, func(*node) int64 { return 0 }}, rand.New(rand.NewPCG(1, 1))
	for range poolRehearsals {
		start := o.world.Try()
		queue := queueOf(o.loose)
		random.Shuffle(len(queue), func(a, b int) { queue[a], queue[b] = queue[b], queue[a] })
		for _, d := range played.bindAll(queue) {
			stranded += d.weight
		}
		start.Undo()
	}
	return stranded
}

// rewriteBins makes the nodes' present seats their packing.
func (p *planner) rewriteBins(nodes []*node) {
	byName, coming := map[string]*node{}, map[*group][]*node{}
	for _, n := range nodes {
		if n.member != nil {
			byName[n.Name] = n
		} else {
			coming[n.group] = append(coming[n.group], n)
		}
	}
	rewrite := func(g *group, bin *state.PlannedNode) {
		n := byName[bin.Node]
		if bin.Node == "" && len(coming[g]) > 0 {
			n, coming[g] = coming[g][0], coming[g][1:]
		}
		if n != nil {
			bin.Assignments = p.purchases([]*node{n})[0].bin.Assignments
		}
	}
	for _, growth := range p.memory.ScaleUps {
		for i := range growth.Nodes {
			rewrite(p.byID[growth.NodeGroup], &growth.Nodes[i])
		}
	}
	for _, g := range p.groups {
		for i := range g.ordered {
			rewrite(g, &g.ordered[i].bin)
		}
	}
}
