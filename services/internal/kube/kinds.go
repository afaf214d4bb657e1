package kube

//go:generate go test -run TestTheChartLetsTheWatcherReadEveryKind -update

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Kinds lists what is read, from files and from a live cluster alike. `make generate` writes the watcher's RBAC rules from it.
var Kinds = []Kind{
	kind(core, "Pod", "pods", Required, convertPod),
	kind(core, "Node", "nodes", Required, convertNode),
	kind(apps, "DaemonSet", "daemonsets", Protective, into(state.DaemonSets, DaemonSet)),
	kind(apps, "ReplicaSet", "replicasets", Protective, scalable(into(state.Controllers, ReplicaSet))),
	kind(apps, "StatefulSet", "statefulsets", Protective, scalable(into(state.Controllers, StatefulSet))),
	kind(core, "ReplicationController", "replicationcontrollers", Protective, scalable(into(state.Controllers, ReplicationController))),
	kind(batch, "Job", "jobs", Protective, scalable(into(state.Controllers, Job))),
	kind(policy, "PodDisruptionBudget", "poddisruptionbudgets", Protective, into(state.Budgets, Budget)),
	kind(core, "Namespace", "namespaces", Protective, into(state.Namespaces, Namespace)),
	kind(core, "PersistentVolumeClaim", "persistentvolumeclaims", Protective, into(state.VolumeClaims, VolumeClaim)),
	kind(core, "PersistentVolume", "persistentvolumes", Protective, into(state.Volumes, Volume)),
	kind(storage, "CSINode", "csinodes", Protective, into(state.AttachLimits, AttachLimits)),
	kind(apps, "Deployment", "deployments", Helpful, scalable(into(state.Deployments, Deployment))),
	kind(storage, "StorageClass", "storageclasses", Helpful, into(state.StorageClasses, StorageClass)),
	kind(storage, "CSIDriver", "csidrivers", Helpful, into(state.StorageDrivers, storageDriver)),
	kind(storage, "CSIStorageCapacity", "csistoragecapacities", Helpful, into(state.StorageCapacities, storageCapacity)),
	kind(core, "LimitRange", "limitranges", Helpful, into(state.LimitRanges, LimitRange)),
	kind(devices, "ResourceSlice", "resourceslices", Recent, into(state.ResourceSlices, ResourceSlice)),
	kind(devices, "DeviceClass", "deviceclasses", Recent, into(state.DeviceClasses, deviceClass)),
	kind(devices, "ResourceClaim", "resourceclaims", Recent, ConvertClaim),
	kind(devices, "ResourceClaimTemplate", "resourceclaimtemplates", Recent, ConvertClaimTemplate),
	kind(core, "ConfigMap", "configmaps", Protective, convertPause).only(PauseConfigMap),
	kind(core, "ConfigMap", "configmaps", Helpful, convertPriorities).only(PriorityConfigMap),
	kind(own, "ComputeClass", "computeclasses", Optional, custom(state.ComputeClasses, computeClass)),
	kind(gke, "ComputeClass", "computeclasses", Optional, custom(state.ComputeClasses, computeClass)),
	kind(own, "Commitment", "commitments", Optional, custom(state.Commitments, commitment)),
	kind(own, "Reservation", "reservations", Optional, custom(state.Reservations, reservation)),
	bufferKind, requestKind,
	kind(api(AheadGroup, "v1beta1", "v1alpha1"), "CapacityQuota", "capacityquotas", Optional, convertQuota),
	kind(core, "PodTemplate", "podtemplates", Helpful, convertPodTemplate).with(bufferKind, requestKind),
	kind(core, "ResourceQuota", "resourcequotas", Helpful, convertResourceQuota).with(bufferKind),
	kind(api("scheduling.k8s.io", "v1beta1", "v1alpha3", "v1alpha2"), "PodGroup", "podgroups", Optional, convertPodGroup),
}

// AheadGroup is the API group of CapacityBuffers, CapacityQuotas and ProvisioningRequests.
const AheadGroup = "autoscaling.x-k8s.io"

var (
	bufferKind  = kind(api(AheadGroup, "v1beta1", "v1alpha1"), "CapacityBuffer", "capacitybuffers", Optional, convertBuffer)
	requestKind = kind(api(AheadGroup, "v1", "v1beta1"), "ProvisioningRequest", "provisioningrequests", Optional, convertRequest)
)

var (
	core    = api("", "v1")
	apps    = api("apps", "v1")
	batch   = api("batch", "v1")
	policy  = api("policy", "v1")
	storage = api("storage.k8s.io", "v1")
	devices = api("resource.k8s.io", "v1")
	own     = api("evenkeel.dev", "v1alpha1")
	gke     = api("cloud.google.com", "v1")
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
	// Resource has the preferred version, until Reader.Served has chosen among the versions.
	Resource schema.GroupVersionResource
	versions []string
	Name     string
	Need     Need
	// Only names the one object that counts, in the namespace of --namespace.
	Only string
	// users, if there are any, are the kinds that it is read for. A live cluster without them is not asked for it.
	users []Kind
	// New returns an empty object of the type that Convert takes.
	New     func() Object
	Convert func(Object) Converted
}

// VersionsOf returns the versions in which a kind is read, the preferred one first.
func VersionsOf(group, name string) (all []schema.GroupVersionResource) {
	for _, k := range Kinds {
		for _, version := range k.versions {
			if k.Resource.Group == group && k.Name == name {
				all = append(all, k.Resource.GroupResource().WithVersion(version))
			}
		}
	}
	return all
}

// api begins the kinds of an API group. That of a custom resource may have several versions, the preferred one first.
func api(group string, versions ...string) Kind {
	return Kind{Resource: schema.GroupVersionResource{Group: group, Version: versions[0]}, versions: versions}
}

func kind[T any, Pointer interface {
	*T
	Object
}](k Kind, name, resource string, need Need, convert func(Pointer) Converted) Kind {
	k.Name, k.Resource.Resource, k.Need = name, resource, need
	k.New = func() Object { return Pointer(new(T)) }
	k.Convert = func(o Object) Converted { return convert(o.(Pointer)) }
	return k
}

func (k Kind) only(name string) Kind {
	k.Only = name
	return k
}

func (k Kind) with(users ...Kind) Kind {
	k.users = users
	return k
}

func into[From, To any](to *state.Field[To], convert func(From) To) func(From) Converted {
	return func(o From) Converted { return Converted{Facts: factsOf(to, convert(o))} }
}
