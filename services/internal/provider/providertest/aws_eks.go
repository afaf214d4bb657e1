package providertest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

var eksEffects = strings.NewReplacer("PreferNoSchedule", "PREFER_NO_SCHEDULE", "NoSchedule", "NO_SCHEDULE", "NoExecute", "NO_EXECUTE")

var errNoNodegroup = &refusal{http.StatusNotFound, "ResourceNotFoundException", "No node group found"}

// nodegroup has the fields that a creation and a description share.
type nodegroup struct {
	Name          string            `json:"nodegroupName"`
	Cluster       string            `json:"clusterName"`
	Status        string            `json:"status"`
	CapacityType  string            `json:"capacityType"`
	AMIType       string            `json:"amiType"`
	NodeRole      string            `json:"nodeRole"`
	InstanceTypes []string          `json:"instanceTypes"`
	Subnets       []string          `json:"subnets"`
	Labels        map[string]string `json:"labels"`
	Tags          map[string]string `json:"tags"`
	Taints        []eksTaint        `json:"taints"`
	Scaling       struct {
		Desired int `json:"desiredSize"`
		Max     int `json:"maxSize"`
	} `json:"scalingConfig"`
	Resources map[string][]map[string]string `json:"resources,omitempty"`
	Health    map[string][]map[string]string `json:"health,omitempty"`
}

type eksTaint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

func (a *AWS) listNodegroups(c awsCall) (string, *refusal) {
	var all []string
	for _, g := range a.shown() {
		if !g.SelfManaged {
			all = append(all, g.Name())
		}
	}
	page, next := a.page(all, c.form.Get("nextToken"))
	return jsonOf(map[string]any{"nodegroups": page, "nextToken": next}), nil
}

func (a *AWS) describeNodegroup(c awsCall) (string, *refusal) {
	g := find(a.shown(), c.nodegroup)
	if g == nil || g.SelfManaged {
		return "", errNoNodegroup
	}
	n := nodegroup{
		Name: g.Name(), Cluster: cmp.Or(g.Cluster, EKSCluster), Status: "ACTIVE", CapacityType: capacityType(g),
		AMIType: "AL2023_x86_64_STANDARD", NodeRole: g.inherited(), InstanceTypes: []string{g.size().AWS}, Subnets: []string{"subnet-" + g.Zone},
		Labels: g.ownLabels(), Tags: g.Tags,
	}
	n.Scaling.Max = g.most()
	for _, taint := range taintsOf(g) {
		n.Taints = append(n.Taints, eksTaint{taint.Key, taint.Value, eksEffects.Replace(string(taint.Effect))})
	}
	switch {
	case g.operation == deletingPool:
		n.Status = "DELETING"
	case g.operation == creating:
		n.Status = "CREATING"
	case g.unfinished:
		n.Status = "CREATE_FAILED"
		n.Health = map[string][]map[string]string{"issues": {{"code": "AsgInstanceLaunchFailures", "message": g.failure}}}
	case g.Updating:
		n.Status = "UPDATING"
	}
	if g.holdsMachines() {
		n.Resources = map[string][]map[string]string{"autoScalingGroups": {{"name": groupName(g)}}}
	}
	return jsonOf(map[string]nodegroup{"nodegroup": n}), nil
}

func (a *AWS) createNodegroup(c awsCall) (string, *refusal) {
	var n nodegroup
	if err := json.Unmarshal(c.body, &n); err != nil || len(n.InstanceTypes) != 1 || len(n.Subnets) != 1 || n.Scaling.Desired != 0 {
		return "", &refusal{http.StatusBadRequest, "InvalidParameterException", "The request is not valid"}
	}
	g := &Group{
		Pool: n.Name, Zone: strings.TrimPrefix(n.Subnets[0], "subnet-"), Tags: n.Tags, Max: n.Scaling.Max, Spot: n.CapacityType == "SPOT",
		MachineType: n.InstanceTypes[0], Labels: n.Labels, Inherited: n.NodeRole,
	}
	for _, taint := range n.Taints {
		for _, effect := range []string{"NoSchedule", "PreferNoSchedule", "NoExecute"} {
			if eksEffects.Replace(effect) == taint.Effect {
				g.Taints = append(g.Taints, taint.Key+"="+taint.Value+":"+effect)
			}
		}
	}
	switch added, code := a.add(g); {
	case code != "":
		return "", &refusal{http.StatusBadRequest, "InvalidRequestException", code}
	case !added:
		return "", &refusal{http.StatusConflict, "ResourceInUseException", "NodeGroup already exists"}
	}
	return "{}", nil
}

// deleteNodegroup ends its machines too.
func (a *AWS) deleteNodegroup(c awsCall) (string, *refusal) {
	if !a.Edit(c.nodegroup, func(g *Group) { g.begin(deletingPool) }) {
		return "", errNoNodegroup
	}
	return "{}", nil
}
