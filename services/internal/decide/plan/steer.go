package plan

import (
	"cmp"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// longestGathering is how long a closed node waits for the others that are coming.
	// It leaves the actuator time to write before state.PlacingLimit.
	longestGathering = 5 * time.Second
	// mostNameBytes of nominated pods, and as many of withdrawn ones, keep a plan within one event.
	// The other nodes are left to the next.
	mostNameBytes = 200 << 10
)

// steer turns the seats on starting nodes into nominations, and withdraws those that have no seat.
func (p *planner) steer(demands []*demand, nodes []*node) {
	starting := p.followStarting()
	if p.preview || p.Settings.DryRun {
		return
	}
	nominees := nomineesOf(p.demands)
	if len(starting) > 0 {
		p.nominate(starting, nominees, demands, nodes)
	}
	p.withdraw(nominees)
}

// nominate gives a placement to each starting node that is due one.
func (p *planner) nominate(starting []*node, nominees nominees, demands []*demand, nodes []*node) {
	gathering := p.gathering(starting)
	if !gathering && slices.ContainsFunc(starting, func(n *node) bool { return p.memory.Steering[n.Name].At == 0 }) {
		p.pool(demands, nodes, p.vacant)
	}
	cast, written := p.newCasting(nominees), 0
	for _, n := range p.inOpeningOrder(starting) {
		steering := p.memory.Steering[n.Name]
		pods, missing := cast.podsFor(n)
		switch {
		case !missing && !n.closedForPlacing():
		case steering.At == 0 && n.closedForPlacing() && gathering:
		case steering.At != 0 && p.running(renewal(steering)):
		case written >= mostNameBytes:
			p.wakeAt(p.now.Add(time.Millisecond))
		default:
			p.plan.Placements = append(p.plan.Placements, events.Placement{Node: n.Name, Pods: pods, Open: n.closedForPlacing()})
			steering.At = p.now
			p.memory.Steering[n.Name], written = steering, written+bytesOf(pods)
			p.wakeAt(renewal(steering))
		}
	}
}

// renewal is when a node may have its next placement. The pause grows with its age, so that a slow node costs few writes.
func renewal(s state.Steering) events.Time { return s.At.Add(max(time.Second, s.At.Sub(s.Seen)/4)) }

func bytesOf(names []string) (total int) {
	for _, name := range names {
		total += len(name)
	}
	return total
}

func (n *node) closedForPlacing() bool {
	return slices.ContainsFunc(n.member.Taints, func(t events.Taint) bool { return t.Key == groups.PlacingTaint })
}

// followStarting returns the nodes to steer to, and remembers them for as long as their bins last.
func (p *planner) followStarting() (starting []*node) {
	p.memory.Steering = map[string]state.Steering{}
	if !p.Settings.Up.Steer || p.Settings.DryRun {
		return nil
	}
	for _, growth := range p.memory.ScaleUps {
		for _, bin := range growth.Nodes {
			if steering, known := p.Memory.Steering[bin.Node]; known {
				p.memory.Steering[bin.Node] = steering
			}
		}
	}
	for _, n := range p.nodes {
		if n.member.Phase == groups.Starting && (n.group != nil || n.closedForPlacing()) {
			steering := p.Memory.Steering[n.Name]
			steering.Seen = cmp.Or(steering.Seen, p.now)
			p.memory.Steering[n.Name], starting = steering, append(starting, n)
		}
	}
	return starting
}

// gathering says whether closed nodes should wait: for more to come, since a node that opens early
// gives its spare room to pods whose own is still to come; or for the actuator to open the last ones.
func (p *planner) gathering(starting []*node) bool {
	var first, last events.Time
	var opening bool
	for _, n := range keep(starting, (*node).closedForPlacing) {
		if steering := p.memory.Steering[n.Name]; steering.At == 0 {
			first, last = min(cmp.Or(first, steering.Seen), steering.Seen), max(last, steering.Seen)
		} else {
			opening = true
		}
	}
	until := first.Add(longestGathering)
	if !opening {
		until = min(until, last.Add(arrivalLull))
	}
	coming := slices.ContainsFunc(p.groups, func(g *group) bool { return g.upcoming > 0 })
	return first != 0 && (coming || opening) && p.running(until)
}

// inOpeningOrder takes the zones in turn, so that pods with a zone spread never
// face one open zone. Nodes steered to before come first: their nominations may
// not show yet, and this way they are given the same pods again.
func (p *planner) inOpeningOrder(starting []*node) []*node {
	steered := func(n *node) bool { return p.memory.Steering[n.Name].At != 0 }
	return append(keep(starting, steered), zonesInTurn(keep(starting, func(n *node) bool { return !steered(n) }))...)
}
