package shortlist

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/pack"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// option is one kind of node for the packer: a candidate, or else existing offerings that are alike.
type option struct {
	candidate *candidate
	existing  []*supply.Offering
	// bin uses the limits of the cluster that could bind.
	bin pack.Bin
	// takes is by wish.
	takes []bool
	// most is how many nodes it may have.
	most int64
	// zones are those that it can be bought in. An empty name stands for any.
	zones []string
	// spotCores is the size of a node, in millicores, if it is a created group's and spot.
	spotCores int64
}

func (o *option) soldIn(zone string) bool {
	return slices.Contains(o.zones, zone) || slices.Contains(o.zones, "")
}

func (o *option) name() string {
	if o.candidate.Spot {
		return "spot " + o.candidate.Machine.Name
	}
	return o.candidate.Machine.Name
}

// useNoMoreThan lowers an option's draws to those of one of its groups, which may be nil: a quota on one zone leaves it the others.
func (o *option) useNoMoreThan(c *placement.Cluster, g *inventory.Group) {
	if g == nil || len(o.bin.Uses) == 0 {
		return
	}
	for row, draw := range bindingLimits(c, g.Template) {
		o.bin.Uses[row] = min(o.bin.Uses[row], draw.Amount)
	}
}

func optionsOf(c *placement.Cluster, wishes []*wish) (existing, candidates []*option) {
	newOption := func(g *inventory.Group, cost int64) *option {
		defer c.Try().Undo()
		o := &option{bin: pack.Bin{Room: c.World.Room(c.AddNode(g).Node), Cost: cost}, takes: make([]bool, len(wishes))}
		if g.Origin != nil && g.Spot() {
			o.spotCores = g.Template.Capacity["cpu"]
		}
		o.bin.Uses = map[int]int64{}
		for row, draw := range bindingLimits(c, g.Template) {
			o.bin.Uses[row] = draw.Amount
		}
		return o
	}
	byKey, byCandidate := map[supply.BalanceKey]*option{}, map[*candidate]*option{}
	for i, w := range wishes {
		for _, offering := range w.existing {
			key := c.Supply.BalanceKey(offering)
			if byKey[key] == nil {
				byKey[key] = newOption(offering.Group, offering.Cost)
				existing = append(existing, byKey[key])
			}
			o := byKey[key]
			if o.takes[i] = true; !slices.Contains(o.existing, offering) {
				o.existing, o.most = append(o.existing, offering), o.most+int64(offering.Headroom())
				o.zones = append(o.zones, offering.Zone)
			}
		}
		for _, one := range w.candidates {
			if byCandidate[one] == nil {
				o := newOption(one.anyGroup(), one.price)
				o.candidate, o.most = one, int64(len(one.zones)*one.anyGroup().Max)
				for _, z := range one.zones {
					o.zones = append(o.zones, z.model.Zone)
					o.useNoMoreThan(c, z.group)
				}
				byCandidate[one], candidates = o, append(candidates, o)
			}
			byCandidate[one].takes[i] = true
		}
	}
	// Pods that asked for no accelerator may still fill the room beside those that did.
	for _, o := range list.Keep(candidates, func(o *option) bool { return groups.HasAccelerator(o.candidate.Machine.Capacity) }) {
		for i, w := range wishes {
			mayFill := c.Supply.ClassOf(w.Class.Shape) == nil && (!o.candidate.Spot || c.Supply.AsksForSpot(w.Class.Shape))
			o.takes[i] = o.takes[i] || mayFill && accepts(w.Demand, o.candidate.anyGroup().Template)
		}
	}
	return existing, candidates
}

// farOff is so much left of a limit that no plan reaches it: 100,000 cores, or 95 TiB.
const farOff = 100_000_000

func bindingLimits(c *placement.Cluster, t *events.Template) supply.Draws {
	return list.Keep(c.Supply.ClusterDraws(t), func(d supply.Draw) bool { return d.Left < farOff || d.Quota != "" })
}

// withoutDominated drops each option that a cheaper one can stand in for. A spot type needs several, since each has only a share.
func withoutDominated(options []*option) (kept []*option) {
	byPrice := slices.SortedStableFunc(slices.Values(options), func(a, b *option) int {
		return cmp.Or(cmp.Compare(a.bin.Cost, b.bin.Cost), list.TrueFirst(a.candidate.begun, b.candidate.begun),
			slices.Compare(b.bin.Room, a.bin.Room))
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
	for row, amount := range other.bin.Uses {
		if o.bin.Uses[row] > amount {
			return false
		}
	}
	for i, takes := range other.takes {
		if takes && !o.takes[i] {
			return false
		}
	}
	return !slices.ContainsFunc(other.zones, func(zone string) bool { return !o.soldIn(zone) })
}
