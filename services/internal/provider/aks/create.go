package aks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	aks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// AKS's limits.
const (
	maxPools, longestName = 100, 12
	leastPods, mostPods   = 10, 250
)

var spotMarks = &events.SpotMarks{
	Labels: map[string]string{labelPrefix + "scalesetpriority": "spot", labelPrefix + "priority": "spot"},
	Taints: []events.Taint{{Key: labelPrefix + "scalesetpriority", Value: "spot", Effect: "NoSchedule"}},
}

// model returns nil for a pool whose copies would not be what the catalogue says, or cost what it says.
func (p *pool) model(pools int) *events.GroupModel {
	special := p.HostGroupID != nil || p.GpuInstanceProfile != nil || value(p.KubeletDiskType) == aks.KubeletDiskTypeTemporary
	if special || value(p.OSType) == aks.OSTypeWindows {
		return nil
	}
	return &events.GroupModel{
		IDPattern: "{name}", LongestName: longestName, Alphanumeric: true, GroupsLeft: new(max(maxPools-pools, 0)), LargestGroup: maxNodes,
		SetsLabels: true, Spot: spotMarks,
	}
}

// CreateCopy implements managed.Pool. Without its condition, a repeat would set the count of a grown pool to 0.
func (p *pool) CreateCopy(ctx context.Context, order events.CreateGroup) error {
	properties, err := p.copyFor(order)
	if err != nil {
		return err
	}
	_, err = p.pools.BeginCreateOrUpdate(ctx, p.id.ResourceGroupName, p.id.Name, order.Name, aks.AgentPool{Properties: properties},
		&aks.AgentPoolsClientBeginCreateOrUpdateOptions{IfNoneMatch: new("*")})
	return classify(err)
}

// copyFor keeps all that it does not name: the image, the version, the subnets and the security settings.
func (p *pool) copyFor(order events.CreateGroup) (*aks.ManagedClusterAgentPoolProfileProperties, error) {
	c := p.ManagedClusterAgentPoolProfileProperties
	c.ETag, c.ProvisioningState, c.Status, c.PowerState, c.CurrentOrchestratorVersion, c.NodeImageVersion = nil, nil, nil, nil, nil, nil
	c.Count, c.Mode, c.VMSize, c.MinCount, c.MaxCount = new(int32(0)), new(aks.AgentPoolModeUser), &order.MachineType, nil, nil
	// These hold for some sizes only. AKS chooses an ephemeral OS disk where the size allows one.
	c.CapacityReservationGroupID, c.ProximityPlacementGroupID, c.OSDiskType = nil, nil, nil
	if pods := order.Capacity["pods"]; pods > 0 {
		c.MaxPods = new(int32(min(max(pods, leastPods), mostPods)))
	}
	if len(c.AvailabilityZones) > 0 {
		at := slices.IndexFunc(c.AvailabilityZones, func(zone *string) bool { return strings.HasSuffix(order.Zone, "-"+value(zone)) })
		if at < 0 {
			return nil, provider.Refuse("pool %s is not in zone %q", p.name, order.Zone)
		}
		c.AvailabilityZones = c.AvailabilityZones[at : at+1]
	}
	c.ScaleSetPriority, c.ScaleSetEvictionPolicy, c.SpotMaxPrice = nil, nil, nil
	if order.Spot {
		// -1 is up to the on-demand price. A spot pool takes no surge settings.
		c.ScaleSetPriority, c.ScaleSetEvictionPolicy = new(aks.ScaleSetPrioritySpot), new(aks.ScaleSetEvictionPolicyDelete)
		c.SpotMaxPrice, c.UpgradeSettings = new(float32(-1)), nil
	}
	labels := provider.Inherited(values(p.NodeLabels), p.name)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, labelPrefix) }) // AKS sets them
	maps.Copy(labels, order.Labels)
	tags := managed.TagsOf(order, values(p.Tags))
	maps.DeleteFunc(tags, func(name, _ string) bool { return strings.HasPrefix(name, hintPrefix+"resources_") })
	c.NodeLabels, c.Tags, c.NodeTaints = pointers(labels), pointers(tags), to.SliceOfPtrs(p.taintsFor(order)...)
	return &c, nil
}

// taintsFor leaves out the placing taint, which only AKS could lift.
func (p *pool) taintsFor(order events.CreateGroup) (texts []string) {
	var g events.NodeGroup
	p.addTaints(&g)
	for _, taint := range slices.Concat(order.TypeTaints, order.Taints) {
		g.Taints = hint.AddTaint(g.Taints, taint)
	}
	for _, taint := range g.Taints {
		if !strings.HasPrefix(taint.Key, labelPrefix) {
			texts = append(texts, hint.FormatTaint(taint))
		}
	}
	return texts
}

func pointers(plain map[string]string) map[string]*string {
	all := make(map[string]*string, len(plain))
	for key, text := range plain {
		all[key] = &text
	}
	return all
}

// DeletePool implements managed.Pool. The ETag stops it if the pool has been grown or retagged since it was read.
func (p *pool) DeletePool(ctx context.Context, seen managed.Members) error {
	if seen.Version == "" {
		return fmt.Errorf("%w: AKS gave pool %s no ETag", managed.ErrRejected, p.name)
	}
	unchanged := &aks.AgentPoolsClientBeginDeleteOptions{IfMatch: &seen.Version}
	_, err := p.pools.BeginDelete(ctx, p.id.ResourceGroupName, p.id.Name, p.name, unchanged)
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok && answer.StatusCode == http.StatusNotFound {
		return nil
	}
	return classify(err)
}
