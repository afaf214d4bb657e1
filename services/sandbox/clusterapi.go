package sandbox

import (
	"context"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

const (
	v1beta1 = "v1beta1"
	v1beta2 = "v1beta2"

	apiGroup            = "cluster.x-k8s.io"
	infrastructureGroup = "infrastructure." + apiGroup

	kindDeployment = "MachineDeployment"
	kindSet        = "MachineSet"
	kindPool       = "MachinePool"
	kindMachine    = "Machine"
	kindCluster    = "Cluster"
	kindTemplate   = "SandboxMachineTemplate"
	kindKubeadm    = "KubeadmConfigTemplate"
	kindNode       = "Node"
	kindPod        = "Pod"
	kindLease      = "Lease"

	clusterLabel        = apiGroup + "/cluster-name"
	deploymentLabel     = apiGroup + "/deployment-name"
	setLabel            = apiGroup + "/set-name"
	poolLabel           = apiGroup + "/pool-name"
	pausedAnnotation    = apiGroup + "/paused"
	deleteAnnotation    = apiGroup + "/delete-machine"
	machineAnnotation   = apiGroup + "/machine"
	namespaceAnnotation = apiGroup + "/cluster-namespace"
	revisionAnnotation  = "machinedeployment.clusters.x-k8s.io/revision"
)

// object is any Cluster API object, in either version, cut to the fields that matter here.
type object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              spec   `json:"spec"`
	Status            status `json:"status,omitzero"`
	// unreadable is set, with nothing but the metadata, if a field has the wrong type.
	unreadable error
}

type spec struct {
	ClusterName string `json:"clusterName,omitempty"`

	// Of groups.
	Replicas       *int                 `json:"replicas,omitempty"`
	Selector       metav1.LabelSelector `json:"selector,omitzero"`
	Template       *template            `json:"template,omitempty"`
	ProviderIDList []string             `json:"providerIDList,omitempty"`
	DeletePolicy   string               `json:"deletePolicy,omitempty"`
	Deletion       deletion             `json:"deletion,omitzero"`
	Strategy       strategy             `json:"strategy,omitzero"`

	// Of machines.
	ProviderID        string         `json:"providerID,omitempty"`
	FailureDomain     string         `json:"failureDomain,omitempty"`
	InfrastructureRef reference      `json:"infrastructureRef,omitzero"`
	Bootstrap         bootstrap      `json:"bootstrap,omitzero"`
	Taints            []corev1.Taint `json:"taints,omitempty"`

	// Of infrastructure templates.
	InstanceType string `json:"instanceType,omitempty"`

	// Of kubeadm's templates.
	JoinConfiguration struct {
		NodeRegistration struct {
			Taints []corev1.Taint `json:"taints,omitempty"`
		} `json:"nodeRegistration"`
	} `json:"joinConfiguration,omitzero"`
}

type bootstrap struct {
	ConfigRef reference `json:"configRef,omitzero"`
}

type template struct {
	Metadata struct {
		Labels map[string]string `json:"labels,omitempty"`
	} `json:"metadata"`
	Spec spec `json:"spec"`
}

type deletion struct {
	Order string `json:"order,omitempty"`
}

type strategy struct {
	RollingUpdate struct {
		DeletePolicy string `json:"deletePolicy,omitempty"`
	} `json:"rollingUpdate"`
}

type reference struct {
	APIVersion string `json:"apiVersion,omitempty"`
	APIGroup   string `json:"apiGroup,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Name       string `json:"name,omitempty"`
}

type status struct {
	// Of groups.
	Replicas      int `json:"replicas,omitempty"`
	ReadyReplicas int `json:"readyReplicas,omitempty"`

	// Of machines.
	Phase          string             `json:"phase,omitempty"`
	NodeRef        reference          `json:"nodeRef,omitzero"`
	FailureReason  string             `json:"failureReason,omitempty"`
	FailureMessage string             `json:"failureMessage,omitempty"`
	Conditions     []metav1.Condition `json:"conditions,omitempty"`

	// Of infrastructure templates.
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	NodeInfo struct {
		Architecture    string `json:"architecture,omitempty"`
		OperatingSystem string `json:"operatingSystem,omitempty"`
	} `json:"nodeInfo,omitzero"`
}

func decode(u *unstructured.Unstructured) *object {
	o := new(object)
	data, err := u.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(data, o)
	}
	if err != nil {
		o = &object{unreadable: err, ObjectMeta: metav1.ObjectMeta{
			Name: u.GetName(), Namespace: u.GetNamespace(), ResourceVersion: u.GetResourceVersion(),
		}}
		o.Kind = u.GetKind()
	}
	o.ManagedFields = nil
	return o
}

func (o *object) key() key { return key{o.Kind, o.Namespace, o.Name} }

func (o *object) deleting() bool { return o.DeletionTimestamp != nil }

// owner is the group that an object belongs to, if it belongs to one.
func (o *object) owner() (key, bool) {
	for _, ref := range o.OwnerReferences {
		if ref.Kind == kindDeployment || ref.Kind == kindSet || ref.Kind == kindPool {
			return key{ref.Kind, o.Namespace, ref.Name}, true
		}
	}
	return key{}, false
}

func (o *object) replicas() int {
	if o.Spec.Replicas == nil {
		return 0
	}
	return max(*o.Spec.Replicas, 0)
}

func (o *object) template() template {
	if o.Spec.Template == nil {
		return template{}
	}
	return *o.Spec.Template
}

// clusterAPI reads and writes the live objects.
type clusterAPI struct {
	client  dynamic.Interface
	version string
}

func (c clusterAPI) resource(kind string) schema.GroupVersionResource {
	r := schema.GroupVersionResource{Group: apiGroup, Version: c.version, Resource: strings.ToLower(kind) + "s"}
	if kind == kindKubeadm {
		r.Group = "bootstrap." + apiGroup
	} else if strings.HasSuffix(kind, "Template") {
		r.Group = infrastructureGroup
	}
	return r
}

func (c clusterAPI) in(kind, namespace string) dynamic.ResourceInterface {
	return c.client.Resource(c.resource(kind)).Namespace(namespace)
}

func (c clusterAPI) get(ctx context.Context, k key) (*object, error) {
	u, err := c.in(k.kind, k.namespace).Get(ctx, k.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	o := decode(u)
	return o, o.unreadable
}

// children lists the live objects of one kind that a group owns.
func (c clusterAPI) children(ctx context.Context, kind string, parent *object) ([]*object, error) {
	selector := metav1.FormatLabelSelector(&metav1.LabelSelector{MatchLabels: parent.Spec.Selector.MatchLabels})
	if len(parent.Spec.Selector.MatchLabels) == 0 {
		selector = ""
	}
	list, err := c.in(kind, parent.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	var children []*object
	for i := range list.Items {
		child := decode(&list.Items[i])
		if owner, _ := child.owner(); owner == parent.key() {
			children = append(children, child)
		}
	}
	return children, nil
}

// create makes child, of the given kind, under parent.
func (c clusterAPI) create(ctx context.Context, kind string, child, parent *object) (*object, error) {
	child.SetGroupVersionKind(c.resource(kind).GroupVersion().WithKind(kind))
	child.Namespace = parent.Namespace
	child.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(parent, parent.GroupVersionKind())}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`
		Spec              spec `json:"spec"`
	}{child.TypeMeta, child.ObjectMeta, child.Spec})
	if err != nil {
		return nil, err
	}
	created, err := c.in(kind, child.Namespace).Create(ctx, &unstructured.Unstructured{Object: content}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return decode(created), nil
}

// fields is part of a merge patch.
type fields = map[string]any

func (c clusterAPI) patch(ctx context.Context, o *object, patch fields, subresource ...string) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = c.in(o.Kind, o.Namespace).Patch(ctx, o.Name, types.MergePatchType, data, metav1.PatchOptions{}, subresource...)
	return unlessGone(err)
}

func (c clusterAPI) delete(ctx context.Context, o *object) error {
	if o.deleting() {
		return nil
	}
	return unlessGone(c.in(o.Kind, o.Namespace).Delete(ctx, o.Name, metav1.DeleteOptions{}))
}
