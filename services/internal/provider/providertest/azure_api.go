package providertest

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	azfake "github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	aks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
)

func getCluster(context.Context, string, string, *aks.ManagedClustersClientGetOptions) (
	r azfake.Responder[aks.ManagedClustersClientGetResponse], _ azfake.ErrorResponder,
) {
	cluster := aks.ManagedCluster{Location: new("westeurope"), Properties: &aks.ManagedClusterProperties{NodeResourceGroup: new(nodeGroup)}}
	r.SetResponse(http.StatusOK, aks.ManagedClustersClientGetResponse{ManagedCluster: cluster}, nil)
	return r, azfake.ErrorResponder{}
}

func pointers(plain map[string]string) map[string]*string {
	all := map[string]*string{}
	for key, value := range plain {
		all[key] = &value
	}
	return all
}

func agentPool(g *Group) *aks.AgentPool {
	p := &aks.ManagedClusterAgentPoolProfileProperties{
		Count: new(int32(g.Size)), ETag: new(fmt.Sprint("etag-", g.Writes)), ProvisioningState: new("Succeeded"),
		Type: new(aks.AgentPoolTypeVirtualMachineScaleSets), Mode: new(aks.AgentPoolModeUser), OSType: new(aks.OSTypeLinux),
		VMSize: new(g.size().Azure), MaxPods: new(int32(g.podLimit())), OSDiskSizeGB: new(int32(128)),
		VnetSubnetID: new(g.inherited()), AvailabilityZones: []*string{new(zoneNumber(g))},
		OrchestratorVersion: new("1.34"), CurrentOrchestratorVersion: new("1.34.3"), EnableAutoScaling: &g.Autoscaled,
		NodeLabels: pointers(g.ownLabels()), Tags: pointers(g.Tags), NodeTaints: to.SliceOfPtrs(g.Taints...),
	}
	if g.Taint != "" {
		p.NodeTaints = []*string{&g.Taint}
	}
	if g.Spot {
		p.ScaleSetPriority = new(aks.ScaleSetPrioritySpot)
	}
	if g.operation != "" {
		p.ProvisioningState = new(g.operation)
	} else if g.failure != "" {
		cause := &aks.ErrorDetail{Code: new(g.failure), Message: new(azureMessages[g.failure])}
		p.ProvisioningState = new("Failed")
		outer := &aks.ErrorDetail{Code: new("ScaleVMSSAgentPoolFailed"), Details: []*aks.ErrorDetail{cause}}
		p.Status = &aks.AgentPoolStatus{ProvisioningError: outer}
	}
	return &aks.AgentPool{Name: new(g.Name()), Properties: p}
}

func (a *Azure) listPools(string, string, *aks.AgentPoolsClientListOptions) (r azfake.PagerResponder[aks.AgentPoolsClientListResponse]) {
	for _, groups := range pages(a.shown()) {
		var page aks.AgentPoolsClientListResponse
		for _, g := range groups {
			listed := agentPool(g)
			listed.Properties.Status = nil // nothing says that a list has it
			page.Value = append(page.Value, listed)
		}
		r.AddPage(http.StatusOK, page, nil)
	}
	return r
}

func (a *Azure) getPool(_ context.Context, _, _, name string, _ *aks.AgentPoolsClientGetOptions) (
	r azfake.Responder[aks.AgentPoolsClientGetResponse], refused azfake.ErrorResponder,
) {
	if g := find(a.shown(), name); g != nil {
		r.SetResponse(http.StatusOK, aks.AgentPoolsClientGetResponse{AgentPool: *agentPool(g)}, nil)
	} else {
		refused.SetError(errNoSuchPool)
	}
	return r, refused
}

var (
	errOperationInProgress = &refusal{http.StatusConflict, "OperationNotAllowed", "Another operation is in progress."}
	errPrecondition        = &refusal{http.StatusPreconditionFailed, "PreconditionFailed", "The request's condition does not hold."}
)

func (a *Azure) putPool(_ context.Context, _, _, name string, put aks.AgentPool, options *aks.AgentPoolsClientBeginCreateOrUpdateOptions) (
	r azfake.PollerResponder[aks.AgentPoolsClientCreateOrUpdateResponse], refused azfake.ErrorResponder,
) {
	if options != nil && options.IfNoneMatch != nil || !a.Has(name) {
		if options != nil && options.IfMatch != nil {
			refused.SetError(errPrecondition)
		} else if err := a.createPool(name, put.Properties); err != nil {
			refused.SetError(err)
		} else {
			r.SetTerminalResponse(http.StatusCreated, aks.AgentPoolsClientCreateOrUpdateResponse{AgentPool: put}, nil)
		}
		return r, refused
	}
	a.Edit(name, func(g *Group) {
		now, asked := agentPool(g).Properties, put.Properties
		switch {
		case options != nil && options.IfMatch != nil && *options.IfMatch != *now.ETag:
			refused.SetError(errPrecondition)
		case g.operation != "":
			refused.SetError(errOperationInProgress)
		case !reflect.DeepEqual(asked.NodeLabels, now.NodeLabels) || len(asked.Tags) != len(now.Tags) || asked.VMSize == nil:
			refused.SetError(&refusal{http.StatusBadRequest, "PropertyChangeNotAllowed", "The request changes more than the count."})
		case g.Fault == "OperationNotAllowed":
			refused.SetError(&refusal{http.StatusConflict, g.Fault, azureMessages[g.Fault]})
		default:
			a.resize(g, int(*asked.Count))
			r.SetTerminalResponse(http.StatusOK, aks.AgentPoolsClientCreateOrUpdateResponse{AgentPool: *agentPool(g)}, nil)
		}
	})
	return r, refused
}

func (a *Azure) deleteMachines(
	_ context.Context, _, _, name string, chosen aks.AgentPoolDeleteMachinesParameter, _ *aks.AgentPoolsClientBeginDeleteMachinesOptions,
) (r azfake.PollerResponder[aks.AgentPoolsClientDeleteMachinesResponse], refused azfake.ErrorResponder) {
	var names []string
	for _, machine := range chosen.MachineNames {
		names = append(names, *machine)
	}
	a.Edit(name, func(g *Group) {
		switch {
		case g.operation != "":
			refused.SetError(errOperationInProgress)
		case slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(g.Staying(), name) }):
			refused.SetError(&refusal{http.StatusBadRequest, "InvalidParameter", "The pool has no such machine."})
		default:
			g.delete(names)
			r.SetTerminalResponse(http.StatusAccepted, aks.AgentPoolsClientDeleteMachinesResponse{}, nil)
		}
	})
	return r, refused
}

func (a *Azure) listScaleSets(string, *armcompute.VirtualMachineScaleSetsClientListOptions) (
	r azfake.PagerResponder[armcompute.VirtualMachineScaleSetsClientListResponse],
) {
	for _, groups := range pages(slices.DeleteFunc(slices.Clone(a.shown()), func(g *Group) bool { return !g.holdsMachines() })) {
		var page armcompute.VirtualMachineScaleSetsClientListResponse
		for _, g := range groups {
			page.Value = append(page.Value, &armcompute.VirtualMachineScaleSet{
				Name: new(a.groupID(g)), Location: new("westeurope"), Tags: pointers(map[string]string{"aks-managed-poolName": g.Name()}),
				SKU: &armcompute.SKU{Name: new(g.size().Azure), Capacity: new(int64(len(g.Staying())))},
				Properties: &armcompute.VirtualMachineScaleSetProperties{VirtualMachineProfile: &armcompute.VirtualMachineScaleSetVMProfile{
					OSProfile: &armcompute.VirtualMachineScaleSetOSProfile{ComputerNamePrefix: new(a.groupID(g))},
				}},
			})
		}
		r.AddPage(http.StatusOK, page, nil)
	}
	return r
}

func (a *Azure) listVMs(_, set string, options *armcompute.VirtualMachineScaleSetVMsClientListOptions) (
	r azfake.PagerResponder[armcompute.VirtualMachineScaleSetVMsClientListResponse],
) {
	groups := a.shown()
	at := slices.IndexFunc(groups, func(g *Group) bool { return a.groupID(g) == set })
	if at < 0 {
		r.AddResponseError(http.StatusNotFound, "ParentResourceNotFound")
		return r
	}
	g := groups[at]
	for _, machines := range pages(g.Machines) {
		var page armcompute.VirtualMachineScaleSetVMsClientListResponse
		for _, m := range machines {
			vm := a.vm(g, m)
			if options == nil || options.Expand == nil {
				vm.Properties.InstanceView = nil
			}
			page.Value = append(page.Value, vm)
		}
		r.AddPage(http.StatusOK, page, nil)
	}
	return r
}

func (a *Azure) vm(g *Group, m Machine) *armcompute.VirtualMachineScaleSetVM {
	state, status := "Creating", &armcompute.InstanceViewStatus{Code: new("ProvisioningState/creating")}
	switch {
	case m.Deleting:
		state, status.Code = "Deleting", new("ProvisioningState/deleting")
	case m.Fault != "":
		state, status.Code, status.Message = "Failed", new("ProvisioningState/failed/"+m.Fault), new(azureMessages[m.Fault])
	case m.Running:
		state, status.Code = "Succeeded", new("PowerState/running")
	}
	// A computer's name has upper-case digits, and its node's has not.
	profile := &armcompute.OSProfile{ComputerName: new(a.groupID(g) + strings.ToUpper(strings.TrimPrefix(m.Name, a.groupID(g))))}
	if m.Fault != "" {
		profile = nil // it is optional, and this VM has never run
	}
	return &armcompute.VirtualMachineScaleSetVM{
		ID: new(a.vmID(g, m)), Name: new(fmt.Sprint(a.groupID(g), "_", m.Serial)), InstanceID: new(fmt.Sprint(m.Serial)),
		Properties: &armcompute.VirtualMachineScaleSetVMProperties{
			ProvisioningState: &state, OSProfile: profile, VMID: new(fmt.Sprint(g.Name(), "-", m.Serial)),
			InstanceView: &armcompute.VirtualMachineScaleSetVMInstanceView{Statuses: []*armcompute.InstanceViewStatus{status}},
		},
	}
}

func listSKUs(*armcompute.ResourceSKUsClientListOptions) (r azfake.PagerResponder[armcompute.ResourceSKUsClientListResponse]) {
	for _, size := range Sizes {
		sku := &armcompute.ResourceSKU{
			ResourceType: new("virtualMachines"), Name: &size.Azure,
			LocationInfo: []*armcompute.ResourceSKULocationInfo{{Zones: to.SliceOfPtrs("3", "1", "2")}},
			Capabilities: []*armcompute.ResourceSKUCapabilities{
				{Name: new("vCPUs"), Value: new(fmt.Sprint(size.Cores))}, {Name: new("MemoryGB"), Value: new(fmt.Sprint(size.GiB))},
				{Name: new("CpuArchitectureType"), Value: new("x64")},
			},
		}
		if size.Cores == 16 {
			barred := &armcompute.ResourceSKURestrictionInfo{Zones: to.SliceOfPtrs("3")}
			sku.Restrictions = []*armcompute.ResourceSKURestrictions{
				{Type: new(armcompute.ResourceSKURestrictionsTypeZone), RestrictionInfo: barred},
			}
		}
		var page armcompute.ResourceSKUsClientListResponse
		page.Value = []*armcompute.ResourceSKU{sku}
		r.AddPage(http.StatusOK, page, nil)
	}
	return r
}
