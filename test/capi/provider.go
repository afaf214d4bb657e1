package capi

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"evenkeel.dev/evenkeel/test/harness"
)

const toyGroup = "infrastructure.cluster.x-k8s.io"

// UndeclaredLabel is "true" on every node, and nothing but the nodes tells of it.
const UndeclaredLabel = "toy.example/node"

// Hardware is the spec of a ToyMachine.
type Hardware struct {
	// InstanceType is cores-N, if given.
	InstanceType string `json:"instanceType,omitempty"`
	CPU          string `json:"cpu,omitempty"` // 4 unless given
	Fault        Fault  `json:"fault,omitempty"`
	// KubeletSuffix follows the kubelet's version, as on EKS.
	KubeletSuffix string `json:"kubeletSuffix,omitempty"`
}

// Fault is why a machine gets no node.
type Fault string

// The faults.
const (
	OutOfStock Fault = "out-of-stock" // which the provider reports
	NeverBoots Fault = "never-boots"  // in silence
)

// toy holds the fields that the provider reads of any of its kinds.
type toy struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Hardware
		Version  string `json:"version"`
		Template struct {
			Spec Hardware `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status *json.RawMessage `json:"status"`
}

type fields = map[string]any

func toyResource(kind string) schema.GroupVersionResource {
	resource := schema.GroupVersionResource{Group: toyGroup, Version: "v1beta2", Resource: strings.ToLower(kind) + "s"}
	switch strings.TrimSuffix(kind, "Template") {
	case "ToyControlPlane":
		resource.Group = "controlplane.cluster.x-k8s.io"
	case "ToyConfig", "KubeadmConfig":
		resource.Group = "bootstrap.cluster.x-k8s.io"
	}
	return resource
}

func toyCRDs() (crds []*apiextensionsv1.CustomResourceDefinition) {
	for _, kind := range []string{
		"ToyMachine", "ToyMachineTemplate", "ToyCluster", "ToyClusterTemplate",
		"ToyControlPlane", "ToyControlPlaneTemplate", "ToyConfig", "ToyConfigTemplate",
	} {
		resource := toyResource(kind)
		crds = append(crds, &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{
				Name: resource.GroupResource().String(), Labels: map[string]string{clusterv1.GroupVersion.String(): resource.Version},
			},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: resource.Group, Scope: apiextensionsv1.NamespaceScoped,
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: resource.Resource},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: resource.Version, Served: true, Storage: true,
					Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
					Schema: &apiextensionsv1.CustomResourceValidation{
						OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
					},
				}},
			},
		})
	}
	return crds
}

// provider makes the nodes of one workload cluster, and reports as Cluster API's contract asks.
type provider struct{ *Cluster }

// runProvider gives each new object its status, once. A control plane therefore never finishes an upgrade.
func runProvider(c *Cluster) {
	p := provider{c}
	for kind, statusOf := range map[string]func(context.Context, toy) (fields, error){
		"ToyMachine": p.launch, "ToyMachineTemplate": p.describe, "ToyCluster": p.provision, "ToyControlPlane": p.initialize,
		"ToyConfig": p.bootstrap, "KubeadmConfig": p.bootstrap,
	} {
		informer := dynamicinformer.NewFilteredDynamicInformer(c.Management.Dynamic, toyResource(kind), c.Name, time.Second, nil, nil).Informer()
		reconcile(c.Cluster, informer, func(ctx context.Context, u *unstructured.Unstructured) error {
			var o toy
			if err := convert(u, &o); err != nil || o.Status != nil {
				return err
			}
			status, err := statusOf(ctx, o)
			if err != nil || status == nil {
				return err
			}
			return p.patch(ctx, kind, o.Name, fields{"status": status}, "status")
		})
	}
}

// reconcile calls act on every change and resync until the test ends. The next resync is the retry.
func reconcile[T any](c *harness.Cluster, informer cache.SharedIndexInformer, act func(context.Context, T) error) {
	ctx, ended := c.T.Context(), make(chan struct{})
	handle := func(object any) {
		if err := act(ctx, object.(T)); client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
			c.T.Log("retrying:", err)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: handle, UpdateFunc: func(_, object any) { handle(object) }})
	c.Must(err)
	go func() {
		defer close(ended)
		informer.RunWithContext(ctx)
	}()
	c.T.Cleanup(func() { <-ended })
}

func convert(from, into any) error {
	encoded, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

func (p provider) patch(ctx context.Context, kind, name string, patch fields, subresource ...string) error {
	encoded, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	resource := p.Management.Dynamic.Resource(toyResource(kind)).Namespace(p.Name)
	_, err = resource.Patch(ctx, name, types.MergePatchType, encoded, metav1.PatchOptions{}, subresource...)
	return err
}

func (provider) provision(context.Context, toy) (fields, error) {
	return fields{"initialization": fields{"provisioned": true}}, nil
}

func (provider) initialize(_ context.Context, o toy) (fields, error) {
	return fields{
		"version": o.Spec.Version, "externalManagedControlPlane": true, "initialization": fields{"controlPlaneInitialized": true},
	}, nil
}

func (provider) bootstrap(context.Context, toy) (fields, error) {
	return fields{"dataSecretName": "join", "initialization": fields{"dataSecretCreated": true}}, nil
}

func (provider) describe(_ context.Context, o toy) (fields, error) {
	return fields{"capacity": o.Spec.Template.Spec.node("").Status.Capacity}, nil
}

func (h Hardware) node(name string) *corev1.Node {
	cores := cmp.Or(strings.TrimPrefix(h.InstanceType, "cores-"), h.CPU, "4")
	node := harness.Node(name, cores, "16Gi", map[string]string{UndeclaredLabel: "true"})
	node.Spec.ProviderID, node.Spec.Taints = "toy:///"+name, []corev1.Taint{clusterv1.NodeUninitializedTaint}
	node.Status.NodeInfo.KubeletVersion = Version + h.KubeletSuffix
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: pressure, Status: corev1.ConditionFalse})
	}
	return node
}

// launch registers a machine's node, which has the machine's name.
func (p provider) launch(ctx context.Context, o toy) (fields, error) {
	switch {
	case o.Spec.Fault == NeverBoots || o.DeletionTimestamp != nil:
		return nil, nil
	case o.Spec.Fault == OutOfStock:
		return fields{"conditions": []metav1.Condition{{
			Type: "Ready", Status: metav1.ConditionFalse, Reason: "InstanceProvisionFailed", Message: "InsufficientInstanceCapacity",
			LastTransitionTime: metav1.Now(),
		}}}, nil
	}
	node := o.Spec.node(o.Name)
	if err := p.register(ctx, node); err != nil {
		return nil, err
	}
	if err := p.patch(ctx, "ToyMachine", o.Name, fields{"spec": fields{"providerID": node.Spec.ProviderID}}); err != nil {
		return nil, err
	}
	_, err := p.Kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return fields{"initialization": fields{"provisioned": true}}, client.IgnoreAlreadyExists(err)
}
