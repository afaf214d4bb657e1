// Package shortlist picks, from a whole catalogue, the few machine types that are worth a group, and offers those groups
// to provisioning beside the ones that exist. It also finds the created groups that are no longer worth having.
package shortlist

import (
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// Effort is the packer's, for one choice among types.
type Effort int

// The efforts for a scale-up, and for a second look or a trial.
const (
	Thorough Effort = 40_000_000
	Quick    Effort = 8_000_000
)

// wish is pods that need a place, and the machine types that they may have a group created of.
type wish struct {
	*demand.Demand
	candidates []*candidate
	// existing are the open offerings that are as good for them, in rank, as those candidates.
	existing []*supply.Offering
	// zones are those that the pods will be divided among, if a spread or an affinity decides that.
	zones []string
}

// Offer adds the groups worth creating for the pods that have no place to the cluster's supply, and says whether there are any.
// It places no pod. A demand that could have had a group and gets none is told why.
func Offer(c *placement.Cluster, demands []*demand.Demand, effort Effort) (offered bool) {
	demands = list.Keep(demands, func(d *demand.Demand) bool {
		underway := func(creation state.Creation) bool { return awaits(c, d, creation) }
		return d.Unplaced() && d.Class.Unusable() == "" && MayCreate(c, d.Class.Shape) &&
			!slices.ContainsFunc(c.Inventory.Creations, underway)
	})
	if len(demands) == 0 {
		return false
	}
	catalogue := newCatalogue(c)
	if why := catalogue.whyClosed(); why != nil {
		for _, d := range demands {
			d.NotCreated = why
		}
		return false
	}
	wishes := catalogue.wishesOf(demands)
	if len(wishes) == 0 {
		return false
	}
	chosen, spotCores := catalogue.choose(wishes, effort)
	added := catalogue.groupsOf(chosen)
	c.Supply.OfferNew(c.Inventory, added)
	spreadSpot(c, wishes, spotCores)
	return len(added) > 0
}

// MayCreate says whether a group may be created for a pod.
func MayCreate(c *placement.Cluster, pod *events.Shape) bool {
	class := c.Supply.ClassOf(pod)
	return c.State.Settings.Create.ForAllPods || class != nil && class.AutoCreation
}

// patience is how long pods wait for a group that is being created, before they take the groups that exist.
const patience = 10 * time.Second

// Defer marks the pods that should wait for a group which is about to exist, and returns until when.
func Defer(c *placement.Cluster, demands []*demand.Demand, now events.Time) (until events.Time) {
	for _, creation := range c.Inventory.Creations {
		for _, d := range demands {
			if now < creation.At.Add(patience) && d.Unplaced() && awaits(c, d, creation) {
				d.Deferred, until = true, max(until, creation.At.Add(patience))
			}
		}
	}
	return until
}

// awaits says that the pods could use a group which cannot grow further until it exists.
func awaits(c *placement.Cluster, d *demand.Demand, creation state.Creation) bool {
	_, allowed := c.Supply.Rank(d.Class.Shape, c.Supply.Of(c.Inventory.Group(creation.NodeGroup)))
	return creation.Seen == 0 && allowed && accepts(d, &creation.Template)
}
