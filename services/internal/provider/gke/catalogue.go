package gke

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/container/v1"
	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// usage is what a cluster's pools mean for its catalogue.
type usage struct {
	zones []string
	pods  int64
	// hyperdisk says that types which take no Persistent Disk are in use, so that the cluster's volumes allow for them.
	hyperdisk bool
}

// MachineTypes implements provider.Cataloguer.
func (c *cluster) MachineTypes(ctx context.Context) ([]events.MachineType, error) {
	used, err := c.usage(ctx)
	if err != nil {
		return nil, err
	}
	rates, err := c.rates(ctx)
	if err != nil {
		return nil, err
	}
	byName := map[string]events.MachineType{}
	for _, zone := range used.zones {
		err := c.compute.machineTypes(ctx, c.project, zone, func(page *compute.MachineTypeList) error {
			for _, machine := range page.Items {
				if machine.Deprecated != nil || hyperdiskOnly.MatchString(machine.Name) && !used.hyperdisk {
					continue
				}
				t, known := byName[machine.Name]
				if !known {
					t = typeOf(machine, used.pods)
				}
				t.Zones = append(t.Zones, events.ZonePrice{Zone: zone, OnDemand: rates.price(machine, false), Spot: rates.price(machine, true)})
				byName[machine.Name] = t
			}
			return nil
		})
		if err != nil {
			return nil, classify(err)
		}
	}
	return slices.Collect(maps.Values(byName)), nil
}

func (c *cluster) usage(ctx context.Context) (usage, error) {
	var used usage
	var limits []int64
	if c.name == "" { // a region, and no cluster
		region, err := c.compute.region(ctx, c.project, c.region)
		if err != nil {
			return used, classify(err)
		}
		for _, url := range region.Zones {
			used.zones, used.hyperdisk = append(used.zones, last(url)), true
		}
	} else {
		groups, err := c.Groups(ctx)
		if err != nil {
			return used, err
		}
		for _, listed := range groups {
			if g := listed.(*group); g.zone != "" && !managed.WasCreated(g.spec.Tags) {
				used.zones, limits = append(used.zones, g.zone), append(limits, value(g.pool.MaxPodsConstraint).MaxPodsPerNode)
				used.hyperdisk = used.hyperdisk || hyperdiskOnly.MatchString(g.config.MachineType)
			}
		}
	}
	used.zones, used.pods = slices.Compact(slices.Sorted(slices.Values(used.zones))), managed.CommonPodLimit(limits)
	return used, nil
}

// typeOf describes the nodes of a pool that has nothing but a machine type and a pod limit.
func typeOf(machine *compute.MachineType, pods int64) events.MachineType {
	plain := &group{
		pool:   &container.NodePool{MaxPodsConstraint: &container.MaxPodsConstraint{MaxPodsPerNode: pods}},
		config: container.NodeConfig{MachineType: machine.Name},
	}
	d := events.NodeGroup{Capacity: events.Resources{"pods": pods}, Reserved: events.Resources{}, Labels: map[string]string{
		corev1.LabelInstanceTypeStable: machine.Name, corev1.LabelArchStable: "amd64", labelPrefix + "machine-family": familyOf(machine.Name),
	}}
	plain.addMachine(&d, machine)
	delete(d.Capacity, "ephemeral-storage") // the disk is the model's, as is the taint on Arm
	return events.MachineType{
		Name: machine.Name, Labels: d.Labels, Capacity: d.Capacity, Allocatable: managed.Allocatable(d.Capacity, d.Reserved),
		Burstable: machine.IsSharedCpu, BareMetal: strings.HasSuffix(machine.Name, "-metal"),
	}
}
