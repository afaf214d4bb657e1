package providertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	computefake "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9/fake"
	aksfake "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9/fake"
)

const (
	subscription = "/subscriptions/00000000-0000-0000-0000-000000000001"
	// AKSCluster is the one cluster that Azure has.
	AKSCluster = subscription + "/resourceGroups/shop/providers/Microsoft.ContainerService/managedClusters/shop"
	nodeGroup  = "MC_shop_shop_westeurope"
	scaleSets  = subscription + "/resourceGroups/" + nodeGroup + "/providers/Microsoft.Compute/virtualMachineScaleSets"
	vmSize     = "Standard_D4s_v5"
)

var azureMessages = map[string]string{
	"ZonalAllocationFailed": "There is no room for this VM size in the zone.",
	"OperationNotAllowed":   "The operation would go over the approved Cores quota.",
}

// Azure serves the SDK's generated fakes over HTTPS.
type Azure struct {
	World
	// A fake keeps one list's pages by its path, so each list gets a fake of its own.
	lists  sync.Map
	cursor atomic.Int64
}

// NewAzure returns an AKS cluster with these groups.
func NewAzure(groups ...Group) *Azure {
	a := &Azure{}
	a.start(a, groups)
	return a
}

func (*Azure) groupID(g *Group) string { return "aks-" + g.Name() + "-12345678-vmss" }

func (a *Azure) machineName(g *Group, serial int) string {
	return fmt.Sprintf("%s%06s", a.groupID(g), strconv.FormatInt(int64(serial), 36))
}

// The cloud's controller writes the resource group in lower case.
func (a *Azure) providerID(g *Group, m Machine) string {
	return "azure://" + strings.Replace(a.vmID(g, m), nodeGroup, strings.ToLower(nodeGroup), 1)
}

func (a *Azure) vmID(g *Group, m Machine) string {
	return fmt.Sprintf("%s/%s/virtualMachines/%d", scaleSets, a.groupID(g), m.Serial)
}

func zoneNumber(g *Group) string { return fmt.Sprint(g.Zone[0] - 'a' + 1) }

func (*Azure) labels(g *Group) map[string]string {
	labels := g.ownLabels()
	maps.Copy(labels, map[string]string{
		"agentpool": g.Name(), "kubernetes.azure.com/agentpool": g.Name(), "node.kubernetes.io/instance-type": g.size().Azure,
		"topology.kubernetes.io/region": "westeurope", "topology.kubernetes.io/zone": "westeurope-" + zoneNumber(g),
	})
	if g.Spot {
		labels["kubernetes.azure.com/scalesetpriority"] = "spot"
	}
	return labels
}

// Handler is Resource Manager.
func (a *Azure) Handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, api := range map[string]string{
		"GET " + AKSCluster:                                         "ManagedClustersClient.Get",
		"GET " + AKSCluster + "/agentPools":                         "AgentPoolsClient.NewListPager",
		"GET " + AKSCluster + "/agentPools/{pool}":                  "AgentPoolsClient.Get",
		"PUT " + AKSCluster + "/agentPools/{pool}":                  "AgentPoolsClient.BeginCreateOrUpdate",
		"DELETE " + AKSCluster + "/agentPools/{pool}":               "AgentPoolsClient.BeginDelete",
		"POST " + AKSCluster + "/agentPools/{pool}/deleteMachines":  "AgentPoolsClient.BeginDeleteMachines",
		"GET " + scaleSets:                                          "VirtualMachineScaleSetsClient.NewListPager",
		"GET " + scaleSets + "/{set}/virtualMachines":               "VirtualMachineScaleSetVMsClient.NewListPager",
		"GET " + subscription + "/providers/Microsoft.Compute/skus": "ResourceSKUsClient.NewListPager",
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { a.dispatch(w, r, api, a.fake(api)) })
	}
	mux.HandleFunc("GET /api/retail/prices", a.retailPrices)
	routes := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if list, ok := a.lists.Load(r.URL.Query().Get("cursor")); ok {
			list.(http.HandlerFunc)(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
	return a.Guard(routes, http.StatusTooManyRequests, `{"code":"Throttled","message":"The request limit has been exceeded."}`)
}

// dispatch hands a request to a fake, which expects to be the SDK's transport.
func (a *Azure) dispatch(w http.ResponseWriter, r *http.Request, api string, fake policy.Transporter) {
	// The fakes panic now and then when a caller hangs up, so they must not hear of it.
	r = r.Clone(context.WithValue(context.WithoutCancel(r.Context()), runtime.CtxAPINameKey{}, api))
	r.URL.Scheme, r.URL.Host = "https", r.Host
	r.Header["if-match"] = r.Header.Values("If-Match") // the fakes look for the SDK's spelling, which HTTP loses
	r.Header["if-none-match"] = r.Header.Values("If-None-Match")
	if strings.HasSuffix(api, "Pager") && !r.URL.Query().Has("cursor") {
		cursor := fmt.Sprint(a.cursor.Add(1))
		r.URL.RawQuery += "&cursor=" + cursor
		a.lists.Store(cursor, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { a.dispatch(w, r, api, fake) }))
	}
	response, err := fake.Do(r)
	if refusal, ok := errors.AsType[*refusal](err); ok {
		answer(w, refusal.status, fmt.Sprintf(`{"code":%q,"message":%q,"details":null,"subcode":""}`, refusal.code, refusal.message))
		return
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusNotImplemented)
		return
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // it is in memory
	if strings.Contains(api, ".Begin") {
		const operation = subscription + "/providers/Microsoft.ContainerService/locations/westeurope/operations/1"
		w.Header().Set("Azure-AsyncOperation", "https://"+r.Host+operation)
	}
	answer(w, response.StatusCode, string(body))
}

// refusal has a message, which the fakes' own errors lack.
type refusal struct {
	status        int
	code, message string
}

func (r *refusal) Error() string { return r.code }

func (a *Azure) fake(api string) policy.Transporter {
	switch client, _, _ := strings.Cut(api, "."); client {
	case "ManagedClustersClient":
		return aksfake.NewManagedClustersServerTransport(&aksfake.ManagedClustersServer{Get: getCluster})
	case "AgentPoolsClient":
		return aksfake.NewAgentPoolsServerTransport(&aksfake.AgentPoolsServer{
			NewListPager: a.listPools, Get: a.getPool, BeginCreateOrUpdate: a.putPool, BeginDeleteMachines: a.deleteMachines,
			BeginDelete: a.deletePool,
		})
	case "VirtualMachineScaleSetsClient":
		return computefake.NewVirtualMachineScaleSetsServerTransport(&computefake.VirtualMachineScaleSetsServer{NewListPager: a.listScaleSets})
	case "VirtualMachineScaleSetVMsClient":
		return computefake.NewVirtualMachineScaleSetVMsServerTransport(&computefake.VirtualMachineScaleSetVMsServer{NewListPager: a.listVMs})
	}
	return computefake.NewResourceSKUsServerTransport(&computefake.ResourceSKUsServer{NewListPager: listSKUs})
}
