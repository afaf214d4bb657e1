package ahead

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// gang is the pending pods of a PodGroup.
type gang struct {
	asker
	pods []*state.Pod
	// needed is how many of them must have a place for any to be bound.
	needed int
	confinement
}

// gatherGangs puts the most important first, and then the oldest.
func gatherGangs(g *gathering) (all []*gang) {
	members := map[string][]*state.Pod{}
	for _, pod := range g.Apart {
		if !g.State.Consumes(pod) {
			members[pod.Group] = append(members[pod.Group], pod)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		all = append(all, newGang(g, name, members[name]))
	}
	oldest := func(one *gang) events.Time {
		return slices.MinFunc(one.pods, func(a, b *state.Pod) int { return cmp.Compare(a.Created, b.Created) }).Created
	}
	slices.SortStableFunc(all, func(a, b *gang) int {
		return cmp.Or(cmp.Compare(b.demands[0].Priority(), a.demands[0].Priority()), cmp.Compare(oldest(a), oldest(b)))
	})
	return all
}

func newGang(g *gathering, name string, pods []*state.Pod) *gang {
	one := &gang{asker: asker{object: "PodGroup/" + name, demands: demand.Of(g.world, pods, demand.Pending)}, pods: pods}
	one.status = events.RoomStatus{Name: name, Pods: len(pods)}
	group := g.State.PodGroups[name]
	if group == nil {
		one.status.State = events.RoomInvalid
		one.status.Message = "the PodGroup does not exist or is invalid, so its pods are not scheduled"
		return one
	}
	bound := g.pods.boundMembers(name)
	one.needed, one.confinement = max(group.MinCount-len(bound), 1), confinementOf(g.Inventory, group, bound)
	if len(pods) < one.needed {
		one.status.State = events.RoomMissing
		one.status.Message = fmt.Sprintf("it has %d of the %d pods of its minCount", len(pods)+len(bound), group.MinCount)
	}
	return one
}

// serve gives room to as many of a gang's pods as can have it in one domain, unless those are too few.
func (g *gang) serve(r *room) {
	if g.status.State == "" {
		g.provision(r)
	}
	r.note(&g.asker)
	s := &g.status
	switch {
	case s.State != "":
	case s.Ready+s.Coming < s.Pods:
		s.State, s.Message = events.RoomMissing, partlyMissing(s, "pending pod")
	case s.Coming > 0:
		s.State, s.Message = events.RoomComing, partlyReady(s, "pod")
	default:
		s.State, s.Message = events.RoomReady, "ready nodes have room for its "+reason.Count(s.Pods, "pod")
	}
	g.report(r)
}

func (g *gang) provision(r *room) {
	search := domainSearch{
		room: r, confinement: g.confinement, demands: g.demands, hosts: r.nodes, earlier: r.earlier.GangPlaces[g.status.Name],
	}
	best := search.orBuying(search.tryEach(false))
	g.status.Reasons = best.reasons
	if best.placed < g.needed {
		g.status.State = events.RoomMissing
		g.status.Message = fmt.Sprintf("%d of its pods must start together%s, but room can be made for %d; %s",
			g.needed, g.within(), best.placed, nearest(best.reasons))
		r.lacking = append(r.lacking, lackingSet{g.object, g.demands, g.needed, g.confinement, best.domain})
		return
	}
	needsRetry := best.buys && search.needsRetry(g.needed)
	bought := search.try(best.domain, best.buys)
	why := reason.Because(reason.Gang, "room for %s of %s%s", reason.Count(best.placed, "pod"), inWords(g.object), g.within())
	// The other groups' nodes would stand empty after each retry that fails.
	if retries := list.Keep(bought, isRetry); needsRetry && len(retries) < len(bought) {
		if awaited := slices.Concat(retries, list.Keep(search.hosts, isRetry)); len(awaited) > 0 {
			bought, g.status.Reasons = retries, []events.Reason{awaitsRetry(awaited[0].Group)}
			why.Message = "first nodes of the " + why.Message
		}
	}
	r.order(bought, why)
}

// report says what has become of each pod, and remembers the places.
func (g *gang) report(r *room) {
	why := reason.Because(reason.Gang, "%s: %s", inWords(g.object), g.status.Message)
	for _, d := range g.demands {
		for _, classed := range d.Pods[d.Placed:] {
			r.result.Unplaced = append(r.result.Unplaced, demand.Skipped{Pod: classed.Pod, Why: why})
		}
		// None is bound until enough have their nodes.
		if g.status.Coming > 0 {
			r.result.Awaiting = append(r.result.Awaiting, d.Pods[:d.Placed]...)
		}
	}
	if places := r.toRemember(&g.asker); len(places) > 0 {
		if r.result.Memory.GangPlaces == nil {
			r.result.Memory.GangPlaces = map[string][]state.PlannedNode{}
		}
		r.result.Memory.GangPlaces[g.status.Name] = places
	}
}
