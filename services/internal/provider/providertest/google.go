package providertest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// GKECluster is the one cluster that Google has.
	GKECluster  = "projects/shop/locations/europe-west1/clusters/shop"
	projectURL  = "https://www.googleapis.com/compute/v1/projects/shop"
	machineType = "n2-standard-4"
)

// object is JSON, written out so that the wire format does not come from the client's own types.
type object = map[string]any

// Google speaks the REST APIs of GKE and Compute Engine.
type Google struct {
	World
	// Unavailable answers every write with 503, and does nothing.
	Unavailable atomic.Bool
	// operations are by request ID, and then by name.
	operations sync.Map
	// failing is how the next operation fails.
	failing atomic.Pointer[failure]

	prepaid                   sync.Mutex
	reservations, commitments []json.RawMessage
}

// NewGoogle returns a GKE cluster with these groups.
func NewGoogle(groups ...Group) *Google {
	c := &Google{}
	c.start(c, groups)
	return c
}

// Reserve adds a reservation, given as the API's JSON.
func (c *Google) Reserve(reservation string) {
	c.prepaid.Lock()
	defer c.prepaid.Unlock()
	c.reservations = append(c.reservations, json.RawMessage(reservation))
}

// Commit adds a commitment, given as the API's JSON.
func (c *Google) Commit(commitment string) {
	c.prepaid.Lock()
	defer c.prepaid.Unlock()
	c.commitments = append(c.commitments, json.RawMessage(commitment))
}

type failure struct {
	code    string
	applied bool
}

// FailOperation ends the next operation with an error, before or after it has made its change.
func (c *Google) FailOperation(code string, applied bool) { c.failing.Store(&failure{code, applied}) }

func zone(g *Group) string     { return "europe-west1-" + g.Zone }
func baseName(g *Group) string { return "gke-shop-" + g.Pool + "-1234567" + g.Zone }

func (*Google) groupID(g *Group) string { return baseName(g) + "-grp" }

func (*Google) machineName(g *Group, serial int) string {
	return fmt.Sprintf("%s-%04d", baseName(g), serial)
}

func (*Google) providerID(g *Group, m Machine) string { return "gce://shop/" + zone(g) + "/" + m.Name }

func (*Google) labels(g *Group) map[string]string {
	labels := g.ownLabels()
	maps.Copy(labels, map[string]string{
		"cloud.google.com/gke-nodepool": g.Pool, "cloud.google.com/machine-family": g.size().Google[:2],
		"node.kubernetes.io/instance-type": g.size().Google,
		"topology.kubernetes.io/region":    "europe-west1", "topology.kubernetes.io/zone": zone(g),
	})
	if g.Spot {
		labels["cloud.google.com/gke-spot"] = "true"
	}
	return labels
}

// Handler serves both APIs.
func (c *Google) Handler() http.Handler {
	const project = "/compute/v1/projects/shop"
	const manager = project + "/zones/{zone}/instanceGroupManagers/{manager}"
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(*http.Request) (int, object){
		"GET /v1/" + GKECluster + "/nodePools": c.listPools,
		"GET /v1/" + GKECluster: func(*http.Request) (int, object) {
			return http.StatusOK, object{"clusterIpv4Cidr": "10.4.0.0/14", "addonsConfig": object{"dnsCacheConfig": object{"enabled": true}}}
		},
		"GET " + manager: c.getManager,
		"POST " + manager + "/listManagedInstances":              c.listInstances,
		"POST " + manager + "/createInstances":                   c.createInstances,
		"POST " + manager + "/deleteInstances":                   c.deleteInstances,
		"POST " + project + "/zones/{zone}/operations/{id}/wait": c.waitOperation,
		"GET " + project + "/zones/{zone}/machineTypes/{type}":   getMachineType,
		"GET " + project + "/zones/{zone}/machineTypes":          listMachineTypes,
		"GET /v1/services/6F81-5844-456A/skus":                   c.listSKUs,
		"POST /v1/" + GKECluster + "/nodePools":                  c.createPool,
		"DELETE /v1/" + GKECluster + "/nodePools/{pool}":         c.deletePool,
		"GET " + project + "/regions/europe-west1": func(*http.Request) (int, object) {
			return http.StatusOK, object{"zones": []string{projectURL + "/zones/europe-west1-b", projectURL + "/zones/europe-west1-c"}}
		},
		"GET " + project + "/zones/{zone}/reservations":        c.listReservations,
		"GET " + project + "/regions/europe-west1/commitments": c.listCommitments,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			status, body := googleError(http.StatusNotFound, "There is no such instance group.")
			if r.PathValue("manager") == "" || addressed(c.shown(), r).Pool != "" {
				status, body = serve(r)
			}
			text, _ := json.Marshal(body) // it holds only plain values
			answer(w, status, string(text))
		})
	}
	return c.Guard(mux, http.StatusForbidden,
		`{"error":{"code":403,"message":"Quota exceeded for quota metric 'Queries'.",`+
			`"errors":[{"domain":"usageLimits","reason":"rateLimitExceeded"}]}}`)
}

func (c *Google) listPools(*http.Request) (int, object) {
	var pools []object
	for _, g := range c.shown() {
		url := fmt.Sprintf("%s/zones/%s/instanceGroupManagers/%s", projectURL, zone(g), c.groupID(g))
		if at := slices.IndexFunc(pools, func(pool object) bool { return pool["name"] == g.Pool }); at >= 0 {
			pools[at]["instanceGroupUrls"] = append(pools[at]["instanceGroupUrls"].([]string), url)
			continue
		}
		config := object{"machineType": g.size().Google, "diskSizeGb": 100, "spot": g.Spot, "serviceAccount": g.inherited()}
		config["labels"], config["resourceLabels"] = g.ownLabels(), g.Tags
		if g.Reservation != "" {
			config["reservationAffinity"] = object{
				"consumeReservationType": "SPECIFIC_RESERVATION", "key": "compute.googleapis.com/reservation-name", "values": []string{g.Reservation},
			}
		}
		pools = append(pools, object{
			"name": g.Pool, "status": "RUNNING", "config": config, "instanceGroupUrls": []string{url},
			"autoscaling": object{"enabled": g.Autoscaled}, "maxPodsConstraint": object{"maxPodsPerNode": strconv.Itoa(g.podLimit())},
		})
		describeCreated(g, pools[len(pools)-1], config)
	}
	return http.StatusOK, object{"nodePools": pools}
}

// addressed returns an empty group if there is no such one.
func addressed(groups []*Group, r *http.Request) *Group {
	for _, g := range groups {
		if baseName(g)+"-grp" == r.PathValue("manager") && zone(g) == r.PathValue("zone") {
			return g
		}
	}
	return &Group{}
}

func (c *Google) getManager(r *http.Request) (int, object) {
	g := addressed(c.shown(), r)
	return http.StatusOK, object{
		"name": r.PathValue("manager"), "baseInstanceName": baseName(g), "targetSize": len(g.Staying()),
		"listManagedInstancesResults": "PAGINATED",
	}
}

// page returns the items that a request asks for, and the token of the next page.
func page[T any](r *http.Request, items []T) ([]T, string) {
	all := pages(items)
	at, _ := strconv.Atoi(r.URL.Query().Get("pageToken")) // none is the first
	switch {
	case at >= len(all):
		return nil, ""
	case at == len(all)-1:
		return all[at], ""
	}
	return all[at], strconv.Itoa(at + 1)
}

func (c *Google) listInstances(r *http.Request) (int, object) {
	g := addressed(c.shown(), r)
	machines, next := page(r, g.Machines)
	var instances []object
	for _, m := range machines {
		url := fmt.Sprintf("%s/zones/%s/instances/%s", projectURL, zone(g), m.Name)
		instance := object{"name": m.Name, "instance": url, "currentAction": "CREATING"}
		switch {
		case m.Deleting:
			instance["currentAction"] = "DELETING"
		case m.Fault != "":
			instance["lastAttempt"] = object{"errors": object{"errors": []object{{"code": m.Fault, "message": "Instance creation failed."}}}}
		case m.Running:
			instance["currentAction"], instance["instanceStatus"], instance["id"] = "NONE", "RUNNING", strconv.Itoa(m.Serial+1)
		}
		instances = append(instances, instance)
	}
	return http.StatusOK, object{"managedInstances": instances, "nextPageToken": next}
}

// operate runs a change, unless its request ID has been seen. The change returns the code of its error.
func (c *Google) operate(r *http.Request, body any, change func(*Group) string) (int, object) {
	if c.Unavailable.Load() {
		return http.StatusServiceUnavailable, object{"error": object{"code": 503, "errors": []object{{"reason": "backendError"}}}}
	}
	if err := json.NewDecoder(r.Body).Decode(body); err != nil {
		return http.StatusBadRequest, object{"error": object{"code": 400, "message": err.Error()}}
	}
	name := "operation-" + r.URL.Query().Get("requestId")
	c.Edit(addressed(c.Groups(), r).Name(), func(g *Group) {
		if !r.URL.Query().Has("requestId") {
			name += fmt.Sprint(g.Name(), g.Writes)
		} else if _, seen := c.operations.Load(name); seen {
			return
		}
		done := object{"name": name, "status": "DONE"}
		var code string
		failing := cmp.Or(c.failing.Swap(nil), &failure{applied: true})
		if failing.applied {
			code = change(g)
		}
		if code = cmp.Or(code, failing.code); code != "" {
			done["httpErrorStatusCode"], done["error"] = 400, object{"errors": []object{{"code": code, "message": "The request is not valid."}}}
		}
		c.operations.Store(name, done)
	})
	return http.StatusOK, object{"name": name, "status": "RUNNING"}
}

func (c *Google) waitOperation(r *http.Request) (int, object) {
	done, _ := c.operations.Load(r.PathValue("id"))
	return http.StatusOK, done.(object)
}

func (c *Google) createInstances(r *http.Request) (int, object) {
	var body struct{ Instances []struct{ Name string } }
	return c.operate(r, &body, func(g *Group) string {
		var names []string
		// Stricter than Compute Engine: GKE is known to work only with names of the group's own form.
		ownName := regexp.MustCompile("^" + baseName(g) + "-[a-z0-9]{4}$")
		for _, instance := range body.Instances {
			if slices.Contains(g.Staying(), instance.Name) || !ownName.MatchString(instance.Name) {
				return "INVALID_FIELD_VALUE"
			}
			names = append(names, instance.Name)
		}
		g.create(names)
		return ""
	})
}

func (c *Google) deleteInstances(r *http.Request) (int, object) {
	var body struct {
		Instances                      []string
		SkipInstancesOnValidationError bool
	}
	return c.operate(r, &body, func(g *Group) string {
		var names []string
		for _, url := range body.Instances {
			name, ok := strings.CutPrefix(url, "zones/"+zone(g)+"/instances/")
			if !ok || !slices.Contains(g.Staying(), name) && !body.SkipInstancesOnValidationError {
				return "INVALID_FIELD_VALUE"
			}
			names = append(names, name)
		}
		g.delete(names)
		return ""
	})
}

func (c *Google) listReservations(r *http.Request) (int, object) {
	c.prepaid.Lock()
	defer c.prepaid.Unlock()
	reservations, next := page(r, slices.DeleteFunc(slices.Clone(c.reservations), func(text json.RawMessage) bool {
		return !strings.Contains(string(text), "/zones/"+r.PathValue("zone")+`"`)
	}))
	return http.StatusOK, object{"items": reservations, "nextPageToken": next}
}

func (c *Google) listCommitments(r *http.Request) (int, object) {
	c.prepaid.Lock()
	defer c.prepaid.Unlock()
	commitments, next := page(r, c.commitments)
	return http.StatusOK, object{"items": commitments, "nextPageToken": next}
}
