package clusterapi

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
)

const (
	kindDeployment = "MachineDeployment"
	kindSet        = "MachineSet"
	kindPool       = "MachinePool"
	kindMachine    = "Machine"
	kindCluster    = "Cluster"
)

var (
	groupKinds = []string{kindDeployment, kindSet, kindPool}
	ownKinds   = []string{kindMachine, kindDeployment, kindSet, kindPool, kindCluster}
)

// object holds the fields that we read of any kind, in v1beta1 or v1beta2.
type object struct {
	Kind              string `json:"kind"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ClusterName    string               `json:"clusterName"`
		Replicas       *int                 `json:"replicas"`
		Paused         bool                 `json:"paused"`
		ProviderID     string               `json:"providerID"`
		ProviderIDList []string             `json:"providerIDList"`
		FailureDomains []string             `json:"failureDomains"`
		Selector       metav1.LabelSelector `json:"selector"`
		Template       machineTemplate      `json:"template"`
		Topology       topology             `json:"topology"`
		Strategy       strategy             `json:"strategy"` // v1beta1
		Rollout        struct {
			Strategy strategy `json:"strategy"`
		} `json:"rollout"`
	} `json:"spec"`
	Status struct {
		Replicas int `json:"replicas"`
		NodeRef  struct {
			Name string `json:"name"`
		} `json:"nodeRef"`
	} `json:"status"`

	apiGroup string
	// health is a Machine's, and hardware an infrastructure template's.
	health   health
	hardware hardware
	// blockage is a group's or a set's word on why it cannot scale up.
	blockage string
	// replicasByTopology says that a Cluster's topology manages the field spec.replicas.
	replicasByTopology bool
	// fault says why the object could be read only in part.
	fault string
}

type machineTemplate struct {
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		Version           string    `json:"version"`
		FailureDomain     string    `json:"failureDomain"`
		InfrastructureRef reference `json:"infrastructureRef"`
		Bootstrap         struct {
			ConfigRef reference `json:"configRef"`
		} `json:"bootstrap"`
		Taints []events.Taint `json:"taints"`
	} `json:"spec"`
}

type strategy struct {
	Type string `json:"type"`
}

type topology struct {
	Workers struct {
		Deployments []topologyEntry `json:"machineDeployments"`
		Pools       []topologyEntry `json:"machinePools"`
	} `json:"workers"`
}

type topologyEntry struct {
	Name     string `json:"name"`
	Replicas *int   `json:"replicas"`
}

type reference struct {
	APIGroup   string `json:"apiGroup"`   // v1beta2
	APIVersion string `json:"apiVersion"` // v1beta1
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// hardware is what an infrastructure template says of its machines.
type hardware struct {
	machineType string
	// copyable says that machineType is in the field that a copy would change.
	copyable bool
	Capacity corev1.ResourceList `json:"capacity"`
	NodeInfo struct {
		Architecture    string `json:"architecture"`
		OperatingSystem string `json:"operatingSystem"`
	} `json:"nodeInfo"`
}

// key identifies an object.
type key struct{ apiGroup, kind, namespace, name string }

func (k key) id() string { return k.kind + "/" + k.namespace + "/" + k.name }

func (o *object) key() key { return key{o.apiGroup, o.Kind, o.Namespace, o.Name} }

func (o *object) id() string { return o.key().id() }

// sibling is the key of another of Cluster API's objects in the same namespace.
func (o *object) sibling(kind, name string) key { return key{o.apiGroup, kind, o.Namespace, name} }

func (o *object) owner(kind string) string {
	for _, ref := range o.OwnerReferences {
		if ref.Kind == kind {
			return ref.Name
		}
	}
	return ""
}

func (o *object) deleting() bool { return o.DeletionTimestamp != nil }

func (o *object) replicas() int { return ptr.Deref(o.Spec.Replicas, 0) }

func (o *object) onDelete() bool {
	return cmp.Or(o.Spec.Rollout.Strategy.Type, o.Spec.Strategy.Type) == "OnDelete"
}

func (o *object) infrastructure() key {
	return o.Spec.Template.Spec.InfrastructureRef.in(o.Namespace)
}

// hardwareSource is what a group's declared size and labels follow from.
type hardwareSource struct {
	infrastructure, bootstrap key
	failureDomain             string
}

func (o *object) hardwareSource() hardwareSource {
	spec := o.Spec.Template.Spec
	return hardwareSource{o.infrastructure(), spec.Bootstrap.ConfigRef.in(o.Namespace), spec.FailureDomain}
}

func (r reference) in(namespace string) key {
	group, _, _ := strings.Cut(r.APIVersion, "/")
	return key{cmp.Or(r.APIGroup, group), r.Kind, namespace, r.Name}
}

// decode keeps only what decisions depend on, so that two results differ only if that does.
func (s scope) decode(u *unstructured.Unstructured) *object {
	o := &object{apiGroup: u.GroupVersionKind().Group}
	if slices.Contains(groupKinds, u.GetKind()) {
		o.replicasByTopology = slices.ContainsFunc(u.GetManagedFields(), topologyOwnsReplicas)
	}
	u.SetManagedFields(nil) // half of the object, which convert would encode for nothing
	var err error
	switch {
	case o.apiGroup != s.apiGroup || !slices.Contains(ownKinds, u.GetKind()):
		err = convert(u.Object["status"], &o.hardware)
		named, _, _ := unstructured.NestedString(u.Object, s.typeField(u.GetKind())...)
		o.hardware.machineType, o.hardware.copyable = cmp.Or(named, machineTypeOf(u)), named != ""
	case u.GetKind() == kindMachine:
		var status machineStatus
		err = cmp.Or(convert(u.Object, o), convert(u.Object["status"], &status))
		o.health = status.health(o.Status.NodeRef.Name != "")
	default:
		var status scalingStatus
		err = cmp.Or(convert(u.Object, o), convert(u.Object["status"], &status))
		o.blockage = status.blockage()
	}
	if err != nil {
		o.fault = "cannot be read: " + err.Error()
	}
	o.Kind, o.Name, o.Namespace = u.GetKind(), u.GetName(), cmp.Or(u.GetNamespace(), metav1.NamespaceDefault)
	o.ResourceVersion = u.GetResourceVersion()
	o.Finalizers = nil
	delete(o.Annotations, corev1.LastAppliedConfigAnnotation)
	return o
}

func topologyOwnsReplicas(entry metav1.ManagedFieldsEntry) bool {
	var fields struct {
		Spec struct {
			Replicas *struct{} `json:"f:replicas"`
		} `json:"f:spec"`
	}
	return entry.Manager == "capi-topology" && entry.FieldsV1 != nil &&
		json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec.Replicas != nil
}

// convert goes through JSON because its errors name the field.
func convert[T any](value any, into *T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

// machineTypeOf looks where the providers' machine templates and machine pools keep it.
func machineTypeOf(u *unstructured.Unstructured) string {
	for _, path := range [][]string{{"spec", "template", "spec"}, {"spec", "template"}, {"spec", "awsLaunchTemplate"}, {"spec"}} {
		for _, field := range []string{"instanceType", "vmSize", "machineType"} {
			if name, _, _ := unstructured.NestedString(u.Object, append(path, field)...); name != "" {
				return name
			}
		}
	}
	return ""
}
