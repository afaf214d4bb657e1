package gke

import (
	"context"

	"google.golang.org/api/compute/v1"
)

// computeClient has the few calls that evenkeel makes. Once Google's own client is reachable from
// an interface, the linker keeps all its hundreds of calls, which add a fifth to the binary.
type computeClient struct {
	region       func(ctx context.Context, project, region string) (*compute.Region, error)
	commitments  func(ctx context.Context, project, region string, page func(*compute.CommitmentList) error) error
	reservations func(ctx context.Context, project, zone string, page func(*compute.ReservationList) error) error
	machineTypes func(ctx context.Context, project, zone string, page func(*compute.MachineTypeList) error) error

	machineType     func(context.Context, zonal) (*compute.MachineType, error)
	waitFor         func(context.Context, zonal) (*compute.Operation, error)
	manager         func(context.Context, zonal) (*compute.InstanceGroupManager, error)
	instances       func(context.Context, zonal, func(*instancesPage) error) error
	createInstances func(ctx context.Context, manager zonal, request *createRequest, token string) (*compute.Operation, error)
	deleteInstances func(context.Context, zonal, *deleteRequest) (*compute.Operation, error)
}

type (
	instancesPage = compute.InstanceGroupManagersListManagedInstancesResponse
	createRequest = compute.InstanceGroupManagersCreateInstancesRequest
	deleteRequest = compute.InstanceGroupManagersDeleteInstancesRequest
)

// zonal names a resource of one zone.
type zonal struct{ project, zone, name string }

func newComputeClient(s *compute.Service) computeClient {
	return computeClient{
		region: func(ctx context.Context, project, region string) (*compute.Region, error) {
			return s.Regions.Get(project, region).Context(ctx).Do()
		},
		commitments: func(ctx context.Context, project, region string, page func(*compute.CommitmentList) error) error {
			return s.RegionCommitments.List(project, region).Pages(ctx, page)
		},
		reservations: func(ctx context.Context, project, zone string, page func(*compute.ReservationList) error) error {
			return s.Reservations.List(project, zone).Pages(ctx, page)
		},
		machineTypes: func(ctx context.Context, project, zone string, page func(*compute.MachineTypeList) error) error {
			return s.MachineTypes.List(project, zone).Pages(ctx, page)
		},
		machineType: func(ctx context.Context, r zonal) (*compute.MachineType, error) {
			return s.MachineTypes.Get(r.project, r.zone, r.name).Context(ctx).Do()
		},
		waitFor: func(ctx context.Context, r zonal) (*compute.Operation, error) {
			return s.ZoneOperations.Wait(r.project, r.zone, r.name).Context(ctx).Do()
		},
		manager: func(ctx context.Context, r zonal) (*compute.InstanceGroupManager, error) {
			return s.InstanceGroupManagers.Get(r.project, r.zone, r.name).Context(ctx).Do()
		},
		instances: func(ctx context.Context, r zonal, page func(*instancesPage) error) error {
			return s.InstanceGroupManagers.ListManagedInstances(r.project, r.zone, r.name).Pages(ctx, page)
		},
		createInstances: func(ctx context.Context, r zonal, request *createRequest, token string) (*compute.Operation, error) {
			return s.InstanceGroupManagers.CreateInstances(r.project, r.zone, r.name, request).RequestId(token).Context(ctx).Do()
		},
		deleteInstances: func(ctx context.Context, r zonal, request *deleteRequest) (*compute.Operation, error) {
			return s.InstanceGroupManagers.DeleteInstances(r.project, r.zone, r.name, request).Context(ctx).Do()
		},
	}
}
