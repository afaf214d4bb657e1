package aws

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// Prepaid implements managed.Prepayer. It returns the capacity reservations that the groups can use, less what others hold.
func (a *account) Prepaid(ctx context.Context, groups []*managed.Described) ([]events.Reservation, []events.Commitment, error) {
	request := &ec2.DescribeCapacityReservationsInput{
		Filters: []ec2types.Filter{{Name: new("state"), Values: []string{"active"}}}, MaxResults: new(int32(1000)),
	}
	listed, err := allPages(ctx, ec2.NewDescribeCapacityReservationsPaginator(a.ec2, request),
		func(page *ec2.DescribeCapacityReservationsOutput) []ec2types.CapacityReservation {
			return page.CapacityReservations
		})
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(listed, func(a, b ec2types.CapacityReservation) int {
		return strings.Compare(value(a.CapacityReservationId), value(b.CapacityReservationId))
	})
	var all []events.Reservation
	charged := map[*managed.Described]int{} // a machine holds a place in one reservation at most
	for _, r := range listed {
		id, ours, used := value(r.CapacityReservationId), 0, false
		held := int(value(r.TotalInstanceCount) - value(r.AvailableInstanceCount))
		for _, d := range groups {
			g := d.Group.(*group)
			settings, _ := g.launchSettings(ctx) // Describe has read it, and reports a failure
			if !g.consumes(r, d.Declared, settings) {
				continue
			}
			taken := min(held-ours, d.Members.Staying()-charged[d])
			ours, charged[d], used = ours+taken, charged[d]+taken, true
			if g.boundTo(id, settings) {
				d.Declared.Reservation = id
			}
		}
		if used {
			count := int(value(r.AvailableInstanceCount)) + ours
			all = append(all, events.Reservation{Name: id, MachineType: value(r.InstanceType), Zone: value(r.AvailabilityZone), Count: count})
		}
	}
	return all, nil, nil
}

func (g *group) targets() []string {
	return value(value(g.asg.CapacityReservationSpecification).CapacityReservationTarget).CapacityReservationIds
}

// consumes says whether the group's new machines would come out of a reservation.
func (g *group) consumes(r ec2types.CapacityReservation, declared events.NodeGroup, settings launchSettings) bool {
	own, id := value(g.asg.CapacityReservationSpecification), value(r.CapacityReservationId)
	switch {
	case g.spot(settings) || value(r.InstanceType) != declared.MachineType || value(r.AvailabilityZone) != declared.Zone:
		return false
	case settings.reservation == id || slices.Contains(g.targets(), id):
		return true
	case settings.shunsReservations || own.CapacityReservationTarget != nil || own.CapacityReservationPreference == "none":
		return false
	}
	return r.InstanceMatchCriteria == "open" && r.InstancePlatform == "Linux/UNIX" &&
		r.Tenancy == "default" && value(r.PlacementGroupArn) == ""
}

// boundTo says whether the group gets no machine once a reservation is used up.
func (g *group) boundTo(id string, settings launchSettings) bool {
	only := value(g.asg.CapacityReservationSpecification).CapacityReservationPreference == "capacity-reservations-only"
	return settings.reservation == id || only && slices.Equal(g.targets(), []string{id})
}
