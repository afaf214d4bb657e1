// Package aks reads and resizes the agent pools of an AKS cluster. It writes only through
// AKS's own API, and reads the scale sets behind the pools for their machines and errors.
package aks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

const clusterForm = "/subscriptions/%s/resourceGroups/%s/providers/Microsoft.ContainerService/managedClusters/%s"

// cluster is a managed.Cloud.
type cluster struct {
	id        *arm.ResourceID
	clusters  *armcontainerservice.ManagedClustersClient
	pools     *armcontainerservice.AgentPoolsClient
	scaleSets *armcompute.VirtualMachineScaleSetsClient
	machines  *armcompute.VirtualMachineScaleSetVMsClient
	sizes     sizes
	prices    priceList

	mu sync.Mutex
	// nodeGroup is the resource group of the scale sets, which never changes.
	nodeGroup string
}

// Open returns a provider that uses Azure's default chain of credentials. It makes no request.
func Open(config managed.Config) (*managed.Provider, error) {
	credential, client, err := signIn(config)
	if err != nil {
		return nil, err
	}
	return New(config, credential, client)
}

// OpenRegion is Open for the catalogue of a region, as /subscriptions/ID/locations/REGION, in which there need be no cluster.
func OpenRegion(config managed.Config, region string) (provider.Cataloguer, error) {
	id, err := arm.ParseResourceID(region)
	if err != nil || id.SubscriptionID == "" || id.Location == "" {
		return nil, fmt.Errorf("--cloud-region: %q is not /subscriptions/ID/locations/REGION", region)
	}
	credential, client, err := signIn(config)
	if err != nil {
		return nil, err
	}
	return connect(id, config, credential, client)
}

func signIn(config managed.Config) (azcore.TokenCredential, azcore.ClientOptions, error) {
	known := map[string]cloud.Configuration{
		"": cloud.AzurePublic, "azurepubliccloud": cloud.AzurePublic, "azurechinacloud": cloud.AzureChina,
		"azureusgovernment": cloud.AzureGovernment, "azureusgovernmentcloud": cloud.AzureGovernment,
	}
	name := os.Getenv("ARM_CLOUD")
	sovereign, ok := known[strings.ToLower(name)]
	if !ok {
		err := fmt.Errorf("ARM_CLOUD: %q is not AzurePublicCloud, AzureChinaCloud or AzureUSGovernmentCloud", name)
		return nil, azcore.ClientOptions{}, err
	}
	// The public cloud cannot vouch for the authority of a private one.
	chain := azidentity.DefaultAzureCredentialOptions{DisableInstanceDiscovery: config.Endpoint != ""}
	if name != "" { // otherwise AZURE_AUTHORITY_HOST counts
		chain.Cloud = sovereign
	}
	credential, err := azidentity.NewDefaultAzureCredential(&chain)
	return credential, azcore.ClientOptions{Cloud: sovereign}, err
}

// New is Open with a given credential and transport.
func New(config managed.Config, credential azcore.TokenCredential, client azcore.ClientOptions) (*managed.Provider, error) {
	config.Cluster = cmp.Or(config.Cluster, clusterFromEnvironment())
	id, err := arm.ParseResourceID(config.Cluster)
	if err != nil || id.ResourceGroupName == "" || !strings.EqualFold(id.ResourceType.String(), "Microsoft.ContainerService/managedClusters") {
		return nil, fmt.Errorf("--cloud-cluster: %q is not "+clusterForm, config.Cluster, "ID", "GROUP", "NAME")
	}
	rules, err := discovery(config.Discovery)
	if err != nil {
		return nil, err
	}
	c, err := connect(id, config, credential, client)
	if err != nil {
		return nil, err
	}
	return managed.New(config, c, rules...)
}

func connect(id *arm.ResourceID, config managed.Config, credential azcore.TokenCredential, client azcore.ClientOptions) (*cluster, error) {
	options := &arm.ClientOptions{ClientOptions: client, DisableRPRegistration: true}
	// A retry must read first, and the SDK's would hide that an earlier attempt got no answer.
	options.Retry.MaxRetries = -1
	if config.Endpoint != "" {
		audience := cmp.Or(client.Cloud.Services[cloud.ResourceManager].Audience, config.Endpoint)
		manager := cloud.ServiceConfiguration{Endpoint: config.Endpoint, Audience: audience}
		options.Cloud.Services = map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: manager}
	}
	aks, err := armcontainerservice.NewClientFactory(id.SubscriptionID, credential, options)
	if err != nil {
		return nil, err
	}
	compute, err := armcompute.NewClientFactory(id.SubscriptionID, credential, options)
	if err != nil {
		return nil, err
	}
	return &cluster{
		id: id, clusters: aks.NewManagedClustersClient(), pools: aks.NewAgentPoolsClient(),
		scaleSets: compute.NewVirtualMachineScaleSetsClient(), machines: compute.NewVirtualMachineScaleSetVMsClient(),
		sizes: sizes{client: compute.NewResourceSKUsClient()},
		prices: priceList{
			endpoint: cmp.Or(config.PriceEndpoint, config.Endpoint, publicPrices),
			pipeline: runtime.NewPipeline("evenkeel", "v1", runtime.PipelineOptions{}, &client),
		},
	}, nil
}

// clusterFromEnvironment reads Cluster Autoscaler's variables.
func clusterFromEnvironment() string {
	subscription, group, name := os.Getenv("ARM_SUBSCRIPTION_ID"), os.Getenv("ARM_CLUSTER_RESOURCE_GROUP"), os.Getenv("CLUSTER_NAME")
	if subscription == "" || group == "" || name == "" {
		return ""
	}
	return fmt.Sprintf(clusterForm, subscription, group, name)
}

// Groups implements managed.Cloud.
func (c *cluster) Groups(ctx context.Context) ([]managed.Group, error) {
	nodeGroup, err := c.nodeResourceGroup(ctx)
	if err != nil {
		return nil, err
	}
	pools, err := c.listPools(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.complete(ctx, pools); err != nil {
		return nil, err
	}
	// Read after the pools, so that a scale set is no older than the ETag that a growth names.
	sets, err := all(ctx, c.scaleSets.NewListPager(nodeGroup, nil),
		func(page armcompute.VirtualMachineScaleSetsClientListResponse) []*armcompute.VirtualMachineScaleSet {
			return page.Value
		})
	if err != nil {
		return nil, err
	}
	setOf := map[string]*armcompute.VirtualMachineScaleSet{}
	for _, set := range sets {
		setOf[cmp.Or(tag(values(set.Tags), "aks-managed-poolName"), tag(values(set.Tags), "poolName"))] = set
	}
	var groups []managed.Group
	for _, p := range pools {
		g := newPool(c, nodeGroup, p, setOf[value(p.Name)])
		g.spec.Model = g.model(len(pools))
		groups = append(groups, g)
	}
	return groups, nil
}

func (c *cluster) listPools(ctx context.Context) ([]*armcontainerservice.AgentPool, error) {
	return all(ctx, c.pools.NewListPager(c.id.ResourceGroupName, c.id.Name, nil),
		func(page armcontainerservice.AgentPoolsClientListResponse) []*armcontainerservice.AgentPool {
			return page.Value
		})
}

// complete reads by itself each pool that is listed without its ETag or its error, since AKS promises neither in a list.
func (c *cluster) complete(ctx context.Context, pools []*armcontainerservice.AgentPool) error {
	for i, listed := range pools {
		p := value(listed.Properties)
		if p.ETag != nil && (value(p.ProvisioningState) != "Failed" || value(p.Status).ProvisioningError != nil) {
			continue
		}
		found, err := c.pools.Get(ctx, c.id.ResourceGroupName, c.id.Name, value(listed.Name), nil)
		if err = classify(err); err == nil {
			pools[i] = &found.AgentPool
		} else if !errors.Is(err, managed.ErrRejected) { // it may have been deleted since
			return err
		}
	}
	return nil
}

func (c *cluster) nodeResourceGroup(ctx context.Context) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nodeGroup == "" {
		found, err := c.clusters.Get(ctx, c.id.ResourceGroupName, c.id.Name, nil)
		if err != nil {
			return "", classify(err)
		}
		c.nodeGroup = value(value(found.Properties).NodeResourceGroup)
	}
	return c.nodeGroup, nil
}

// all reads every page of a list.
func all[Page, Item any](ctx context.Context, pager *runtime.Pager[Page], of func(Page) []*Item) ([]*Item, error) {
	var items []*Item
	for pager.More() {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, classify(err)
		}
		items = append(items, of(page)...)
	}
	return items, nil
}

// value reads one of the SDK's fields, which are all optional.
func value[T any](field *T) (zero T) { return ptr.Deref(field, zero) }

// tag finds a tag as Azure does, whatever the case of its name.
func tag(tags map[string]string, name string) string {
	for key, text := range tags {
		if strings.EqualFold(key, name) {
			return text
		}
	}
	return ""
}

func values(fields map[string]*string) map[string]string {
	plain := make(map[string]string, len(fields))
	for key, field := range fields {
		plain[key] = value(field)
	}
	return plain
}
