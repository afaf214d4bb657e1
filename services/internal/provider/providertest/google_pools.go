package providertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

var (
	nodePoolName  = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$`)
	resourceLabel = regexp.MustCompile(`^[a-z][-_a-z0-9]{0,62}=[-_a-z0-9]{0,63}$`)
	taintEffects  = map[string]string{"NO_SCHEDULE": "NoSchedule", "PREFER_NO_SCHEDULE": "PreferNoSchedule", "NO_EXECUTE": "NoExecute"}
)

func googleError(status int, message string) (int, object) {
	return status, object{"error": object{"code": status, "message": message}}
}

const incompatible = "Cluster is running incompatible operation operation-1."

// createPool takes one operation on the cluster at a time, as GKE may.
func (c *Google) createPool(r *http.Request) (int, object) {
	var body struct {
		NodePool struct {
			Name              string
			InitialNodeCount  int
			Locations         []string
			MaxPodsConstraint struct{ MaxPodsPerNode string }
			Config            struct {
				MachineType, ServiceAccount string
				Spot                        bool
				Labels, ResourceLabels      map[string]string
				Taints                      []struct{ Key, Value, Effect string }
			}
		}
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	pool, config := body.NodePool, body.NodePool.Config
	_, valid := sizeNamed(config.MachineType)
	for key, value := range config.ResourceLabels {
		valid = valid && resourceLabel.MatchString(key+"="+value)
	}
	if err != nil || !valid || !nodePoolName.MatchString(pool.Name) || len(pool.Locations) != 1 || pool.InitialNodeCount != 0 {
		return googleError(http.StatusBadRequest, "The node pool is not valid.")
	}
	g := &Group{
		Pool: pool.Name, Zone: strings.TrimPrefix(pool.Locations[0], "europe-west1-"), MachineType: config.MachineType, Spot: config.Spot,
		Tags: config.ResourceLabels, Labels: config.Labels, Inherited: config.ServiceAccount,
	}
	g.Pods, _ = strconv.Atoi(pool.MaxPodsConstraint.MaxPodsPerNode) // none is the default
	for _, taint := range config.Taints {
		g.Taints = append(g.Taints, taint.Key+"="+taint.Value+":"+taintEffects[taint.Effect])
	}
	if c.busy() && !c.Has(pool.Name) {
		return googleError(http.StatusBadRequest, incompatible)
	}
	switch added, code := c.add(g); {
	case code != "":
		return googleError(http.StatusForbidden, code)
	case !added:
		return googleError(http.StatusConflict, "Already exists.")
	}
	return http.StatusOK, object{"name": "operation-1", "status": "RUNNING"}
}

func (c *Google) deletePool(r *http.Request) (int, object) {
	if c.busy() {
		return googleError(http.StatusBadRequest, incompatible)
	}
	if !c.Edit(r.PathValue("pool"), func(g *Group) { g.begin(deletingPool) }) {
		return googleError(http.StatusNotFound, "Not found.")
	}
	return http.StatusOK, object{"name": "operation-1", "status": "RUNNING"}
}

// describeCreated adds what only a created pool can have.
func describeCreated(g *Group, pool, config object) {
	var taints []object
	for _, taint := range taintsOf(g) {
		for name, effect := range taintEffects {
			if effect == string(taint.Effect) {
				taints = append(taints, object{"key": taint.Key, "value": taint.Value, "effect": name})
			}
		}
	}
	config["taints"] = taints
	switch {
	case g.operation == creating:
		pool["status"] = "PROVISIONING"
	case g.operation == deletingPool:
		pool["status"] = "STOPPING"
	case g.unfinished:
		pool["status"], pool["conditions"] = "ERROR", []object{{"message": g.failure}}
	}
	if !g.holdsMachines() {
		delete(pool, "instanceGroupUrls")
	}
}

func machineTypeOf(s Size) object {
	return object{"name": s.Google, "guestCpus": s.Cores, "memoryMb": s.GiB << 10, "architecture": "X86_64", "isSharedCpu": s.Cores == 2}
}

func getMachineType(r *http.Request) (int, object) {
	if size, sold := sizeNamed(r.PathValue("type")); sold {
		return http.StatusOK, machineTypeOf(size)
	}
	return googleError(http.StatusNotFound, "Not found.")
}

func listMachineTypes(r *http.Request) (int, object) {
	all := []object{{"name": "x9-unpriced-2", "guestCpus": 2, "memoryMb": 8192}}
	for _, size := range Sizes {
		if size.Cores < 16 || r.PathValue("zone") != "europe-west1-c" {
			all = append(all, machineTypeOf(size))
		}
	}
	items, next := page(r, all)
	return http.StatusOK, object{"items": items, "nextPageToken": next}
}

// listSKUs has, beside each price of a part, those that could be taken for it.
func (c *Google) listSKUs(r *http.Request) (int, object) {
	if c.PricesDown.Load() {
		return googleError(http.StatusForbidden, "The price list does not answer this.")
	}
	var all []object
	for _, family := range []string{"N2", "E2"} {
		for part, nanos := range []int{40_000_000, 5_000_000} {
			add := func(form, usage, region string, nanos int) {
				rates := []object{{"unitPrice": object{"units": "0", "nanos": nanos}}}
				all = append(all, object{
					"description": fmt.Sprintf(form+" running in Belgium", family, []string{"Core", "Ram"}[part]),
					"category":    object{"usageType": usage}, "serviceRegions": []string{region},
					"pricingInfo": []object{{"pricingExpression": object{"tieredRates": rates}}},
				})
			}
			add("%s Instance %s", "OnDemand", "europe-west1", nanos)
			add("Spot Preemptible %s Instance %s", "Preemptible", "europe-west1", nanos/4)
			add("%s Custom Instance %s", "OnDemand", "europe-west1", 2*nanos)
			add("%s Instance %s", "OnDemand", "us-east1", 3*nanos)
		}
	}
	skus, next := page(r, all)
	return http.StatusOK, object{"skus": skus, "nextPageToken": next}
}
