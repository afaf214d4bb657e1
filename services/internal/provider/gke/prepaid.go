package gke

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/container/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// firstFamilies are the machine families whose type of commitment does not name them.
var firstFamilies = map[string]string{
	"": "n1", "TYPE_UNSPECIFIED": "n1", "GENERAL_PURPOSE": "n1",
	"COMPUTE_OPTIMIZED": "c2", "MEMORY_OPTIMIZED": "m1", "ACCELERATOR_OPTIMIZED": "a2", "GRAPHICS_OPTIMIZED": "g2",
}

// Prepaid implements managed.Prepayer.
func (c *cluster) Prepaid(ctx context.Context, groups []*managed.Described) ([]events.Reservation, []events.Commitment, error) {
	listed, err := c.listReservations(ctx, groups)
	if err != nil {
		return nil, nil, classify(err)
	}
	var commitments []events.Commitment
	err = c.compute.commitments(ctx, c.project, c.region, func(page *compute.CommitmentList) error {
		for _, each := range page.Items {
			if commitment := c.commitment(each); each.Status == "ACTIVE" && commitment.Cores > 0 && commitment.MachineFamily != "" {
				commitments = append(commitments, commitment)
			}
		}
		return nil
	})
	return reservations(listed, groups), commitments, classify(err)
}

// listReservations asks only the groups' zones: a list of all zones can fail when any of them is down.
func (c *cluster) listReservations(ctx context.Context, groups []*managed.Described) (listed []*compute.Reservation, err error) {
	zones := sets.New[string]()
	for _, d := range groups {
		zones.Insert(d.Group.(*group).zone)
	}
	for zone := range zones {
		err := c.compute.reservations(ctx, c.project, zone, func(page *compute.ReservationList) error {
			listed = append(listed, page.Items...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return listed, nil
}

// commitment has no family if it covers only a part of one, as ACCELERATOR_OPTIMIZED_A3_MEGA does.
func (c *cluster) commitment(from *compute.Commitment) events.Commitment {
	to := events.Commitment{Name: from.Name, Region: c.region, MachineFamily: firstFamilies[from.Type]}
	if words := strings.Split(from.Type, "_"); len(words) == 3 {
		to.MachineFamily = strings.ToLower(words[2])
	}
	for _, resource := range from.Resources {
		switch resource.Type {
		case "VCPU":
			to.Cores += resource.Amount
		case "MEMORY":
			to.MemoryGiB += resource.Amount >> 10
		}
	}
	return to
}

// target is the reservation that the pool must take its machines from. Another project's cannot be read, and is left to the cloud.
func (g *group) target() string {
	affinity := value(g.config.ReservationAffinity)
	if affinity.ConsumeReservationType != "SPECIFIC_RESERVATION" || len(affinity.Values) != 1 {
		return ""
	}
	whole, _, _ := strings.Cut(affinity.Values[0], "/reservationBlocks/")
	if name := strings.TrimPrefix(whole, "projects/"+g.project+"/reservations/"); !strings.Contains(name, "/") {
		return name
	}
	return ""
}

// consumes says whether the group's new machines would come out of a reservation.
func (g *group) consumes(r *compute.Reservation) bool {
	held := value(r.SpecificReservation).InstanceProperties
	switch affinity := value(g.config.ReservationAffinity).ConsumeReservationType; {
	case g.spot() || last(r.Zone) != g.zone || held == nil || held.MachineType != g.config.MachineType:
		return false
	case affinity == "SPECIFIC_RESERVATION":
		return g.target() == r.Name
	default:
		return affinity != "NO_RESERVATION" && !r.SpecificReservationRequired && g.sameAttachments(held)
	}
}

// sameAttachments compares the GPUs and local SSDs that do not come with the machine type.
func (g *group) sameAttachments(held *compute.AllocationSpecificSKUAllocationReservedInstanceProperties) bool {
	machine := value(g.knownMachineType())
	same := func(a *compute.AcceleratorConfig, b *container.AcceleratorConfig) bool {
		return last(a.AcceleratorType) == b.AcceleratorType && a.AcceleratorCount == b.AcceleratorCount
	}
	sameGPUs := slices.EqualFunc(held.GuestAccelerators, g.config.Accelerators, same)
	ephemeral := value(g.config.EphemeralStorageLocalSsdConfig)
	ssds := g.config.LocalSsdCount + ephemeral.LocalSsdCount + ephemeral.DataCacheCount + value(g.config.LocalNvmeSsdBlockConfig).LocalSsdCount
	sameSSDs := int64(len(held.LocalSsds)) == ssds
	return (sameGPUs || len(machine.Accelerators) > 0) && (sameSSDs || value(machine.BundledLocalSsds).PartitionCount > 0)
}

// bind holds a group to the reservation that it targets, unless that is not given as a count
// of one machine type, as for TPUs. Then only the cloud knows when it is used up.
func bind(d *managed.Described, listed []*compute.Reservation) {
	g := d.Group.(*group)
	uncounted := func(r *compute.Reservation) bool {
		return r.Name == g.target() && last(r.Zone) == g.zone && value(r.SpecificReservation).InstanceProperties == nil
	}
	if !slices.ContainsFunc(listed, uncounted) {
		d.Declared.Reservation = g.target()
	}
}

// placed counts the machines that can hold a place in a reservation.
func placed(members managed.Members) (n int) {
	for _, m := range members.Machines {
		if m.Failure == "" {
			n++
		}
	}
	return n
}

// reservations returns those that the groups can use, without the machines that others hold.
func reservations(listed []*compute.Reservation, groups []*managed.Described) []events.Reservation {
	for _, d := range groups {
		bind(d, listed)
	}
	users := func(r *compute.Reservation) []*managed.Described {
		return slices.DeleteFunc(slices.Clone(groups), func(d *managed.Described) bool { return !d.Group.(*group).consumes(r) })
	}
	listed = slices.DeleteFunc(listed, func(r *compute.Reservation) bool {
		return r.Status != "READY" && r.Status != "UPDATING" || len(users(r)) == 0
	})
	slices.SortFunc(listed, func(a, b *compute.Reservation) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Zone, b.Zone))
	})
	var all []events.Reservation
	charged := map[*managed.Described]int{} // a machine holds a place in one reservation at most
	for _, r := range listed {
		name, held := r.Name, r.SpecificReservation
		// A name is unique only in its zone, and a regional pool targets the same one in each.
		if slices.ContainsFunc(listed, func(other *compute.Reservation) bool { return other != r && other.Name == r.Name }) {
			name = last(r.Zone) + "/" + r.Name
		}
		others := int(held.InUseCount)
		for _, user := range users(r) {
			ours := min(others, placed(user.Members)-charged[user])
			others, charged[user] = others-ours, charged[user]+ours
			if user.Declared.Reservation != "" {
				user.Declared.Reservation = name
			}
		}
		usable := max(int(min(held.Count, cmp.Or(held.AssuredCount, held.Count)))-others, 0)
		all = append(all, events.Reservation{Name: name, MachineType: held.InstanceProperties.MachineType, Zone: last(r.Zone), Count: usable})
	}
	return all
}
