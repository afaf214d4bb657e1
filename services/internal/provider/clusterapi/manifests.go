package clusterapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// FromManifests returns the inventory that a management cluster with these objects would give.
func FromManifests(manifests []manifest.Object, config Config) (provider.Inventory, error) {
	s, err := newScope(config)
	if err != nil {
		return provider.Inventory{}, err
	}
	own, err := s.decodeManifests(manifests, func(m manifest.Object) bool { return strings.HasPrefix(m.APIVersion, s.apiGroup+"/") })
	if err != nil {
		return provider.Inventory{}, err
	}
	templateKinds := map[string]bool{}
	for _, o := range own {
		templateKinds[o.infrastructure().kind] = true
	}
	templates, err := s.decodeManifests(manifests, func(m manifest.Object) bool { return templateKinds[m.Kind] })
	if err != nil {
		return provider.Inventory{}, err
	}
	c := newCatalog(append(own, templates...))
	inventory := s.inventory(c)
	return inventory, s.inferMachines(&inventory, c, manifests)
}

func (s scope) decodeManifests(manifests []manifest.Object, wanted func(manifest.Object) bool) ([]*object, error) {
	var objects []*object
	for _, m := range manifests {
		if !wanted(m) {
			continue
		}
		if m.Name == "" {
			return nil, fmt.Errorf("%s: metadata.name is missing", m)
		}
		u, err := parseManifest(m)
		if err != nil {
			return nil, err
		}
		objects = append(objects, s.decode(u))
	}
	return objects, nil
}

func parseManifest(m manifest.Object) (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	if err := json.Unmarshal(m.JSON, &u.Object); err != nil {
		return nil, fmt.Errorf("%s: %s %s: %w", m.File, m.Kind, m.Name, err)
	}
	// The items of a typed list do not repeat their kind.
	u.SetAPIVersion(m.APIVersion)
	u.SetKind(m.Kind)
	return u, nil
}

// inferMachines makes up for a dump without Machines from what Cluster API writes on nodes.
func (s scope) inferMachines(inventory *provider.Inventory, c catalog, manifests []manifest.Object) error {
	bare := map[string][]events.Machine{}
	for _, g := range inventory.NodeGroups {
		if g.Target > 0 {
			bare[g.ID] = nil
		}
	}
	for _, m := range inventory.Machines {
		delete(bare, m.NodeGroup)
	}
	for _, m := range manifests {
		if len(bare) == 0 || m.Kind != "Node" || m.APIVersion != "v1" {
			continue
		}
		node, err := parseManifest(m)
		if err != nil {
			return err
		}
		machine := s.machineOfNode(c, node)
		if found, ok := bare[machine.NodeGroup]; ok {
			bare[machine.NodeGroup] = append(found, machine)
		}
	}
	for _, g := range inventory.NodeGroups {
		if found, ok := bare[g.ID]; ok {
			inventory.Machines = append(inventory.Machines, found...)
			addProblem(inventory, g.ID, fmt.Sprintf("its size is %d but the input has none of its Machines, "+
				"and the annotations of nodes account for %d; add `kubectl get machinesets,machines -A -o yaml` from the management cluster",
				g.Target, len(found)))
		}
	}
	return nil
}

func (s scope) machineOfNode(c catalog, node *unstructured.Unstructured) events.Machine {
	note := func(name string) string { return node.GetAnnotations()[s.key(name)] }
	owner := key{s.apiGroup, note("owner-kind"), cmp.Or(note("cluster-namespace"), metav1.NamespaceDefault), note("owner-name")}
	created := events.At(node.GetCreationTimestamp().Time)
	machine := events.Machine{ID: owner.namespace + "/" + note("machine"), Node: node.GetName(), Created: created}
	machine.ProviderID, _, _ = unstructured.NestedString(node.Object, "spec", "providerID")
	if note("machine") == "" {
		machine.ID, machine.Fixed = cmp.Or(machine.ProviderID, machine.Node), true
	}
	if owner.kind == kindSet {
		switch set := c.objects[owner]; {
		case set == nil: // a MachineDeployment's sets have its name and a suffix
			owner.kind, owner.name = kindDeployment, owner.name[:max(0, strings.LastIndexByte(owner.name, '-'))]
		case set.owner(kindDeployment) != "":
			owner = set.sibling(kindDeployment, set.owner(kindDeployment))
		}
	}
	if group := c.objects[owner]; group != nil && !deletesMarked(group) {
		machine.Fixed = true
	}
	machine.NodeGroup = owner.id()
	return machine
}

// addProblem keeps to one problem for an object.
func addProblem(inventory *provider.Inventory, object, message string) {
	if i := slices.IndexFunc(inventory.Problems, func(p events.Problem) bool { return p.Object == object }); i >= 0 {
		inventory.Problems[i].Message += "; " + message
		return
	}
	inventory.Problems = append(inventory.Problems, events.Problem{Object: object, Message: message})
}
