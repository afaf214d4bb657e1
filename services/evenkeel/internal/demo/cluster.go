package demo

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

const (
	namespace = "demo"
	podCPU    = "1200m"
	// podsPerNode is how many of those a group's 4 CPUs hold.
	podsPerNode = 3
)

var (
	zones = []string{"a", "b", "c"}

	crds        = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	classes     = schema.GroupVersionResource{Group: "evenkeel.dev", Version: "v1alpha1", Resource: "computeclasses"}
	groups      = schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: "machinedeployments"}
	deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
)

const classCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: computeclasses.evenkeel.dev}
spec:
  group: evenkeel.dev
  scope: Cluster
  names: {kind: ComputeClass, plural: computeclasses}
  versions: [{name: v1alpha1, served: true}]
`

const class = `
apiVersion: evenkeel.dev/v1alpha1
kind: ComputeClass
metadata: {name: default}
spec:
  priorities: [{spot: true}, {spot: false}]
`

const group = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: $CAPACITY-$ZONE
  namespace: ` + namespace + `
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: topology.kubernetes.io/zone=zone-$ZONE,node.kubernetes.io/lifecycle=$CAPACITY
    evenkeel.dev/hourly-price: "$PRICE"
spec:
  clusterName: demo
  replicas: 0
  selector: {matchLabels: {group: $CAPACITY-$ZONE}}
  template:
    metadata: {labels: {group: $CAPACITY-$ZONE}}
    spec: {clusterName: demo, failureDomain: zone-$ZONE}
`

const web = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: ` + namespace + `}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: web, resources: {requests: {cpu: ` + podCPU + `, memory: 1Gi}}}]
`

// cluster makes the changes that a user, or the cloud, would.
type cluster struct{ client dynamic.Interface }

type creation struct {
	resource schema.GroupVersionResource
	manifest string
}

func (c cluster) populate(ctx context.Context) error {
	all := []creation{{crds, classCRD}, {classes, class}, {deployments, web}}
	for capacity, price := range map[string]string{"spot": "0.06", "on-demand": "0.19"} {
		for _, zone := range zones {
			all = append(all, creation{groups, strings.NewReplacer("$CAPACITY", capacity, "$ZONE", zone, "$PRICE", price).Replace(group)})
		}
	}
	for _, one := range all {
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(one.manifest), &object); err != nil {
			return err
		}
		if _, err := c.client.Resource(one.resource).Namespace(object.GetNamespace()).Create(ctx, &object, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("create %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (c cluster) scale(ctx context.Context, pods int) error {
	return c.patch(ctx, deployments, "web", fmt.Sprintf(`{"spec":{"replicas":%d}}`, pods))
}

// stockSpot sets the most spot machines that the cloud runs in each zone.
func (c cluster) stockSpot(ctx context.Context, machines int) error {
	for _, zone := range zones {
		if err := c.patch(ctx, groups, "spot-"+zone, fmt.Sprintf(`{"metadata":{"annotations":{"sandbox.evenkeel.dev/stock":"%d"}}}`, machines)); err != nil {
			return err
		}
	}
	return nil
}

func (c cluster) patch(ctx context.Context, resource schema.GroupVersionResource, name, patch string) error {
	_, err := c.client.Resource(resource).Namespace(namespace).Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}
