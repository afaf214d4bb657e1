package shortlist

import (
	"cmp"
	"fmt"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/pack"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// What a new machine type must save to be worth its groups: a share of the purchase, in ten-thousandths,
// and an hourly amount in millionths that doubles by the time there are ten created groups.
const (
	leastShare  = 20
	leastAmount = 40_000
)

// option is one kind of node for the packer: a candidate, or else existing offerings that are alike.
type option struct {
	candidate *candidate
	existing  []*supply.Offering
	bin       pack.Bin
	// takes is by wish.
	takes []bool
	// most is how many nodes it may have.
	most int64
}

// chooser packs the wishes, without regard to zones, on different sets of options.
type chooser struct {
	world  *fit.World
	wishes []*wish
	items  []pack.Item
}

// packed is one packing.
type packed struct {
	cost     int64
	unplaced int
	// spent is by option, and fullest has the requests that its most used pattern holds.
	spent   map[*option]int64
	fullest map[*option][]int64
}

// choose returns the candidates that save enough, or take pods that nothing else does, the most used first.
func choose(c *placement.Cluster, wishes []*wish, created, groupsLeft int, effort Effort) (chosen []*candidate) {
	ch := &chooser{world: c.World, wishes: wishes}
	for _, w := range wishes {
		ch.items = append(ch.items, pack.Item{Size: c.World.Size(w.Class), Count: w.Waiting(), PerBin: c.World.PerNode(w.Class)})
	}
	effort = min(effort, Effort(demand.Waiting(ch.demands()))*effort/100)
	existing, candidates := ch.options(c)
	contenders := withoutDominated(candidates)
	begun := list.Keep(contenders, func(o *option) bool { return o.candidate.begun })
	free := slices.Concat(existing, begun)

	all := ch.pack(slices.Concat(existing, contenders), effort)
	used := list.Keep(contenders, func(o *option) bool { return all.spent[o] > 0 && !o.candidate.begun })
	slices.SortStableFunc(used, func(a, b *option) int { return cmp.Compare(all.spent[b], all.spent[a]) })
	toll := max(all.cost*leastShare/10_000, leastAmount*int64(100+created*created)/100)

	before := ch.pack(free, effort/5)
	best, kept := before, []*option(nil)
	for _, o := range used {
		groupsLeft -= len(o.candidate.zones)
		if groupsLeft < 0 && len(kept) > 0 {
			break
		}
		with := ch.pack(slices.Concat(free, kept, []*option{o}), effort/5)
		if with.unplaced < best.unplaced || with.unplaced == best.unplaced && with.cost+toll <= best.cost {
			best, kept = with, append(kept, o)
		} else {
			groupsLeft += len(o.candidate.zones)
		}
	}
	for _, o := range slices.Concat(kept, begun) {
		if best.spent[o] > 0 {
			o.candidate.reasons = append([]events.Reason{whyCreated(o, before, best)}, runnerUp(o, best.fullest[o], candidates)...)
			chosen = append(chosen, o.candidate)
		}
	}
	return chosen
}

func (ch *chooser) demands() (all []*demand.Demand) {
	for _, w := range ch.wishes {
		all = append(all, w.Demand)
	}
	return all
}

func (ch *chooser) options(c *placement.Cluster) (existing, candidates []*option) {
	add := func(to *[]*option, g *inventory.Group, cost int64) *option {
		defer c.Try().Undo()
		o := &option{bin: pack.Bin{Room: c.World.Room(c.AddNode(g).Node), Cost: cost}, takes: make([]bool, len(ch.wishes))}
		*to = append(*to, o)
		return o
	}
	byKey, byCandidate := map[supply.BalanceKey]*option{}, map[*candidate]*option{}
	for i, w := range ch.wishes {
		for _, offering := range w.existing {
			key := c.Supply.BalanceKey(offering)
			if byKey[key] == nil {
				byKey[key] = add(&existing, offering.Group, offering.Cost)
			}
			o := byKey[key]
			if o.takes[i] = true; !slices.Contains(o.existing, offering) {
				o.existing, o.most = append(o.existing, offering), o.most+int64(offering.Headroom())
			}
		}
		for _, one := range w.candidates {
			if byCandidate[one] == nil {
				at := slices.IndexFunc(one.zones, func(z *zonal) bool { return z.group != nil })
				o := add(&candidates, one.zones[at].group, one.price)
				o.candidate, o.most, byCandidate[one] = one, int64(len(one.zones)*one.zones[at].group.Max), o
			}
			byCandidate[one].takes[i] = true
		}
	}
	// Pods that asked for no accelerator may still fill the room beside those that did.
	for _, o := range list.Keep(candidates, func(o *option) bool { return groups.HasAccelerator(o.candidate.Machine.Capacity) }) {
		at := slices.IndexFunc(o.candidate.zones, func(z *zonal) bool { return z.group != nil })
		for i, w := range ch.wishes {
			o.takes[i] = o.takes[i] || c.Supply.ClassOf(w.Class.Shape) == nil && accepts(w.Demand, o.candidate.zones[at].group.Template)
		}
	}
	spot := list.Keep(candidates, func(o *option) bool { return o.candidate.Spot })
	for _, o := range spot {
		if capacity := o.candidate.Machine.Capacity; len(spot) >= leastSpotTypes {
			o.most = spotCores(ch.wishes, capacity) / capacity["cpu"]
		}
	}
	return existing, candidates
}

// withoutDominated drops each option that a cheaper one can stand in for. A spot type needs several, since each has only a share.
func withoutDominated(options []*option) (kept []*option) {
	byPrice := slices.SortedStableFunc(slices.Values(options), func(a, b *option) int {
		return cmp.Or(cmp.Compare(a.bin.Cost, b.bin.Cost), list.TrueFirst(a.candidate.begun, b.candidate.begun), slices.Compare(b.bin.Room, a.bin.Room))
	})
	for _, o := range byPrice {
		better := list.Count(kept, func(cheaper *option) bool { return cheaper.covers(o) })
		if better == 0 || o.candidate.Spot && better < leastSpotTypes || o.candidate.begun {
			kept = append(kept, o)
		}
	}
	return kept
}

func (o *option) covers(other *option) bool {
	for dim, room := range other.bin.Room {
		if o.bin.Room[dim] < room {
			return false
		}
	}
	for i, takes := range other.takes {
		if takes && !o.takes[i] {
			return false
		}
	}
	return len(o.candidate.zones) >= len(other.candidate.zones)
}

func (ch *chooser) pack(options []*option, effort Effort) packed {
	problem := pack.Problem{Items: slices.Clone(ch.items), Effort: int(effort), Conflict: func(a, b int) bool {
		return ch.world.Conflict(ch.wishes[a].Class, ch.wishes[b].Class)
	}}
	result := packed{unplaced: demand.Waiting(ch.demands()), spent: map[*option]int64{}, fullest: map[*option][]int64{}}
	// Only an option that could run out needs a limit.
	limited := list.Keep(options, func(o *option) bool { return o.most < int64(result.unplaced) })
	for _, o := range limited {
		problem.Limits = append(problem.Limits, o.most)
	}
	for _, o := range options {
		bin := o.bin
		bin.Uses = make([]int64, len(limited))
		if row := slices.Index(limited, o); row >= 0 {
			bin.Uses[row] = 1
		}
		problem.Bins = append(problem.Bins, bin)
		for i := range problem.Items {
			problem.Items[i].Allowed = append(problem.Items[i].Allowed, o.takes[i])
		}
	}
	patterns := pack.Solve(problem)
	slices.SortStableFunc(patterns, func(a, b pack.Pattern) int { return a.Times - b.Times })
	for _, pattern := range patterns {
		o := options[pattern.Bin]
		cost, held := o.bin.Cost*int64(pattern.Times), make([]int64, len(o.bin.Room))
		for _, h := range pattern.Holds {
			result.unplaced -= h.Count * pattern.Times
			for dim, size := range ch.items[h.Item].Size {
				held[dim] += size * int64(h.Count)
			}
		}
		result.cost, result.spent[o], result.fullest[o] = result.cost+cost, result.spent[o]+cost, held
	}
	return result
}

func whyCreated(o *option, before, after packed) events.Reason {
	what := fmt.Sprintf("%s costs %g an hour", o.name(), supply.Hourly(o.bin.Cost))
	switch {
	case o.candidate.begun:
		return reason.Because(reason.NewGroup, "%s, and has a group in another zone", what)
	case before.unplaced > after.unplaced:
		return reason.Because(reason.NewGroup, "%s, and the existing groups that they prefer have no room for %s",
			what, reason.Count(before.unplaced-after.unplaced, "pod"))
	}
	return reason.Because(reason.NewGroup, "%s; with the new groups the pods cost about %.2f an hour, and without them %.2f",
		what, supply.Hourly(after.cost), supply.Hourly(before.cost))
}

func (o *option) name() string {
	if o.candidate.Spot {
		return "spot " + o.candidate.Machine.Name
	}
	return o.candidate.Machine.Name
}

// runnerUp names the type that would hold a typical node's pods next most cheaply, on one node or several.
func runnerUp(chosen *option, held []int64, all []*option) []events.Reason {
	var best *option
	var bestNodes int64
	for _, o := range all {
		nodes := int64(1)
		for dim, amount := range held {
			nodes = max(nodes, (amount+o.bin.Room[dim]-1)/max(o.bin.Room[dim], 1))
		}
		if o != chosen && slices.Equal(o.takes, chosen.takes) && (best == nil || nodes*o.bin.Cost < bestNodes*best.bin.Cost) {
			best, bestNodes = o, nodes
		}
	}
	if best == nil {
		return nil
	}
	return []events.Reason{reason.Because(reason.RunnerUp, "the runner-up is %s, at %g an hour; one node's pods would take %s of it",
		best.name(), supply.Hourly(best.bin.Cost), reason.Count(int(bestNodes), "node"))}
}
