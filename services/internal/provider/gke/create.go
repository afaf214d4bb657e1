package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/container/v1"
	"google.golang.org/api/googleapi"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// GKE's limits.
const (
	longestName         = 40
	leastPods, mostPods = 8, 256
)

// hyperdiskOnly matches the types of the fourth generation and later, which take no Persistent Disk.
var hyperdiskOnly = regexp.MustCompile(`^[a-z][4-9]`)

// model returns nil for a pool whose copies would not be what the catalogue says, or whose settings only some types allow.
func (g *group) model() *events.GroupModel {
	c := g.config
	divided := slices.ContainsFunc(c.Accelerators, func(gpu *container.AcceleratorConfig) bool {
		return divide(map[string]string{}, gpu) > 1
	})
	ssds := c.LocalSsdCount > 0 || c.LocalNvmeSsdBlockConfig != nil || c.EphemeralStorageLocalSsdConfig != nil
	special := value(c.ConfidentialNodes).Enabled || c.NodeGroup != "" || c.SoleTenantConfig != nil || c.SandboxConfig != nil
	resized := value(c.LinuxNodeConfig).Hugepages != nil || value(c.AdvancedMachineFeatures).ThreadsPerCore == 1
	if g.windows() || divided || ssds || special || resized {
		return nil
	}
	return &events.GroupModel{
		IDPattern: "{name}", LongestName: longestName, LargestGroup: maxNodes, SetsLabels: true,
		Spot: &events.SpotMarks{Labels: map[string]string{labelPrefix + "gke-spot": "true", labelPrefix + "gke-provisioning": "spot"}},
	}
}

// CreateCopy implements managed.Pool. The name is all that keeps a repeat from making a second pool.
func (g *group) CreateCopy(ctx context.Context, order events.CreateGroup) error {
	if order.Zone != g.zone {
		return provider.Refuse("%s is not in zone %q", g.name, order.Zone)
	}
	request := &container.CreateNodePoolRequest{NodePool: g.copyFor(order)}
	_, err := g.container.Projects.Locations.Clusters.NodePools.Create(g.path(), request).Context(ctx).Do()
	if hasStatus(err, http.StatusConflict) {
		return fmt.Errorf("%w: the pool exists already", managed.ErrBusy)
	}
	return classify(err)
}

func hasStatus(err error, status int) bool {
	answer, ok := errors.AsType[*googleapi.Error](err)
	return ok && answer.Code == status
}

func (g *group) copyFor(order events.CreateGroup) *container.NodePool {
	pool := &container.NodePool{
		Name: order.Name, Locations: []string{g.zone}, ForceSendFields: []string{"InitialNodeCount"}, Config: g.configFor(order),
		Version: g.pool.Version, Management: g.pool.Management, UpgradeSettings: g.pool.UpgradeSettings,
		NodeDrainConfig: g.pool.NodeDrainConfig, MaxPodsConstraint: g.pool.MaxPodsConstraint,
	}
	// A routes-based cluster has no limit on its pools, and takes none.
	if pods := order.Capacity["pods"]; pods > 0 && pool.MaxPodsConstraint != nil {
		pool.MaxPodsConstraint = &container.MaxPodsConstraint{MaxPodsPerNode: min(max(pods, leastPods), mostPods)}
	}
	if g.pool.NetworkConfig != nil {
		network := *g.pool.NetworkConfig // it shares the model's range of pod addresses
		network.CreatePodRange, network.PodIpv4CidrBlock, network.PodIpv4RangeUtilization = false, "", 0
		network.NetworkTierConfig, network.NetworkPerformanceConfig = nil, nil
		pool.NetworkConfig = &network
	}
	return pool
}

// configFor keeps all that it does not name: the image, the service account, the scopes and the network tags.
func (g *group) configFor(order events.CreateGroup) *container.NodeConfig {
	c := g.config
	c.MachineType, c.Spot, c.Preemptible, c.MinCpuPlatform, c.EffectiveCgroupMode = order.MachineType, order.Spot, false, "", ""
	if value(c.ReservationAffinity).ConsumeReservationType == "SPECIFIC_RESERVATION" || order.Spot {
		c.ReservationAffinity = nil
	}
	c.DiskSizeGb, c.DiskType = cmp.Or(c.DiskSizeGb, value(c.BootDisk).SizeGb), g.diskFor(order.MachineType)
	c.BootDisk, c.StoragePools = nil, nil
	if c.KubeletConfig != nil {
		c.KubeletConfig = new(*c.KubeletConfig)
		c.KubeletConfig.ReservedResourcesConfig, c.KubeletConfig.ReservedSystemCpus = nil, "" // they are for the model's size
	}
	c.Accelerators = nil
	if gpus := order.Capacity["nvidia.com/gpu"]; gpus > 0 {
		gpu := &container.AcceleratorConfig{AcceleratorType: order.TypeLabels[labelPrefix+"gke-accelerator"], AcceleratorCount: gpus}
		for _, own := range g.config.Accelerators {
			gpu.GpuDriverInstallationConfig = own.GpuDriverInstallationConfig
		}
		c.Accelerators = append(c.Accelerators, gpu)
	}
	c.Labels = provider.Inherited(c.Labels, g.pool.Name)
	maps.Copy(c.Labels, order.Labels)
	c.ResourceLabels = managed.TagsOf(order, c.ResourceLabels)
	maps.DeleteFunc(c.ResourceLabels, func(key, _ string) bool { return strings.HasPrefix(key, "goog-") }) // GKE's own
	c.Taints = slices.Clone(c.Taints)
	for _, taint := range provider.TaintsOf(order) {
		c.Taints = slices.DeleteFunc(c.Taints, func(t *container.NodeTaint) bool {
			return t.Key == taint.Key && effects[t.Effect] == taint.Effect
		})
		for name, effect := range effects {
			if effect == taint.Effect {
				c.Taints = append(c.Taints, &container.NodeTaint{Key: taint.Key, Value: taint.Value, Effect: name})
			}
		}
	}
	return &c
}

// diskFor returns a type of boot disk that a machine type takes.
func (g *group) diskFor(machineType string) string {
	switch own := cmp.Or(g.config.DiskType, value(g.config.BootDisk).DiskType); {
	case familyOf(machineType) == familyOf(g.config.MachineType):
		return own
	case hyperdiskOnly.MatchString(machineType):
		return "hyperdisk-balanced"
	case own == "pd-ssd":
		return own
	}
	return "pd-balanced"
}

// DeletePool implements managed.Pool. GKE cannot make it conditional, so the group is read once more just before.
func (g *group) DeletePool(ctx context.Context, _ managed.Members) error {
	now, err := g.Members(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", managed.ErrBusy, err) // nothing has been asked for
	}
	if now.Size > 0 || len(now.Machines) > 0 {
		return fmt.Errorf("%w: pool %s has just grown", managed.ErrBusy, g.pool.Name)
	}
	_, err = g.container.Projects.Locations.Clusters.NodePools.Delete(g.path() + "/nodePools/" + g.pool.Name).Context(ctx).Do()
	if hasStatus(err, http.StatusNotFound) {
		return nil
	}
	return classify(err)
}
