package inventory

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// nodeLag is how long a young machine may name a node that the watcher has not seen.
const nodeLag = 30 * time.Second

// machines works out how many nodes are coming in each group, and backs off and cancels where machines have failed.
type machines struct{ *reading }

func (f machines) follow() {
	nodeless := map[*Group][]*events.Machine{}
	for _, m := range f.state.Nodeless {
		if g := f.byID[m.NodeGroup]; g != nil {
			nodeless[g] = append(nodeless[g], m)
		}
	}
	cancelled := map[string]bool{}
	for _, r := range removalsOf(f.Disruptions) {
		cancelled[r.Machine] = r.Stage != state.Undoing
	}
	for _, g := range f.Groups {
		live := f.state.Live[g.ID]
		f.holdIfAbsurd(g, live)
		slices.SortFunc(nodeless[g], func(a, b *events.Machine) int { return strings.Compare(a.ID, b.ID) })
		since := f.followWaits(g, nodeless[g], g.Target-live)
		for _, m := range nodeless[g] {
			f.stopIfRolloutFails(g, m, since[m.ID])
			if !cancelled[m.ID] {
				f.followMachine(g, m, since[m.ID])
			}
		}
		if failure := g.Failure; failure != nil {
			backoffs(f).begin(g, failure.At, failure.OutOfStock, "the resize failed: "+failure.Message)
		}
		f.followGap(g, g.From-live)
		g.surging = live > g.Target
		if g.surging && g.RollingOut {
			// A rollout's extra machine only stands in for a node that is there.
			staying := list.Keep(g.Nodes, func(n *Node) bool { return n.Member.Phase != groups.Leaving })
			g.Coming = min(g.Coming, max(g.From-len(staying), 0))
		}
	}
	f.followStarts()
}

// followMachine decides whether a machine without a node is still coming.
func (f machines) followMachine(g *Group, m *events.Machine, since events.Time) {
	limit := g.ProvisionTime
	if since == 0 {
		since = cmp.Or(f.state.Memory.Nodeless[m.ID], f.now)
		f.Memory.Nodeless[m.ID] = since
	}
	late := f.now >= since.Add(limit)
	f.Timers.Add(since.Add(limit))
	switch {
	case m.Node != "" && f.state.Nodes[m.Node] != nil: // a virtual node
	case m.Node != "" && !g.seen() && f.now >= m.Created.Add(limit):
		// Deleting it could take an undrained node from another cluster.
		g.Ungrowable = new(reason.Because(reason.Unmanaged, "machine %s has node %s, but no node of the group has joined this cluster; "+
			"if the group is another cluster's, narrow --node-group-auto-discovery", m.ID, m.Node))
	case m.Node != "" && (late || m.Failure != ""):
		f.cancel(g, m, reason.Because(reason.Unregistered, "the node of machine %s is gone", m.ID))
	case m.Failure != "":
		why := reason.Because(reason.MachineFailed, "machine %s failed: %s", m.ID, m.Failure)
		backoffs(f).begin(g, since, m.OutOfStock, why.Message)
		f.cancel(g, m, why)
	case late:
		why := reason.Because(reason.Unregistered, "machine %s has had no node for more than %s", m.ID, limit)
		if since < m.Created {
			why.Message += ", counting the machines that it replaced"
		}
		backoffs(f).begin(g, since, true, why.Message)
		f.cancel(g, m, why)
	case g.Paused != "":
	case m.Node == "":
		g.Coming++
	case f.now < m.Created.Add(limit) && f.nodeMayLag(since):
		g.Coming++
	}
}

// nodeMayLag says that the watcher may have yet to see a node that a machine has named since a time.
// Only one that is alive, and can reach the API server, can vouch that there is none.
func (f machines) nodeMayLag(since events.Time) bool {
	until := max(since, f.Memory.Outage.Ended).Add(nodeLag)
	if f.heardAfter(until) && !f.Memory.Outage.Lasts {
		return false
	}
	f.Timers.Add(max(until, f.now.Add(nodeLag/3)))
	return true
}

// stopIfRolloutFails keeps a group from growing whose new template gives no nodes. A rollout's
// machines cannot be cancelled, so every attempt would stay, and be built once the template is mended.
func (f machines) stopIfRolloutFails(g *Group, m *events.Machine, since events.Time) {
	late := since != 0 && f.now >= since.Add(g.ProvisionTime)
	if g.RollingOut && !m.Outdated && m.Node == "" && (late || m.Failure != "") {
		g.Ungrowable = new(reason.Because(reason.BackedOff,
			"the group is rolling out, and machine %s of its new template has not come up", m.ID))
	}
}

// followStarts backs a group off whose new node has registered but never become ready.
func (f machines) followStarts() {
	for _, up := range f.ScaleUps {
		for _, planned := range up.Nodes {
			if n := f.Node(planned.Node); n != nil && !planned.Ready && n.Member.Phase == groups.Unready {
				backoffs(f).begin(f.byID[up.NodeGroup], up.At, false, "node "+n.Name+" did not become ready")
			}
		}
	}
}

// cancel deletes a machine that will not get a node, where that is allowed.
func (f machines) cancel(g *Group, m *events.Machine, why events.Reason) {
	if m.Fixed || g.Paused != "" || g.Size() <= g.Min || f.state.Pause.ScaleDown || f.Stale != "" {
		return
	}
	if until := f.Resting[m.ID]; f.now < until {
		f.Timers.Add(until)
		return
	}
	f.Cancels = append(f.Cancels, events.Cancel{NodeGroup: g.ID, Machine: m.ID, Node: m.Node, Reason: why})
	g.Leaving++
}
