package providertest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	azfake "github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	aks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/utils/ptr"
)

var (
	agentPoolName = regexp.MustCompile(`^[a-z][a-z0-9]{0,11}$`)
	errNoSuchPool = &refusal{http.StatusNotFound, "NotFound", "There is no such agent pool."}
)

func plain(fields map[string]*string) map[string]string {
	all := map[string]string{}
	for key, value := range fields {
		all[key] = *value
	}
	return all
}

// createPool checks what AKS's reference says of a new pool.
func (a *Azure) createPool(name string, p *aks.ManagedClusterAgentPoolProfileProperties) error {
	g := &Group{
		Pool: name, MachineType: ptr.Deref(p.VMSize, ""), Tags: plain(p.Tags), Labels: plain(p.NodeLabels), Pods: int(ptr.Deref(p.MaxPods, 0)),
		Spot: ptr.Deref(p.ScaleSetPriority, "") == aks.ScaleSetPrioritySpot, Inherited: ptr.Deref(p.VnetSubnetID, ""),
	}
	for _, taint := range p.NodeTaints {
		g.Taints = append(g.Taints, *taint)
	}
	_, sold := sizeNamed(g.MachineType)
	if !agentPoolName.MatchString(name) || !sold || len(p.AvailabilityZones) != 1 || ptr.Deref(p.Count, 1) != 0 ||
		strings.Contains(fmt.Sprint(g.Labels), "kubernetes.azure.com/") || g.Spot && p.UpgradeSettings != nil {
		return &refusal{http.StatusBadRequest, "InvalidParameter", "The agent pool is not valid."}
	}
	g.Zone = string(rune('a' + (*p.AvailabilityZones[0])[0] - '1'))
	switch added, code := a.add(g); {
	case code != "":
		return &refusal{http.StatusBadRequest, code, azureMessages[code]}
	case !added:
		return errPrecondition
	}
	return nil
}

func (a *Azure) deletePool(_ context.Context, _, _, name string, options *aks.AgentPoolsClientBeginDeleteOptions) (
	r azfake.PollerResponder[aks.AgentPoolsClientDeleteResponse], refused azfake.ErrorResponder,
) {
	found := a.Edit(name, func(g *Group) {
		switch {
		case options != nil && options.IfMatch != nil && *options.IfMatch != *agentPool(g).Properties.ETag:
			refused.SetError(errPrecondition)
		case g.operation != "":
			refused.SetError(errOperationInProgress)
		default:
			g.begin(deletingPool)
			r.SetTerminalResponse(http.StatusAccepted, aks.AgentPoolsClientDeleteResponse{}, nil)
		}
	})
	if !found {
		refused.SetError(errNoSuchPool)
	}
	return r, refused
}

// retailPrices has, beside each price of a Linux VM, those that could be taken for it.
func (a *Azure) retailPrices(w http.ResponseWriter, r *http.Request) {
	if a.PricesDown.Load() || r.Header.Get("Authorization") != "" || !strings.Contains(r.URL.Query().Get("$filter"), "eq 'westeurope'") {
		answer(w, http.StatusBadRequest, `{"Error":{"Code":"BadRequest","Message":"The price list does not answer this."}}`)
		return
	}
	var items []object
	for _, s := range Sizes {
		add := func(product, sku, since string, share float64) {
			items = append(items, object{
				"armSkuName": s.Azure, "productName": "Virtual Machines Series" + product, "skuName": s.Azure + sku, "unitOfMeasure": "1 Hour",
				"retailPrice": share * (0.04*float64(s.Cores) + 0.005*float64(s.GiB)), "effectiveStartDate": since + "-01-01T00:00:00Z",
			})
		}
		add("", "", "2021", 1)
		add("", " Spot", "2021", 0.25)
		add("", " Spot", "2020", 0.5)
		add("", " Spot", "2999", 0.6)
		add("", " Low Priority", "2021", 0.2)
		add(" Windows", "", "2021", 2)
		add(" Cloud Services", "", "2021", 3)
	}
	const perPage = 10
	query, page := r.URL.Query(), object{"NextPageLink": nil}
	skip, _ := strconv.Atoi(query.Get("$skip")) // none is the first page
	if page["Items"] = items[skip:min(skip+perPage, len(items))]; skip+perPage < len(items) {
		query.Set("$skip", strconv.Itoa(skip+perPage))
		page["NextPageLink"] = "https://" + r.Host + r.URL.Path + "?" + query.Encode()
	}
	text, _ := json.Marshal(page) // it holds only plain values
	answer(w, http.StatusOK, string(text))
}
