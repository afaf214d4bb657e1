package aks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// maxNodes is AKS's limit for one pool.
const maxNodes = 1000

// pool is an agent pool with its scale set, and a managed.Pool.
type pool struct {
	*cluster
	armcontainerservice.ManagedClusterAgentPoolProfileProperties
	name, nodeGroup string
	set             armcompute.VirtualMachineScaleSet
	spec            managed.Spec
}

func newPool(c *cluster, nodeGroup string, agents *armcontainerservice.AgentPool, set *armcompute.VirtualMachineScaleSet) *pool {
	p := &pool{cluster: c, name: value(agents.Name), nodeGroup: nodeGroup, set: value(set)}
	p.ManagedClusterAgentPoolProfileProperties = value(agents.Properties)
	p.spec = managed.Spec{
		ID: cmp.Or(value(p.set.Name), p.name), Name: p.name, Tags: mergeTags(p.set.Tags, p.Tags),
		ProviderPrefix: fmt.Sprintf("azure:///subscriptions/%s/resourceGroups/%s/", c.id.SubscriptionID, nodeGroup),
		Limits:         managed.Bounds{Max: maxNodes}, Unsupported: p.unsupported(), Paused: p.paused(), RollingOut: p.upgrading(),
		Reclaims: p.spot(), Repairs: true,
	}
	if managed.WasCreated(p.spec.Tags) {
		p.spec.ID = p.name
		p.spec.Tags[managed.CreatedTag] = tag(values(p.Tags), managed.CreatedTag) // the scale set may keep it after an adoption
	}
	p.spec.Unfinished, p.spec.Deleting = p.in("Creating") || set == nil, p.in("Deleting")
	if p.in("Failed", "Canceled") {
		p.spec.PoolFailure = cmp.Or(detailText(value(p.Status).ProvisioningError), "the pool's state is "+value(p.ProvisioningState))
	}
	for _, text := range p.NodeTaints {
		if key, _, _ := strings.Cut(strings.Replace(value(text), "=", ":", 1), ":"); strings.TrimSpace(key) == groups.PlacingTaint {
			p.spec.Misconfigured = "it has the taint " + groups.PlacingTaint + ", which AKS lets nobody lift from a node, " +
				"so new nodes would take no pods; leave it out of `az aks nodepool update --node-taints`"
		}
	}
	if value(p.Mode) == armcontainerservice.AgentPoolModeSystem {
		p.spec.Limits.Min = 1
	}
	if value(p.EnableAutoScaling) {
		p.spec.SwitchOff = fmt.Sprintf("az aks nodepool update --resource-group %s --cluster-name %s --name %s --disable-cluster-autoscaler",
			c.id.ResourceGroupName, c.id.Name, p.name)
	}
	return p
}

// mergeTags lets a later tag replace an earlier one, and finds ours, in any case: Azure ignores that of a name.
func mergeTags(layers ...map[string]*string) map[string]string {
	tags := map[string]string{}
	for _, layer := range layers {
		for name, text := range layer {
			maps.DeleteFunc(tags, func(earlier, _ string) bool { return strings.EqualFold(earlier, name) })
			if lower := strings.ToLower(name); strings.HasPrefix(lower, "evenkeel-") {
				name = lower
			}
			tags[name] = value(text)
		}
	}
	return tags
}

func (p *pool) Spec() managed.Spec { return p.spec }

func (p *pool) in(states ...string) bool { return slices.Contains(states, value(p.ProvisioningState)) }

func (p *pool) spot() bool {
	return value(p.ScaleSetPriority) == armcontainerservice.ScaleSetPrioritySpot
}

func (p *pool) unsupported() string {
	switch kind := value(p.Type); {
	case kind != armcontainerservice.AgentPoolTypeVirtualMachineScaleSets:
		return fmt.Sprintf("its type is %s, and only VirtualMachineScaleSets is supported", kind)
	case value(p.ScaleDownMode) == armcontainerservice.ScaleDownModeDeallocate:
		return "its scale-down mode is Deallocate, and only Delete is supported"
	case value(p.Mode) == armcontainerservice.AgentPoolModeGateway:
		return "it is an egress gateway, and runs no workloads"
	case p.set.Name == nil:
		return "it has no scale set in resource group " + p.nodeGroup
	}
	return ""
}

// upgrading includes an upgrade that failed, since any write to the pool would resume it.
func (p *pool) upgrading() bool {
	current, wanted := value(p.CurrentOrchestratorVersion), value(p.OrchestratorVersion)
	behind := current != "" && wanted != "" && !strings.HasPrefix(current+".", wanted+".")
	failed := p.in("Failed") && fromUpgrade(value(p.Status).ProvisioningError)
	return behind || failed || strings.HasPrefix(value(p.ProvisioningState), "Upgrading")
}

// fromUpgrade finds a failed upgrade of the node image, which the versions do not show.
// Messages mention upgrades in passing, so codes decide.
func fromUpgrade(failure *armcontainerservice.ErrorDetail) bool {
	return failure != nil && (strings.Contains(value(failure.Code), "Upgrade") || slices.ContainsFunc(failure.Details, fromUpgrade))
}

func (p *pool) paused() string {
	switch {
	case value(value(p.PowerState).Code) == armcontainerservice.CodeStopped:
		return "it is stopped"
	case p.upgrading():
		return "its upgrade has not finished"
	case p.in("Deleting", "Stopping", "Starting", "Migrating"):
		return "its state is " + value(p.ProvisioningState)
	}
	return ""
}

// Members implements managed.Group.
func (p *pool) Members(ctx context.Context) (managed.Members, error) {
	m := managed.Members{Version: value(p.ETag), Busy: !p.in("Succeeded", "Failed", "Canceled")}
	if p.set.Name == nil {
		return m, nil
	}
	withStatus := &armcompute.VirtualMachineScaleSetVMsClientListOptions{Expand: new("instanceView")}
	vms, err := all(ctx, p.machines.NewListPager(p.nodeGroup, *p.set.Name, withStatus),
		func(page armcompute.VirtualMachineScaleSetVMsClientListResponse) []*armcompute.VirtualMachineScaleSetVM {
			return page.Value
		})
	if err != nil {
		return m, err
	}
	for _, vm := range vms {
		m.Machines = append(m.Machines, p.machine(vm))
	}
	m.Failure = p.spec.PoolFailure
	m.Size = p.size(m)
	return m, nil
}

// size chooses among three figures. The pool's count is a wish: AKS need not lower it when
// an operation fails or a spot machine is taken, nor before a deletion is over.
func (p *pool) size(m managed.Members) int {
	count, capacity, staying := int(value(p.Count)), int(value(value(p.set.SKU).Capacity)), m.Staying()
	switch {
	case p.in("Scaling"): // also while a spot machine is being taken
		return count
	case m.Busy && (staying < len(m.Machines) || p.in("DeletingMachines")):
		return staying
	case m.Busy:
		return count
	case m.Failure != "" || p.spot():
		return max(capacity, staying)
	}
	return max(count, capacity, staying)
}

// nodeName is the VM's computer name, which deleteMachines takes too. If Azure leaves that out, it follows from the instance ID.
func (p *pool) nodeName(vm *armcompute.VirtualMachineScaleSetVM) string {
	name := value(value(value(vm.Properties).OSProfile).ComputerName)
	prefix := value(value(value(value(p.set.Properties).VirtualMachineProfile).OSProfile).ComputerNamePrefix)
	if serial, err := strconv.ParseUint(value(vm.InstanceID), 10, 64); name == "" && prefix != "" && err == nil {
		name = fmt.Sprintf("%s%06s", prefix, strconv.FormatUint(serial, 36))
	}
	return strings.ToLower(cmp.Or(name, value(value(value(vm.Properties).InstanceView).ComputerName), value(vm.Name)))
}

func (p *pool) machine(vm *armcompute.VirtualMachineScaleSetVM) managed.Machine {
	properties := value(vm.Properties)
	view, state := value(properties.InstanceView), value(properties.ProvisioningState)
	m := managed.Machine{
		Name: p.nodeName(vm), Instance: value(properties.VMID),
		ProviderID: "azure://" + value(vm.ID), Deleting: state == "Deleting",
	}
	var cause string
	for _, status := range view.Statuses {
		code := value(status.Code)
		m.Running = m.Running || code == "PowerState/running"
		if code == "PowerState/deallocated" && state == "Succeeded" && p.spot() && p.spec.Paused == "" {
			m.Failure = "the spot VM is deallocated, as after an eviction" // and nothing starts it again
		}
		if code, failed := strings.CutPrefix(code, "ProvisioningState/failed/"); failed {
			cause = code + ": " + value(status.Message)
		}
	}
	if state == "Failed" {
		m.Failure = cmp.Or(cause, "its provisioning state is Failed")
	}
	return m
}

// Grow implements managed.Group. The count is absolute and the ETag admits one write, so the token is not needed.
func (p *pool) Grow(ctx context.Context, seen managed.Members, growth managed.Growth) error {
	switch {
	case seen.Version == "":
		return fmt.Errorf("%w: AKS gave pool %s no ETag", managed.ErrRejected, p.name)
	case growth.To <= seen.Size:
		// AKS would choose machines to delete.
		return fmt.Errorf("%w: pool %s still has a size of %d", managed.ErrBusy, p.name, seen.Size)
	}
	// There is no PATCH, and a field that is left out may be reset.
	properties := p.ManagedClusterAgentPoolProfileProperties
	properties.Count, properties.Status = new(int32(growth.To)), nil
	grown := armcontainerservice.AgentPool{Properties: &properties}
	// The operation is not polled: the pool shows how it ends, to any process.
	_, err := p.pools.BeginCreateOrUpdate(ctx, p.id.ResourceGroupName, p.id.Name, p.name, grown,
		&armcontainerservice.AgentPoolsClientBeginCreateOrUpdateOptions{IfMatch: &seen.Version})
	return classify(err)
}

// Delete implements managed.Group.
func (p *pool) Delete(ctx context.Context, machines []managed.Machine) error {
	var chosen armcontainerservice.AgentPoolDeleteMachinesParameter
	for _, m := range machines {
		chosen.MachineNames = append(chosen.MachineNames, &m.Name)
	}
	_, err := p.pools.BeginDeleteMachines(ctx, p.id.ResourceGroupName, p.id.Name, p.name, chosen, nil)
	return classify(err)
}
