package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// GroupLabel is on the machines of every Group, with its name. Cluster API copies it to their nodes.
const GroupLabel = "node.cluster.x-k8s.io/group"

const (
	clusterAPI = "cluster.x-k8s.io"
	declares   = "capacity.cluster-autoscaler.kubernetes.io/"
	cloud      = "sandbox.evenkeel.dev/"
)

var groupKinds = []string{"MachineDeployment", "MachineSet", "MachinePool"}

type fields = map[string]any

// Group describes a node group. Only Name is needed.
type Group struct {
	Name          string
	Kind          string // MachineDeployment unless given
	Min, Replicas int
	Max           int    // 10 unless given
	CPU, Memory   string // 4 and 16Gi unless given
	Zone          string
	MachineType   string
	Template      string // the name of a SandboxMachineTemplate
	Spot          bool
	Price         float64
	Labels        map[string]string // declared for its nodes
	Taints        string            // likewise, as key=value:Effect,...
	Annotations   map[string]string
	// Cloud holds the sandbox's annotations without their prefix, such as "stock": "0".
	Cloud map[string]string
}

// ID is the group's name in plans.
func (g Group) ID() string { return cmp.Or(g.Kind, groupKinds[0]) + "/" + Namespace + "/" + g.Name }

// InZones returns copies of g named NAME-a, NAME-b and NAME-c, in zone-a, zone-b and zone-c.
func (g Group) InZones() []Group {
	var groups []Group
	for _, letter := range []string{"a", "b", "c"} {
		zonal := g
		zonal.Name, zonal.Zone = g.Name+"-"+letter, "zone-"+letter
		groups = append(groups, zonal)
	}
	return groups
}

func (g Group) annotations() map[string]string {
	nodeLabels := labels.Set{corev1.LabelTopologyZone: g.Zone, corev1.LabelInstanceTypeStable: g.MachineType}
	maps.DeleteFunc(nodeLabels, func(_, value string) bool { return value == "" })
	if g.Spot {
		nodeLabels["cloud.google.com/gke-spot"] = "true"
	}
	annotations := map[string]string{
		clusterAPI + "/cluster-api-autoscaler-node-group-min-size": strconv.Itoa(g.Min),
		clusterAPI + "/cluster-api-autoscaler-node-group-max-size": strconv.Itoa(cmp.Or(g.Max, 10)),

		declares + "cpu": cmp.Or(g.CPU, "4"), declares + "memory": cmp.Or(g.Memory, "16Gi"),
		declares + "labels": labels.Merge(nodeLabels, g.Labels).String(), declares + "taints": g.Taints,
	}
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	if g.Kind == "MachinePool" {
		annotations["evenkeel.dev/deletes-marked-machines"] = "true" // as the sandbox does
	}
	if g.Price > 0 {
		annotations["evenkeel.dev/hourly-price"] = strconv.FormatFloat(g.Price, 'f', -1, 64)
	}
	for name, value := range g.Cloud {
		annotations[cloud+name] = value
	}
	return labels.Merge(annotations, g.Annotations)
}

// AddGroups creates groups, and returns without waiting for their nodes.
func (c *Cluster) AddGroups(groups ...Group) {
	c.T.Helper()
	for _, g := range groups {
		own := fields{clusterAPI + "/cluster-name": "test", GroupLabel: g.Name}
		machine := fields{"clusterName": "test"}
		if g.Zone != "" {
			machine["failureDomain"] = g.Zone
		}
		if g.Template != "" {
			machine["infrastructureRef"] = fields{"apiGroup": "infrastructure." + clusterAPI, "kind": "SandboxMachineTemplate", "name": g.Template}
		}
		group := &unstructured.Unstructured{Object: fields{
			"apiVersion": clusterAPI + "/" + c.Version, "kind": cmp.Or(g.Kind, groupKinds[0]),
			"metadata": fields{"name": g.Name, "labels": own},
			"spec": fields{
				"clusterName": "test", "replicas": int64(g.Replicas), "selector": fields{"matchLabels": own},
				"template": fields{"metadata": fields{"labels": own}, "spec": machine},
			},
		}}
		group.SetAnnotations(g.annotations())
		c.Create(group)
	}
}

// ClusterAPI is a client for one Cluster API kind in Namespace.
func (c *Cluster) ClusterAPI(kind string) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: clusterAPI, Version: c.Version, Resource: strings.ToLower(kind) + "s"}
	return c.Dynamic.Resource(resource).Namespace(Namespace)
}

func (c *Cluster) list(kind, selector string) []unstructured.Unstructured {
	c.T.Helper()
	list, err := c.ClusterAPI(kind).List(c.T.Context(), metav1.ListOptions{LabelSelector: selector})
	c.Must(err)
	return list.Items
}

func (c *Cluster) groups() (groups []unstructured.Unstructured) {
	c.T.Helper()
	for _, kind := range groupKinds {
		groups = append(groups, c.list(kind, "")...)
	}
	return slices.DeleteFunc(groups, func(g unstructured.Unstructured) bool { return metav1.GetControllerOf(&g) != nil })
}

// Sizes maps the name of every group to its spec.replicas.
func (c *Cluster) Sizes() map[string]int {
	c.T.Helper()
	sizes := map[string]int{}
	for _, group := range c.groups() {
		replicas, _, err := unstructured.NestedInt64(group.Object, "spec", "replicas")
		c.Must(err)
		sizes[group.GetName()] = int(replicas)
	}
	return sizes
}

// WaitSizes waits until the named groups have these sizes, and as many machines.
func (c *Cluster) WaitSizes(want map[string]int) {
	c.T.Helper()
	c.Eventually("the groups have their sizes", func() error { return c.HasSizes(want) })
}

// HasSizes is the check of WaitSizes.
func (c *Cluster) HasSizes(want map[string]int) error {
	c.T.Helper()
	sizes, machines := c.Sizes(), map[string]int{}
	maps.DeleteFunc(sizes, func(name string, _ int) bool { _, named := want[name]; return !named })
	for name := range want {
		machines[name] = len(c.Machines(name))
	}
	if err := Equal(sizes, want); err != nil {
		return err
	}
	if err := Equal(machines, want); err != nil {
		return fmt.Errorf("machines: %w", err)
	}
	return nil
}

// Resize sets a group's spec.replicas, as a person might.
func (c *Cluster) Resize(group string, replicas int) {
	c.T.Helper()
	c.patchGroup(group, fields{"spec": fields{"replicas": replicas}})
}

// SetCloud changes what the cloud does for a group, given pairs such as "stock", "0".
// An empty value removes the annotation.
func (c *Cluster) SetCloud(group string, namesAndValues ...string) {
	c.T.Helper()
	annotations := fields{}
	for pair := range slices.Chunk(namesAndValues, 2) {
		if annotations[cloud+pair[0]] = pair[1]; pair[1] == "" {
			annotations[cloud+pair[0]] = nil
		}
	}
	c.patchGroup(group, fields{"metadata": fields{"annotations": annotations}})
}

func (c *Cluster) patchGroup(name string, patch fields) {
	c.T.Helper()
	groups := c.groups()
	i := slices.IndexFunc(groups, func(g unstructured.Unstructured) bool { return g.GetName() == name })
	if i < 0 {
		c.T.Fatalf("there is no group %s", name)
	}
	data, err := json.Marshal(patch)
	c.Must(err)
	_, err = c.ClusterAPI(groups[i].GetKind()).Patch(c.T.Context(), name, types.MergePatchType, data, metav1.PatchOptions{})
	c.Must(err)
}

// Machine is a Cluster API Machine. Its node, once it has one, has the same name.
type Machine struct {
	Name, Group, Node, Phase string
	Launched                 bool // the cloud had stock for it
	Marked, Deleting         bool
	Annotations              map[string]string
}

// Machines lists the machines of a Group, or all if the name is empty.
func (c *Cluster) Machines(group string) (machines []Machine) {
	c.T.Helper()
	for _, m := range c.list("Machine", selecting(GroupLabel, group)) {
		text := func(path ...string) string {
			value, _, err := unstructured.NestedString(m.Object, path...)
			c.Must(err)
			return value
		}
		_, marked := m.GetAnnotations()[clusterAPI+"/delete-machine"]
		machines = append(machines, Machine{
			Name: m.GetName(), Group: m.GetLabels()[GroupLabel], Node: text("status", "nodeRef", "name"), Phase: text("status", "phase"),
			Launched: text("spec", "providerID") != "", Marked: marked, Deleting: m.GetDeletionTimestamp() != nil, Annotations: m.GetAnnotations(),
		})
	}
	return machines
}

func selecting(label, value string) string {
	if value == "" {
		return ""
	}
	return label + "=" + value
}
