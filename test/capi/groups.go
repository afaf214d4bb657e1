package capi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic/dynamicinformer"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"evenkeel.dev/evenkeel/test/harness"
)

// Group is a MachineDeployment of up to 10 replicas, and a ToyMachineTemplate of the same name. Only Name is needed.
type Group struct {
	Name     string
	Replicas int32
	Price    float64 // 1 unless given
	Hardware
	// Edit changes the MachineDeployment before it is created.
	Edit func(*clusterv1.MachineDeployment)
}

// ID is a group's name in plans.
func (c *Cluster) ID(group string) string { return "MachineDeployment/" + c.Name + "/" + group }

// AddTemplate creates a ToyMachineTemplate.
func (c *Cluster) AddTemplate(name string, hardware Hardware) {
	c.T.Helper()
	spec, err := json.Marshal(hardware)
	c.Must(err)
	c.Manage(fmt.Sprintf(`{apiVersion: %s/v1beta2, kind: ToyMachineTemplate, metadata: {name: %s, namespace: $NAME},
  spec: {template: {spec: %s}}}`, toyGroup, name, spec))
}

// AddGroups creates groups, and waits until they have their nodes.
func (c *Cluster) AddGroups(groups ...Group) {
	c.T.Helper()
	for _, g := range groups {
		c.AddTemplate(g.Name, g.Hardware)
		c.Must(c.Client.Create(c.T.Context(), c.MachineDeployment(g)))
	}
	for _, g := range groups {
		c.WaitSize(g.Name, int(g.Replicas))
	}
}

// MachineDeployment returns a group's object, without creating it.
func (c *Cluster) MachineDeployment(g Group) *clusterv1.MachineDeployment {
	deployment := &clusterv1.MachineDeployment{
		ObjectMeta: metav1.ObjectMeta{Name: g.Name, Annotations: map[string]string{
			clusterv1.AutoscalerMinSizeAnnotation: "0", clusterv1.AutoscalerMaxSizeAnnotation: "10",
			"evenkeel.dev/hourly-price": strconv.FormatFloat(cmp.Or(g.Price, 1), 'f', -1, 64),
		}},
		Spec: clusterv1.MachineDeploymentSpec{ClusterName: c.Name, Replicas: &g.Replicas, Template: clusterv1.MachineTemplateSpec{
			ObjectMeta: clusterv1.ObjectMeta{Labels: map[string]string{harness.GroupLabel: g.Name}},
			Spec: clusterv1.MachineSpec{
				ClusterName: c.Name, Version: Version, Bootstrap: clusterv1.Bootstrap{DataSecretName: new("join")},
				InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: toyGroup, Kind: "ToyMachineTemplate", Name: g.Name},
			},
		}},
	}
	if g.Edit != nil {
		g.Edit(deployment)
	}
	return deployment
}

// Group reads a MachineDeployment.
func (c *Cluster) Group(name string) *clusterv1.MachineDeployment {
	c.T.Helper()
	deployment := new(clusterv1.MachineDeployment)
	c.Eventually("group "+name+" exists", func() error { return c.Client.Get(c.T.Context(), client.ObjectKey{Name: name}, deployment) })
	return deployment
}

// Edit changes a MachineDeployment.
func (c *Cluster) Edit(group string, edit func(*clusterv1.MachineDeployment)) {
	c.T.Helper()
	before := c.Group(group)
	after := before.DeepCopy()
	edit(after)
	c.Must(c.Client.Patch(c.T.Context(), after, client.MergeFrom(before)))
}

// SetTemplate points a group at another ToyMachineTemplate, which need not exist.
func (c *Cluster) SetTemplate(group, template string) {
	c.T.Helper()
	c.Edit(group, func(d *clusterv1.MachineDeployment) { d.Spec.Template.Spec.InfrastructureRef.Name = template })
}

// Sets lists a group's MachineSets.
func (c *Cluster) Sets(group string) []clusterv1.MachineSet {
	c.T.Helper()
	var list clusterv1.MachineSetList
	c.Must(c.Client.List(c.T.Context(), &list, client.MatchingLabels{clusterv1.MachineDeploymentNameLabel: group}))
	return list.Items
}

// Machines lists a group's Machines, also those that are being deleted.
func (c *Cluster) Machines(group string) []clusterv1.Machine {
	c.T.Helper()
	var list clusterv1.MachineList
	c.Must(c.Client.List(c.T.Context(), &list, client.MatchingLabels{clusterv1.MachineDeploymentNameLabel: group}))
	return list.Items
}

// WaitSize waits until a group has this many replicas and Machines, each with an available node. It returns the nodes' names, sorted.
func (c *Cluster) WaitSize(group string, size int) (nodes []string) {
	c.T.Helper()
	c.Eventually(fmt.Sprintf("group %s has %d nodes", group, size), func() error {
		machines, deployment := c.Machines(group), c.Group(group)
		nodes = nil
		for _, m := range machines {
			if m.Status.NodeRef.Name != "" && m.DeletionTimestamp == nil {
				nodes = append(nodes, m.Status.NodeRef.Name)
			}
		}
		available := *cmp.Or(deployment.Status.AvailableReplicas, new(int32(-1)))
		return harness.Equal([]int{int(*deployment.Spec.Replicas), len(machines), len(nodes), int(available)}, []int{size, size, size, size})
	})
	return slices.Sorted(slices.Values(nodes))
}

// Sizes lists every count of replicas that a group has had, in order.
func (c *Cluster) Sizes(group string) []int {
	c.sizes.mu.Lock()
	defer c.sizes.mu.Unlock()
	return slices.Clone(c.sizes.byGroup[group])
}

type sizeHistory struct {
	mu      sync.Mutex
	byGroup map[string][]int
}

func recordSizes(c *Cluster) *sizeHistory {
	h := &sizeHistory{byGroup: map[string][]int{}}
	deployments := clusterv1.GroupVersion.WithResource("machinedeployments")
	informer := dynamicinformer.NewFilteredDynamicInformer(c.Management.Dynamic, deployments, c.Name, 0, nil, nil).Informer()
	reconcile(c.Cluster, informer, func(_ context.Context, u *unstructured.Unstructured) error {
		replicas, _, err := unstructured.NestedInt64(u.Object, "spec", "replicas")
		h.mu.Lock()
		defer h.mu.Unlock()
		h.byGroup[u.GetName()] = slices.Compact(append(h.byGroup[u.GetName()], int(replicas)))
		return err
	})
	c.Eventually("the groups are watched", func() error { return harness.Equal(informer.HasSynced(), true) })
	return h
}
