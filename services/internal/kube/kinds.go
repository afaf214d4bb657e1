package kube

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Need says what follows when a kind cannot be read.
type Need int

const (
	// Required kinds are waited for.
	Required Need = iota
	// Protective kinds may keep a pod on its node, so scale-down stops without them.
	Protective
	// Helpful kinds make plans better.
	Helpful
	// Recent kinds make plans better, and older versions of Kubernetes lack them.
	Recent
	// Optional kinds are custom resources, which a cluster need not have.
	Optional
)

// Object is a decoded Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Kind is a kind of Kubernetes object that decisions depend on.
type Kind struct {
	Resource schema.GroupVersionResource
	Name     string
	Need     Need
	// Only names the one object that counts, in the namespace of --namespace.
	Only string
	// New returns an empty object of the type that Convert takes.
	New     func() Object
	Convert func(Object) Converted
}

var (
	core    = corev1.SchemeGroupVersion
	apps    = appsv1.SchemeGroupVersion
	storage = storagev1.SchemeGroupVersion
	own     = schema.GroupVersion{Group: "evenkeel.dev", Version: "v1alpha1"}
	gke     = schema.GroupVersion{Group: "cloud.google.com", Version: "v1"}
)

// Kinds lists what is read, from files and from a live cluster alike.
var Kinds = []Kind{
	kind(core, "Pod", "pods", Required, convertPod),
	kind(core, "Node", "nodes", Required, into(nodeField, Node)),
	kind(apps, "DaemonSet", "daemonsets", Protective, into(daemonSetField, DaemonSet)),
	kind(apps, "ReplicaSet", "replicasets", Protective, into(controllerField, ReplicaSet)),
	kind(apps, "StatefulSet", "statefulsets", Protective, into(controllerField, StatefulSet)),
	kind(core, "ReplicationController", "replicationcontrollers", Protective, into(controllerField, ReplicationController)),
	kind(batchv1.SchemeGroupVersion, "Job", "jobs", Protective, into(controllerField, Job)),
	kind(policyv1.SchemeGroupVersion, "PodDisruptionBudget", "poddisruptionbudgets", Protective, into(budgetField, Budget)),
	kind(core, "Namespace", "namespaces", Protective, into(namespaceField, Namespace)),
	kind(core, "PersistentVolumeClaim", "persistentvolumeclaims", Protective, into(claimField, VolumeClaim)),
	kind(core, "PersistentVolume", "persistentvolumes", Protective, into(volumeField, Volume)),
	kind(storage, "CSINode", "csinodes", Protective, into(attachLimitsField, AttachLimits)),
	kind(storage, "StorageClass", "storageclasses", Helpful, into(storageClassField, StorageClass)),
	kind(core, "LimitRange", "limitranges", Helpful, into(limitRangeField, LimitRange)),
	kind(resourcev1.SchemeGroupVersion, "ResourceSlice", "resourceslices", Recent, convertResourceSlice),
	kind(core, "ConfigMap", "configmaps", Protective, convertPause).only(PauseConfigMap),
	kind(core, "ConfigMap", "configmaps", Helpful, convertPriorities).only(PriorityConfigMap),
	kind(own, "ComputeClass", "computeclasses", Optional, custom(computeClassField, computeClass)),
	kind(gke, "ComputeClass", "computeclasses", Optional, custom(computeClassField, computeClass)),
	kind(own, "Commitment", "commitments", Optional, custom(commitmentField, commitment)),
	kind(own, "Reservation", "reservations", Optional, custom(reservationField, reservation)),
}

func kind[T any, Pointer interface {
	*T
	Object
}](version schema.GroupVersion, name, resource string, need Need, convert func(Pointer) Converted) Kind {
	return Kind{
		Resource: version.WithResource(resource), Name: name, Need: need,
		New:     func() Object { return Pointer(new(T)) },
		Convert: func(o Object) Converted { return convert(o.(Pointer)) },
	}
}

func (k Kind) only(name string) Kind {
	k.Only = name
	return k
}

func into[From, To any](to *field[To], convert func(From) To) func(From) Converted {
	return func(o From) Converted { return Converted{Facts: to.of(convert(o))} }
}
