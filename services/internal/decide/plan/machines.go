package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// nodeLag is how long a young machine may name a node that the watcher has not seen.
const nodeLag = 30 * time.Second

// countMachines works out how many nodes are coming in each group, and backs
// off and cancels where machines have failed.
func (p *planner) countMachines() {
	registered := make(map[*events.Machine]bool, len(p.nodes))
	for _, n := range p.nodes {
		registered[n.member.Machine] = true
	}
	live, nodeless := map[*group]int{}, map[*group][]*events.Machine{}
	for _, m := range p.Machines {
		if g := p.byID[m.NodeGroup]; g != nil && !m.Deleting {
			if live[g]++; !registered[m] {
				nodeless[g] = append(nodeless[g], m)
			}
		}
	}
	cancelled := map[string]bool{}
	for _, r := range p.memory.Removals {
		cancelled[r.Machine] = r.Stage != state.Undoing
	}
	p.memory.Nodeless, p.memory.Gaps, p.memory.Waits = state.Times{}, map[string]state.Gap{}, map[string]state.Waits{}
	for _, g := range p.groups {
		p.holdIfAbsurd(g, live[g])
		slices.SortFunc(nodeless[g], func(a, b *events.Machine) int { return strings.Compare(a.ID, b.ID) })
		since := p.followWaits(g, nodeless[g], g.Target-live[g])
		for _, m := range nodeless[g] {
			p.stopIfRolloutFails(g, m, since[m.ID])
			if !cancelled[m.ID] {
				p.followMachine(g, m, since[m.ID])
			}
		}
		if f := g.Failure; f != nil {
			p.backOff(g, f.At, f.OutOfStock, "the resize failed: "+f.Message)
		}
		p.followGap(g, g.from-live[g])
		if g.surging = live[g] > g.Target; g.surging && g.RollingOut {
			// A rollout's extra machine only stands in for a node that is there.
			staying := keep(g.nodes, func(n *node) bool { return n.member.Phase != groups.Leaving })
			g.upcoming = min(g.upcoming, max(g.from-len(staying), 0))
		}
	}
	p.followStarts()
	p.followResizes()
	p.applyBackoffs()
}

// followMachine decides whether a machine without a node is still coming.
func (p *planner) followMachine(g *group, m *events.Machine, since events.Time) {
	limit := p.provisionTime(g)
	if since == 0 {
		since = cmp.Or(p.Memory.Nodeless[m.ID], p.now)
		p.memory.Nodeless[m.ID] = since
	}
	late := !p.running(since.Add(limit))
	switch {
	case m.Node != "" && p.Nodes[m.Node] != nil: // a virtual node
	case m.Node != "" && !g.seen() && p.now >= m.Created.Add(limit):
		// Deleting it could take an undrained node from another cluster.
		g.stuck = new(reason.Because(reason.Unmanaged, "machine %s has node %s, but this cluster has shown no node of the group; if it is another cluster's, narrow --node-group-auto-discovery", m.ID, m.Node))
	case m.Node != "" && (late || m.Failure != ""):
		p.cancel(g, m, reason.Because(reason.Unregistered, "the node of machine %s is gone", m.ID))
	case m.Failure != "":
		why := reason.Because(reason.MachineFailed, "machine %s failed: %s", m.ID, m.Failure)
		p.backOff(g, since, m.OutOfStock, why.Message)
		p.cancel(g, m, why)
	case late:
		why := reason.Because(reason.Unregistered, "machine %s has had no node for more than %s", m.ID, limit)
		if since < m.Created {
			why.Message += ", counting the machines that it replaced"
		}
		p.backOff(g, since, true, why.Message)
		p.cancel(g, m, why)
	case g.Paused != "":
	case m.Node == "" || p.now < m.Created.Add(limit) && p.running(since.Add(nodeLag)):
		g.upcoming++
	}
}

// stopIfRolloutFails keeps a group from growing whose new template gives no nodes. A rollout's
// machines cannot be cancelled, so every attempt would stay, and be built once the template is mended.
func (p *planner) stopIfRolloutFails(g *group, m *events.Machine, since events.Time) {
	late := since != 0 && p.now >= since.Add(p.provisionTime(g))
	if g.RollingOut && !m.Outdated && m.Node == "" && (late || m.Failure != "") {
		g.stuck = new(reason.Because(reason.BackedOff, "the group is rolling out, and machine %s of its new template has not come up", m.ID))
	}
}

// followStarts backs a group off whose new node has registered but never become ready.
func (p *planner) followStarts() {
	for _, growth := range p.memory.ScaleUps {
		for _, bin := range growth.Nodes {
			if n := p.byName[bin.Node]; n != nil && !bin.Ready && n.member.Phase == groups.Unready {
				p.backOff(p.byID[growth.NodeGroup], growth.At, false, "node "+n.Name+" did not become ready")
			}
		}
	}
}

// cancel deletes a machine that will not get a node, where that is allowed.
func (p *planner) cancel(g *group, m *events.Machine, why events.Reason) {
	allowed := !m.Fixed && g.Paused == "" && g.size() > g.Min && !p.Pause.ScaleDown
	if !allowed || p.stale() != "" || p.running(p.memory.Resting[m.ID]) {
		return
	}
	order := events.Cancel{Order: p.newOrder(), NodeGroup: g.ID, Machine: m.ID, Node: m.Node, Reason: why}
	p.plan.Cancel = append(p.plan.Cancel, order)
	g.leaving++
	p.remember(state.Removal{Order: order.Order, NodeGroup: g.ID, Machine: m.ID, Stage: state.Ordered})
}
