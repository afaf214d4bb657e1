package aks

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// noZone is the zone label of a node outside the zones.
const noZone = "0"

// usage is what a cluster's pools mean for its catalogue.
type usage struct {
	region   string
	pods     int64
	sizes    []string // in lower case
	zoneless bool
}

// MachineTypes implements provider.Cataloguer.
func (c *cluster) MachineTypes(ctx context.Context) ([]events.MachineType, error) {
	used, err := c.usage(ctx)
	if err != nil {
		return nil, err
	}
	skus, err := listSKUs(ctx, c.sizes.client, used.region)
	if err != nil {
		return nil, err
	}
	prices, err := c.prices.read(ctx, used.region)
	if err != nil {
		return nil, err
	}
	var types []events.MachineType
	for _, sku := range skus {
		if name := strings.ToLower(value(sku.Name)); slices.Contains(used.sizes, name) || ordinary(sku) {
			types = append(types, used.typeOf(sku, prices[name]))
		}
	}
	return types, nil
}

func (c *cluster) usage(ctx context.Context) (usage, error) {
	if c.id.Location != "" { // a region, and no cluster
		return usage{region: c.id.Location, pods: managed.CommonPodLimit(nil)}, nil
	}
	found, err := c.clusters.Get(ctx, c.id.ResourceGroupName, c.id.Name, nil)
	if err != nil {
		return usage{}, classify(err)
	}
	pools, err := c.listPools(ctx)
	used := usage{region: strings.ToLower(value(found.Location))}
	var limits []int64
	for _, listed := range pools {
		p := value(listed.Properties)
		used.sizes, used.zoneless = append(used.sizes, strings.ToLower(value(p.VMSize))), used.zoneless || len(p.AvailabilityZones) == 0
		if !managed.WasCreated(mergeTags(p.Tags)) {
			limits = append(limits, int64(value(p.MaxPods)))
		}
	}
	used.pods = managed.CommonPodLimit(limits)
	return used, err
}

func capability(sku *armcompute.ResourceSKU, name string) string {
	if at := slices.IndexFunc(sku.Capabilities, func(c *armcompute.ResourceSKUCapabilities) bool { return value(c.Name) == name }); at >= 0 {
		return value(sku.Capabilities[at].Value)
	}
	return ""
}

// ordinary says whether any pool's image would run on a size, and any pod's disk attach to it.
func ordinary(sku *armcompute.ResourceSKU) bool {
	s := sizeOf(sku)
	return s.cores >= 2 && s.memory >= 2*gibibyte && !notNVIDIA.MatchString(value(sku.Name)) &&
		capability(sku, "ConfidentialComputingType") == "" && capability(sku, "PremiumIO") != "False"
}

func (u usage) typeOf(sku *armcompute.ResourceSKU, price events.ZonePrice) events.MachineType {
	s, name := sizeOf(sku), value(sku.Name)
	t := events.MachineType{
		Name: name, Burstable: strings.HasPrefix(name, "Standard_B"),
		Labels: map[string]string{
			corev1.LabelInstanceTypeStable: name, corev1.LabelArchStable: s.arch, labelPrefix + "sku-cpu": strconv.FormatInt(s.cores, 10),
		},
		Capacity: events.Resources{"cpu": s.cores * 1000, "memory": s.memory, "pods": u.pods},
	}
	if s.nvidia > 0 {
		t.Capacity["nvidia.com/gpu"], t.Labels[labelPrefix+"accelerator"] = s.nvidia, "nvidia"
	}
	if s.disks > 0 {
		t.AttachLimits = map[string]int{diskDriver: s.disks}
	}
	t.Allocatable = managed.Allocatable(t.Capacity, reserved(s, u.pods, false))
	if capability(sku, "LowPriorityCapable") == "False" {
		price.Spot = 0
	}
	for _, price.Zone = range u.zonesOf(sku) {
		t.Zones = append(t.Zones, price)
	}
	return t
}

// zonesOf leaves out where the subscription may not have the size.
func (u usage) zonesOf(sku *armcompute.ResourceSKU) (zones []string) {
	var listed, barred []*string
	for _, info := range sku.LocationInfo {
		listed = append(listed, info.Zones...)
	}
	for _, restriction := range sku.Restrictions {
		if value(restriction.Type) == armcompute.ResourceSKURestrictionsTypeLocation {
			return nil
		}
		barred = append(barred, value(restriction.RestrictionInfo).Zones...)
	}
	for _, zone := range listed {
		if !slices.ContainsFunc(barred, func(other *string) bool { return value(other) == value(zone) }) {
			zones = append(zones, u.region+"-"+value(zone))
		}
	}
	if len(listed) == 0 || u.zoneless {
		zones = append(zones, noZone)
	}
	return slices.Compact(slices.Sorted(slices.Values(zones)))
}
