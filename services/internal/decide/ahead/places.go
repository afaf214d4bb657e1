package ahead

import (
	"fmt"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// note records where the pods of some askers are now, and counts them in their statuses.
func (r *room) note(askers ...*asker) {
	type owner struct {
		*asker
		*demand.Demand
	}
	owners := map[*state.Pod]owner{}
	for _, a := range askers {
		for _, d := range a.demands {
			for _, classed := range d.Pods[:d.Placed] {
				owners[classed.Pod] = owner{a, d}
			}
		}
	}
	if len(owners) == 0 {
		return
	}
	for _, n := range r.nodes {
		for _, classed := range n.Placed() {
			if o, ours := owners[classed.Pod]; ours {
				r.noteOne(o.asker, o.Demand, n)
			}
		}
	}
}

func (r *room) noteOne(a *asker, d *demand.Demand, n *inventory.Node) {
	places := r.places[a]
	last := len(places) - 1
	if n.Member != nil && (last < 0 || places[last].Node != n) {
		a.status.Nodes = append(a.status.Nodes, n.Name)
	}
	if last >= 0 && places[last].Node == n && places[last].Demand == d {
		places[last].Count++
	} else {
		r.places[a] = append(places, placement.Assignment{Node: n, Demand: d, Count: 1})
	}
	if n.Ready() {
		a.status.Ready++
	} else {
		a.status.Coming++
	}
}

// toRemember returns what some askers have on registered nodes, by name.
func (r *room) toRemember(askers ...*asker) (all []state.PlannedNode) {
	at := map[*inventory.Node]int{}
	for _, a := range askers {
		for _, place := range list.Keep(r.places[a], func(place placement.Assignment) bool { return place.Node.Member != nil }) {
			if _, known := at[place.Node]; !known {
				at[place.Node], all = len(all), append(all, state.PlannedNode{Node: place.Node.Name})
			}
			on, key := &all[at[place.Node]].Assignments, place.Demand.Key()
			if i := slices.IndexFunc(*on, func(a state.Assignment) bool { return a.Key == key }); i >= 0 {
				(*on)[i].Count += place.Count
			} else {
				*on = append(*on, state.Assignment{Key: key, Count: place.Count})
			}
		}
	}
	slices.SortFunc(all, func(a, b state.PlannedNode) int { return strings.Compare(a.Node, b.Node) })
	return all
}

// hold adds an asker's room to what the search for nodes to remove must leave.
func (r *room) hold(a *asker, code, noun string, until events.Time) {
	held, copies, counts := &r.result.Held, map[*demand.Demand]*demand.Demand{}, map[*inventory.Node]int{}
	for _, place := range r.places[a] {
		if counts[place.Node] += place.Count; !place.Node.Ready() {
			continue
		}
		d := copies[place.Demand]
		if d == nil {
			d = &demand.Demand{Source: place.Demand.Source, Class: place.Demand.Class, Weight: place.Demand.Weight}
			copies[place.Demand], held.Demands = d, append(held.Demands, d)
		}
		d.Pods = place.Demand.Pods[:len(d.Pods)+place.Count]
		held.Assignments = append(held.Assignments, placement.Assignment{Node: place.Node, Demand: d, Count: place.Count})
	}
	if held.Why == nil {
		held.Why = map[*inventory.Node][]events.Reason{}
	}
	for n, count := range counts {
		message := fmt.Sprintf("it has room for %s of %s", reason.Count(count, noun), inWords(a.object))
		held.Why[n] = append(held.Why[n], events.Reason{Code: code, Message: message, Until: until})
	}
}

// nearest puts the reason that comes nearest to helping into a sentence.
func nearest(reasons []events.Reason) string {
	if len(reasons) == 0 {
		return "no node group can add a node"
	}
	return strings.TrimPrefix(reasons[0].NodeGroup+": "+reasons[0].Message, ": ")
}

func partlyReady(s *events.RoomStatus, noun string) string {
	return fmt.Sprintf("ready nodes have room for %d of its %s, and the rest is coming", s.Ready, reason.Count(s.Pods, noun))
}

func partlyMissing(s *events.RoomStatus, noun string) string {
	return fmt.Sprintf("there is room, or will be, for %d of its %s; %s", s.Ready+s.Coming, reason.Count(s.Pods, noun), nearest(s.Reasons))
}
