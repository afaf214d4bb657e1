package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// CreatedLabel is on all that evenkeel has made for a group.
const CreatedLabel = "evenkeel.dev/created-group"

// CreationRules are the rights beyond AutoscalerRules that it takes to create and delete groups.
func CreationRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		Allow("create delete", clusterAPI, "machinedeployments"),
		Allow("get list create delete", "infrastructure."+clusterAPI, "*"),
		Allow("get list create delete", "bootstrap."+clusterAPI, "*"),
	}
}

// AddTemplate creates a SandboxMachineTemplate, by which a Group that names it can be copied.
func (c *Cluster) AddTemplate(name, machineType string) {
	c.T.Helper()
	c.Apply(fmt.Sprintf(`---
{apiVersion: infrastructure.%s/%s, kind: SandboxMachineTemplate, metadata: {name: %s, namespace: %s},
 spec: {template: {spec: {instanceType: %s}}}}`, clusterAPI, c.Version, name, Namespace, machineType))
}

// Created names the MachineDeployments and SandboxMachineTemplates that evenkeel has made, in order.
func (c *Cluster) Created() (names []string) {
	c.T.Helper()
	resource := schema.GroupVersionResource{Group: "infrastructure." + clusterAPI, Version: c.Version, Resource: "sandboxmachinetemplates"}
	templates, err := c.Dynamic.Resource(resource).Namespace(Namespace).List(c.T.Context(), metav1.ListOptions{LabelSelector: CreatedLabel})
	c.Must(err)
	for _, object := range append(c.list("MachineDeployment", CreatedLabel), templates.Items...) {
		names = append(names, object.GetName())
	}
	return slices.Sorted(slices.Values(names))
}

// Catalogue writes a file of the types cores-N, which have 16 GiB and cost 0.25 an hour a core, and returns its path.
func (c *Cluster) Catalogue(zones string, cores ...int) string {
	c.T.Helper()
	text := "machineTypes:\n"
	for _, n := range cores {
		text += fmt.Sprintf("- {name: cores-%[1]d, zones: [%[2]s], hourlyPrice: %[3]g, capacity: {cpu: %[1]d, memory: 16Gi}, "+
			"allocatable: {cpu: %[4]dm, memory: 15Gi}}\n", n, zones, float64(n)/4, n*990)
	}
	path := filepath.Join(c.T.TempDir(), "types.yaml")
	c.Must(os.WriteFile(path, []byte(text), 0o600))
	return path
}
