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
// a better tier of the pods' class, an architecture that is asked for, or a zone that a spread or an affinity may call for.
func (k *catalogue) wishOf(d *demand.Demand) (*wish, supply.Rank) {
	w, search := &wish{Demand: d}, newCopySearch(k, d)
	var rank supply.Rank
	var used []*model
	looksAtZones := len(d.Class.WideKeys()) > 0
	for _, m := range k.modelsFor(d.Class.Shape) {
		if search.class == nil && !m.addsTo(used, looksAtZones) {
			continue
		}
		switch copies, tier := search.bestCopies(m); {
		case len(copies) == 0:
		case len(used) == 0 || tier < rank.Tier:
			rank, _ = k.Supply.Rank(d.Class.Shape, k.Supply.Of(m.groups[0]))
			rank.Tier, rank.OutOfStock = tier, false
			w.candidates, used = copies, []*model{m}
		case tier == rank.Tier && m.addsTo(used, looksAtZones):
			w.candidates, used = append(w.candidates, copies...), append(used, m)
		}
	}
	if d.NotCreated = nil; len(used) == 0 {
		d.NotCreated = notCreated(search.why)
	}
	return w, rank
}

// findZones marks the zones in which the pods can use each candidate.
func (k *catalogue) findZones(w *wish) {
	// Working out every candidate in every zone would take too long, and a zone that suits one type nearly always suits all.
	suits, inZone := map[*inventory.Group]bool{}, map[string]*inventory.Group{}
	var usable []*zonal
	for _, c := range w.candidates {
		for _, z := range c.zones {
			if _, known := suits[z.model]; !known || z.group != nil || k.hasQuotas() {
				suits[z.model] = accepts(w.Demand, k.group(c, z).Template) && k.lacking(z.group) == nil
			}
			if suits[z.model] {
				usable, inZone[z.model.Zone] = append(usable, z), cmp.Or(z.group, inZone[z.model.Zone])
			}
		}
	}
	if len(w.Class.WideKeys()) > 0 {
		w.zones = k.zonesToUse(w, inZone)
	}
	for _, z := range usable {
		if z.wanted++; slices.Contains(w.zones, z.model.Zone) {
			z.wanted++
		}
	}
}

// zonesToUse picks the zones for pods with a spread or an affinity, given a candidate's group in each.
func (k *catalogue) zonesToUse(w *wish, inZone map[string]*inventory.Group) []string {
	for _, o := range list.Keep(w.existing, func(o *supply.Offering) bool { return o.Zone != "" }) {
		inZone[o.Zone] = o.Group
	}
	defer k.Try().Undo()
	zones, nodes := slices.Sorted(maps.Keys(inZone)), map[string]*fit.Node{}
	for _, zone := range zones {
		nodes[zone] = k.AddNode(inZone[zone]).Node
	}
	fits := func(zone string) bool { return k.World.Fits(w.Class, nodes[zone]) }
	switch {
	case w.Class.SpreadsWidely():
		slices.SortStableFunc(zones, func(a, b string) int { return list.TrueFirst(fits(a), fits(b)) })
		return list.First(zones, w.Waiting())
	case w.Class.Independent(): // they keep apart
		return list.First(list.Keep(zones, fits), w.Waiting())
	}
	return list.First(list.Keep(zones, fits), 1)
}

func accepts(d *demand.Demand, t *events.Template) bool {
	return placement.HasRoomFor(t, d) && d.Class.Accepts(&fit.Node{Planned: true, Labels: t.Labels, Taints: t.Taints, Template: t})
}

func notCreated(why string) *events.Reason {
	return new(reason.Because(reason.NotCreated, "no group is created, because %s", why))
}
