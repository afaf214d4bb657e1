package shortlist

import (
	"cmp"
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// wishesOf leaves out the demands for which no group can be created, or existing groups are preferred.
func (k *catalogue) wishesOf(demands []*demand.Demand) (wishes []*wish) {
	defer k.Try().Undo()
	probes := k.Probe((*supply.Offering).Open)
	for _, d := range demands {
		w, rank := k.wishOf(d)
		if len(w.candidates) == 0 {
			continue
		}
		preferred := false
		for _, o := range k.Supply.Offerings {
			existing, allowed := k.Supply.Rank(d.Class.Shape, o)
			if !allowed || probes[o] == nil || o.Group == d.Avoids || !k.World.FitsHost(d.Class, probes[o].Node) {
				continue
			}
			order := existing.Compare(rank)
			if preferred = preferred || order < 0; order == 0 {
				w.existing = append(w.existing, o)
			}
		}
		if !preferred {
			k.findZones(w)
			wishes = append(wishes, w)
		}
	}
	for _, w := range wishes {
		for _, c := range w.candidates {
			c.keepWantedZones()
		}
	}
	return wishes
}

// wishOf returns the best copies for some pods, with their rank. They are of the first model that has any. Later models add
// a better tier of the pods' class, an architecture that is asked for, or a zone that the pods must spread to.
func (k *catalogue) wishOf(d *demand.Demand) (*wish, supply.Rank) {
	w, search := &wish{Demand: d}, newCopySearch(k, d)
	var rank supply.Rank
	var used []*model
	for _, m := range k.modelsFor(d.Class.Shape) {
		if search.class == nil && !m.addsTo(used, d.Class.SpreadsWidely()) {
			continue
		}
		switch copies, tier := search.bestCopies(m); {
		case len(copies) == 0:
		case len(used) == 0 || tier < rank.Tier:
			rank, _ = k.Supply.Rank(d.Class.Shape, k.Supply.Of(m.groups[0]))
			rank.Tier, rank.OutOfStock = tier, false
			w.candidates, used = copies, []*model{m}
		case tier == rank.Tier && m.addsTo(used, d.Class.SpreadsWidely()):
			w.candidates, used = append(w.candidates, copies...), append(used, m)
		}
	}
	if d.NotCreated = nil; len(used) == 0 {
		d.NotCreated = notCreated(search.why)
	}
	return w, rank
}

// findZones marks the zones in which the pods can use each candidate, and picks those that they will spread over.
func (k *catalogue) findZones(w *wish) {
	// Working out every candidate in every zone would take too long, and a zone that suits one type nearly always suits all.
	suits, inZone := map[*inventory.Group]bool{}, map[string]*inventory.Group{}
	for _, c := range w.candidates {
		for _, z := range c.zones {
			if _, known := suits[z.model]; !known || z.group != nil {
				suits[z.model] = accepts(w.Demand, k.group(c, z).Template)
			}
			if suits[z.model] {
				z.wanted, inZone[z.model.Zone] = true, cmp.Or(z.group, inZone[z.model.Zone])
			}
		}
	}
	if !w.Class.SpreadsWidely() {
		return
	}
	for _, o := range list.Keep(w.existing, func(o *supply.Offering) bool { return o.Zone != "" }) {
		inZone[o.Zone] = o.Group
	}
	defer k.Try().Undo()
	w.zones = slices.Sorted(maps.Keys(inZone))
	nodes := map[string]*fit.Node{}
	for _, zone := range w.zones {
		nodes[zone] = k.AddNode(inZone[zone]).Node
	}
	slices.SortStableFunc(w.zones, func(a, b string) int {
		return list.TrueFirst(k.World.Fits(w.Class, nodes[a]), k.World.Fits(w.Class, nodes[b]))
	})
	w.zones = list.First(w.zones, w.Waiting())
}

func accepts(d *demand.Demand, t *events.Template) bool {
	return placement.HasRoomFor(t, d) && d.Class.Accepts(&fit.Node{Planned: true, Labels: t.Labels, Taints: t.Taints, Template: t})
}

func notCreated(why string) *events.Reason {
	return new(reason.Because(reason.NotCreated, "no group is created, because %s", why))
}
