package shortlist

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// candidate is a copy of a model that could be created.
type candidate struct {
	groups.Copy
	key groups.OfferingKey // in any zone
	// zones are those in which it is on sale and has no group yet.
	zones []*zonal
	// price is the mean of those zones'.
	price int64
	// begun says that it has a group in another zone.
	begun   bool
	reasons []events.Reason
}

// keepWantedZones drops the zones that no pod can use, which would count in its price and against the limit on groups.
// The most wanted come first, in case that limit does not allow all.
func (c *candidate) keepWantedZones() {
	c.zones, c.price = list.Keep(c.zones, func(z *zonal) bool { return z.wanted > 0 }), 0
	slices.SortStableFunc(c.zones, func(a, b *zonal) int { return b.wanted - a.wanted })
	for _, z := range c.zones {
		c.price += z.price
	}
	c.price /= int64(len(c.zones))
}

// anyGroup returns the first of its groups that has been worked out.
func (c *candidate) anyGroup() *inventory.Group {
	return c.zones[slices.IndexFunc(c.zones, func(z *zonal) bool { return z.group != nil })].group
}

// zonal is a candidate in one zone.
type zonal struct {
	model *inventory.Group
	price int64
	// group is nil until it is needed.
	group *inventory.Group
	// wanted counts the wishes that could go there, and twice those that must.
	wanted int
}

// catalogue makes the candidates, each only once.
type catalogue struct {
	*placement.Cluster
	copier *groups.Copier
	// types are by name, and models in the order in which a pod tries them.
	types   []*events.MachineType
	models  []*model
	special map[*events.MachineType]supply.Special
	// anyAccelerated says that some model has accelerators.
	anyAccelerated bool
	// taken has the keys of the groups that exist, and begun those of the created ones in any zone.
	taken, begun map[groups.OfferingKey]bool
	outOfStock   map[string]bool
	candidates   map[groups.OfferingKey]*candidate
	// created counts the groups that evenkeel has made, and left how many more it may.
	created, left int
}

func newCatalogue(c *placement.Cluster) *catalogue {
	k := &catalogue{
		Cluster: c, taken: map[groups.OfferingKey]bool{}, begun: map[groups.OfferingKey]bool{},
		outOfStock: map[string]bool{}, candidates: map[groups.OfferingKey]*candidate{}, left: math.MaxInt,
		special: map[*events.MachineType]supply.Special{},
	}
	for _, name := range slices.Sorted(maps.Keys(c.State.MachineTypes)) {
		machine := c.State.MachineTypes[name]
		k.types, k.special[machine] = append(k.types, machine), supply.SpecialType(machine)
	}
	pending := 0
	for _, g := range c.Inventory.Groups {
		if g.Backoff != nil {
			k.outOfStock[g.Backoff.Shortage] = true
		}
		if c.State.NodeGroups[g.ID] == nil {
			pending++
		}
		if key, created := groups.CreatedAs(g.NodeGroup); created {
			k.taken[key], k.begun[key.AnyZone()], k.created = true, true, k.created+1
		} else if g.Template != nil {
			k.addModel(g)
		}
	}
	k.left = min(k.left-pending, c.State.Settings.Create.MaxGroups-k.created)
	k.sortModels()
	k.anyAccelerated = slices.ContainsFunc(k.models, (*model).accelerated)
	return k
}

// whyClosed returns why no group at all can be created now, or nil.
func (k *catalogue) whyClosed() *events.Reason {
	backoff := k.Inventory.Memory.CreationBackoff
	switch {
	case len(k.types) == 0:
		return notCreated("no machine types are known; give --catalogue")
	case len(k.models) == 0:
		return notCreated("the provider can copy none of the existing groups")
	case k.Inventory.Timers.Now < backoff.Until:
		return &events.Reason{NodeGroup: backoff.NodeGroup, Code: reason.NotCreated, Message: backoff.Message, Until: backoff.Until}
	case k.created >= k.State.Settings.Create.MaxGroups:
		return new(reason.Because(reason.NotCreated, "no more groups are created: --max-autoprovisioned-node-group-count is %d", k.created))
	case k.left <= 0:
		return new(reason.Because(reason.NotCreated, "no more groups are created: the cloud allows no more"))
	}
	return nil
}

// hasQuotas says that a limit may hold in one zone and not in another.
func (k *catalogue) hasQuotas() bool { return len(k.Supply.Quotas) > 0 }

// lacking returns a quota or a limit of the cluster that leaves no room for even one node of a group.
func (k *catalogue) lacking(g *inventory.Group) *supply.Limit {
	return k.Supply.ClusterDraws(g.Template).Lacking()
}

// candidate returns a copy of a model, or nil if it can be created in no zone.
func (k *catalogue) candidate(m *model, of groups.Copy) *candidate {
	key := groups.KeyOf(of, m.key, "")
	if known, made := k.candidates[key]; made {
		return known
	}
	c := &candidate{Copy: of, key: key, begun: k.begun[key]}
	for _, g := range m.groups {
		at := slices.IndexFunc(of.Machine.Zones, func(offer events.ZonePrice) bool { return offer.Zone == g.Zone })
		key.Zone = g.Zone
		copiable := of.Spot == g.Spot() || of.Spot && g.Model.Spot != nil
		if at < 0 || !copiable || k.taken[key] || k.outOfStock[inventory.Stock(of.Machine.Name, g.Zone, of.Spot)] {
			continue
		}
		if price := groups.ListedPrice(of.Machine.Zones[at], of.Spot); price > 0 {
			if !of.Spot {
				price = groups.Discounted(k.State.Settings.Create, price, groups.TypeLabels(of.Machine))
			}
			c.zones = append(c.zones, &zonal{model: g, price: price})
		}
	}
	if len(c.zones) == 0 {
		c = nil
	}
	k.candidates[key.AnyZone()] = c
	return c
}

// defaultMaximum is the most nodes of a created group, unless its cloud allows fewer.
const defaultMaximum = 1000

// group returns what a candidate would be in a zone.
func (k *catalogue) group(c *candidate, z *zonal) *inventory.Group {
	if z.group != nil {
		return z.group
	}
	if k.copier == nil {
		k.copier = groups.NewCopier(k.State, k.Grouping, k.Inventory.Members)
	}
	of, key, rules := c.Copy, c.key, z.model.Model
	of.Model, key.Zone = z.model.NodeGroup, z.model.Zone
	name := nameOf(key, rules)
	creation := &state.Creation{Template: k.copier.Template(of), PriceMicros: z.price, CreateGroup: events.CreateGroup{
		NodeGroup: strings.NewReplacer("{name}", name, "{zone}", key.Zone).Replace(rules.IDPattern), Name: name, Model: z.model.ID,
		MachineType: key.MachineType, Zone: key.Zone, Spot: key.Spot, Max: min(cmp.Or(rules.LargestGroup, defaultMaximum), defaultMaximum),
		GroupOrigin: events.GroupOrigin{Offering: key.String(), Labels: of.Labels, Taints: of.Taints},
		Capacity:    of.Machine.Capacity, TypeLabels: of.Machine.Labels, TypeTaints: of.Machine.Taints,
		AttachLimits: of.Machine.AttachLimits, Price: supply.Hourly(z.price), Placing: k.State.Settings.Up.Steer,
	}}
	creation.Template.NodeGroup = creation.NodeGroup
	z.group = inventory.NewGroup(k.State, creation)
	z.group.Creation = creation
	return z.group
}

// groupsOf returns the zonal groups of the chosen candidates, as many as may be created.
func (k *catalogue) groupsOf(chosen []*candidate) (added []*inventory.Group) {
	for _, c := range chosen {
		for _, z := range c.zones {
			// A group that someone has adopted keeps its name.
			if g := k.group(c, z); len(added) < k.left && k.Inventory.Group(g.ID) == nil {
				g.Creation.Reasons, added = c.reasons, append(added, g)
			}
		}
	}
	return added
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// nameOf follows from the key alone, so that an order which is repeated makes no second group.
func nameOf(key groups.OfferingKey, rules *events.GroupModel) string {
	const prefix, hashDigits = "ek", 6
	sum := sha256.Sum256([]byte(key.String()))
	hash := hex.EncodeToString(sum[:])
	room := rules.LongestName - len(rules.NamePrefix) - len(prefix)
	if rules.Alphanumeric || room < hashDigits+3 {
		return rules.NamePrefix + prefix + hash[:min(max(room, 1), 2*hashDigits)]
	}
	words := key.MachineType
	if key.Spot {
		words += "-spot"
	}
	words = notInNames.ReplaceAllString(strings.ToLower(words+"-"+key.Zone), "-")
	words = strings.Trim(words[:min(len(words), room-hashDigits-2)], "-")
	return rules.NamePrefix + prefix + "-" + words + "-" + hash[:hashDigits]
}
