package inventory

import (
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// OrderSilence is how long a scale-up stays open without the watcher seeing it.
	OrderSilence = state.OrderLifetime + 10*time.Second
	// refusalPause keeps a refused order from being repeated before the watcher can show why.
	refusalPause = time.Second
	// clockSlack covers the API server's clock, and its whole seconds.
	clockSlack = 5 * time.Second

	// ArrivalLull is the pause that ends a run of arriving nodes.
	ArrivalLull = 2 * time.Second
	// LongestArrivals ends a run that has no pause.
	LongestArrivals = 12 * time.Second
)

// scaleUps follows each scale-up until its nodes are ready.
type scaleUps struct{ *reading }

// follow closes the scale-ups that have been seen or refused, and counts the rest as coming.
func (f scaleUps) follow() {
	var kept []state.ScaleUp
	for _, up := range f.ScaleUps {
		g := f.byID[up.NodeGroup]
		alive := g != nil
		if alive && up.Open {
			alive = f.followOpen(g, &up)
		}
		if alive {
			kept = append(kept, up)
		}
	}
	f.ScaleUps = kept
}

// followOpen returns false if nothing will come of the order.
func (f scaleUps) followOpen(g *Group, up *state.ScaleUp) bool {
	outcome := f.state.Outcomes[up.Order]
	if outcome.Result == events.Applied || g.Target >= up.To {
		resizes(f).note(g, true, up.From, up.At)
	}
	seenToFail := g.Failure != nil && g.Failure.At >= up.At.Add(-clockSlack)
	// Only a watcher that is alive, and can see, can vouch for having seen nothing.
	silentUntil := max(up.At, g.shown).Add(OrderSilence)
	seenNothing := g.Target < up.To && f.heardAfter(silentUntil) && (f.Stale == "" || f.now > up.At.Add(g.ProvisionTime))
	switch {
	case outcome.Unanswered && !seenToFail && !seenNothing: // only the watcher can tell
	case outcome.Result == events.Failed || outcome.Result == events.OutOfStock:
		backoffs(f).begin(g, up.At, outcome.Result == events.OutOfStock, "the resize failed: "+outcome.Message)
		return false
	case outcome.Result == events.NotApplied, seenToFail:
		return false
	case outcome.Result == events.Refused:
		if g.From != up.From || f.now >= up.At.Add(refusalPause) {
			return false
		}
		f.Timers.Add(up.At.Add(refusalPause))
	}
	if g.Target >= up.To || outcome.Result == events.Applied && g.Target > up.From {
		up.Open = false
		return true
	}
	if seenNothing {
		return false
	}
	f.Timers.Add(max(silentUntil, f.now.Add(OrderSilence/3)))
	g.From = max(g.From, up.To)
	return true
}

// unregistered counts the nodes that were ordered from a group and have not registered.
func (f scaleUps) unregistered(g *Group) (count int) {
	for _, up := range f.ScaleUps {
		if up.NodeGroup == g.ID {
			count += list.Count(up.Nodes, func(planned state.PlannedNode) bool { return planned.Node == "" })
		}
	}
	return count
}

// matchNodes takes each node that has arrived for one that was planned in its group, and drops those for which none is coming.
func (f scaleUps) matchNodes() {
	matched := map[string]bool{}
	for _, up := range f.ScaleUps {
		for _, planned := range up.Nodes {
			matched[planned.Node] = true
		}
	}
	unmatched := map[*Group]int{}
	for i, up := range f.ScaleUps {
		g := f.byID[up.NodeGroup]
		arrived := list.Keep(g.Nodes, func(n *Node) bool { return !matched[n.Name] && n.Member.Created >= up.At.Add(-clockSlack) })
		var kept []state.PlannedNode
		for _, planned := range up.Nodes {
			// While the order is open, a new node is an earlier order's.
			if planned.Node == "" && len(arrived) > 0 && !up.Open {
				planned.Node, matched[arrived[0].Name], arrived = arrived[0].Name, true, arrived[1:]
			}
			if planned.Node == "" {
				unmatched[g]++
				// A rollout's surplus machines hide the gap that a young order leaves.
				if until := up.At.Add(OrderSilence); unmatched[g] > g.Coming && g.surging && g.Backoff == nil && f.now < until {
					g.Coming++
					f.Timers.Add(until)
				}
			}
			if f.Node(planned.Node) != nil || planned.Node == "" && unmatched[g] <= g.Coming {
				kept = append(kept, planned)
			}
		}
		f.ScaleUps[i].Nodes = kept
	}
}

// noteArrivals follows the run in which ordered nodes become ready.
func (f scaleUps) noteArrivals() {
	run := &f.Memory.Arrivals
	tooLong := func() bool { return f.now > run.First.Add(LongestArrivals+ArrivalLull) }
	for _, up := range f.ScaleUps {
		for i, planned := range up.Nodes {
			if n := f.Node(planned.Node); n == nil || !n.Ready() || planned.Ready {
				continue
			}
			if f.now > run.Last.Add(ArrivalLull) || tooLong() {
				run.First = f.now
			}
			up.Nodes[i].Ready, run.Last = true, f.now
		}
	}
	if tooLong() {
		*run = state.Arrivals{}
	}
}
