package plan

import (
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// booking is room that a packing has set aside on a node.
type booking struct {
	node   *node
	demand *demand
	count  int
}

func byKey(demands []*demand) map[string][]*demand {
	index := map[string][]*demand{}
	for _, d := range demands {
		index[d.key()] = append(index[d.key()], d)
	}
	return index
}

// put places up to so many of a demand's pods on a node, and returns how many fitted.
func (p *planner) put(d *demand, n *node, most int) (placed int) {
	for placed < most && d.waiting() > 0 && p.world.Fits(d.class, n.Node) && d.mayMoveTo(n) {
		p.world.Place(d.pods[d.placed], n.Node)
		d.placed++
		placed++
	}
	if count := placed; count > 0 { // a copy, or every call would allocate for the closure
		p.world.OnUndo(func() { d.placed -= count })
	}
	return placed
}

func (d *demand) mayMoveTo(n *node) bool { return !d.displaced || n.member == nil || !n.member.Virtual }

// smallCluster is the most nodes, or pods, for which a second way of seating is tried.
const smallCluster = 200

// seatEvenly places each pod on the emptiest node that takes it, as the scheduler does.
func (p *planner) seatEvenly(demands []*demand, nodes []*node) {
	for again := true; again; {
		again = false
		for _, d := range demands {
			for d.waiting() > 0 {
				fitting := keep(nodes, func(n *node) bool { return p.world.Fits(d.class, n.Node) && d.mayMoveTo(n) })
				if len(fitting) == 0 {
					break
				}
				emptiest := slices.MaxFunc(fitting, func(a, b *node) int { return p.world.Holds(d.class, a.Node) - p.world.Holds(d.class, b.Node) })
				again = p.put(d, emptiest, 1) > 0
			}
		}
	}
}

// seat places pods on the first nodes that take them. Spread and affinity can
// open a node that refused a pod before, so those pods go round until none moves.
func (p *planner) seat(demands []*demand, nodes []*node) {
	imagined := keep(nodes, func(n *node) bool { return n.member == nil })
	for again := true; again; {
		again = false
		for _, d := range demands {
			hopeful := nodes
			if len(imagined) < len(nodes) && d.waiting() > 0 && p.world.Hopeless(d.class) {
				hopeful = imagined
			}
			again = p.seatOne(d, hopeful) || again
		}
		demands = keep(demands, func(d *demand) bool { return d.waiting() > 0 && !d.class.Solitary() })
	}
}

func (p *planner) seatOne(d *demand, nodes []*node) (progress bool) {
	p.roomy = slices.Grow(p.roomy, len(nodes))
	for d.waiting() > 0 && d.class.Unusable() == "" {
		roomy := p.roomy[:0]
		placed := 0
		for _, n := range nodes {
			if !p.world.HasRoom(d.class, n.Node) {
				continue
			}
			if placed += p.put(d, n, d.waiting()); d.waiting() == 0 {
				return true
			}
			if !d.class.Solitary() {
				roomy = append(roomy, n)
			}
		}
		if placed == 0 {
			break
		}
		nodes, progress = roomy, true
	}
	return progress
}

// honour fills bookings as far as the rules allow, and returns those that other placements may yet open.
func (p *planner) honour(bookings []booking) []booking {
	bookings = slices.Clone(bookings)
	for again := true; again; {
		again = false
		for i := range bookings {
			b := &bookings[i]
			placed := p.put(b.demand, b.node, b.count)
			b.count -= placed
			again = again || placed > 0
		}
		bookings = slices.DeleteFunc(bookings, func(b booking) bool { return b.count == 0 || b.demand.waiting() == 0 || b.demand.class.Solitary() })
	}
	return bookings
}

// unblock seats the pods whose bookings wait for a spread's other zones, which had room and so got no node.
// If other pods came first they would take the booked room, and that zone would be bought for again and again.
func (p *planner) unblock(blocked []booking, nodes []*node) {
	var demands []*demand
	booked := map[*demand][]*node{}
	for _, b := range blocked {
		if booked[b.demand] == nil {
			demands = append(demands, b.demand)
		}
		booked[b.demand] = append(booked[b.demand], b.node)
	}
	for _, d := range demands {
		p.seatOne(d, append(booked[d], nodes...))
	}
}

// seatAround is seat, but first fills the bookings that wait for other demands, as where volumes tie a workload's pods to zones.
func (p *planner) seatAround(blocked []booking, demands []*demand, nodes []*node) {
	blocked = keep(blocked, func(b booking) bool { return b.demand.waiting() > 0 })
	held := map[*node]bool{}
	for _, b := range blocked {
		held[b.node] = true
	}
	for waiting := -1; len(blocked) > 0 && waiting != waitingIn(demands); {
		waiting = waitingIn(demands)
		p.seat(demands, keep(nodes, func(n *node) bool { return !held[n] }))
		blocked = p.honour(blocked)
	}
	p.seat(demands, nodes)
}

// seatAll places pods on the nodes that are there or coming: first as they
// were packed when those nodes were ordered, then wherever they fit.
func (p *planner) seatAll(demands []*demand) []*node {
	nodes, bookings := p.seatNominees(demands)
	if len(demands) > 0 && !p.seatAsRehearsed(demands, nodes) {
		p.seatAsBooked(demands, nodes, bookings)
	}
	return nodes
}

// seatNominees returns the nodes that are there or coming with only our nominees on them, and what else is booked there.
func (p *planner) seatNominees(demands []*demand) ([]*node, []booking) {
	nodes := keep(p.nodes, usable)
	slices.SortStableFunc(nodes, func(a, b *node) int { return before(a.ready(), b.ready()) })
	if len(demands) == 0 {
		return nodes, nil
	}
	books := bookkeeper{demands: byKey(demands), booked: map[*demand]int{}}
	p.bookNominees(&books, demands)
	nominees := len(books.bookings)
	for _, g := range keep(p.groups, func(g *group) bool { return g.template != nil }) {
		expected := 0
		for _, bin := range p.binsOf(g) {
			n := p.byName[bin.Node]
			if n == nil {
				n = p.imagine(g)
				nodes, expected = append(nodes, n), expected+1
			}
			if n.member == nil || usable(n) {
				books.book(n, p.unserved(&books, n, bin.Assignments))
			}
		}
		for ; expected < g.upcoming+len(g.ordered); expected++ {
			nodes = append(nodes, p.imagine(g))
		}
	}
	p.vacant = p.world.Try()
	p.honour(books.bookings[:nominees])
	return nodes, books.bookings[nominees:]
}

func (p *planner) seatAsBooked(demands []*demand, nodes []*node, bookings []booking) {
	blocked := p.honour(bookings)
	p.unblock(blocked, nodes)
	mark, waiting := p.world.Try(), waitingIn(demands)
	p.seatAround(blocked, demands, nodes)
	if left := waitingIn(demands); left > 0 && left < waiting && max(waiting, len(nodes)) <= smallCluster {
		// Filling nodes one by one can leave a pod over that an even spread has room for.
		mark.Undo()
		if p.seatEvenly(demands, nodes); waitingIn(demands) >= left {
			mark.Undo()
			p.seatAround(blocked, demands, nodes)
		}
	}
}

// binsOf returns the packings that a group's earlier orders, and this plan's, were made for.
func (p *planner) binsOf(g *group) []state.PlannedNode {
	var bins []state.PlannedNode
	for _, growth := range p.memory.ScaleUps {
		if growth.NodeGroup == g.ID {
			bins = append(bins, growth.Nodes...)
		}
	}
	for _, bought := range g.ordered {
		bins = append(bins, bought.bin)
	}
	return bins
}

// bookkeeper turns stored slots, which name classes, into bookings for demands.
type bookkeeper struct {
	demands  map[string][]*demand
	booked   map[*demand]int
	bookings []booking
	// nominated counts the pods that are booked by their nomination, by class key.
	nominated map[*node]map[string]int
}

func (k *bookkeeper) book(n *node, slots []state.Assignment) {
	for _, slot := range slots {
		for _, d := range k.demands[slot.Key] {
			if count := min(slot.Count, d.waiting()-k.booked[d]); count > 0 {
				k.bookings = append(k.bookings, booking{n, d, count})
				k.booked[d] += count
				slot.Count -= count
			}
		}
	}
}
