package united

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Kind is a kind of workload that a subset can run as.
type Kind struct {
	// Field is its key under spec.template.
	Field    string
	Name     string
	Resource schema.GroupVersionResource
	// partition is the path to its partition, if it has one.
	partition []string
}

var (
	kruiseAlpha      = schema.GroupVersion{Group: KruiseGroup, Version: "v1alpha1"}
	kruiseBeta       = schema.GroupVersion{Group: KruiseGroup, Version: "v1beta1"}
	rollingPartition = []string{"spec", "updateStrategy", "rollingUpdate", "partition"}

	deployment  = &Kind{"deploymentTemplate", "Deployment", appsv1.SchemeGroupVersion.WithResource("deployments"), nil}
	statefulSet = &Kind{"statefulSetTemplate", "StatefulSet", appsv1.SchemeGroupVersion.WithResource("statefulsets"), rollingPartition}
	advancedSet = &Kind{"advancedStatefulSetTemplate", "StatefulSet", kruiseBeta.WithResource("statefulsets"), rollingPartition}
	cloneSet    = &Kind{"cloneSetTemplate", "CloneSet", kruiseAlpha.WithResource("clonesets"), []string{"spec", "updateStrategy", "partition"}}

	// Kinds lists them all.
	Kinds = []*Kind{deployment, statefulSet, advancedSet, cloneSet}
)

// Custom says whether the kind needs a CRD.
func (k *Kind) Custom() bool { return k.Resource.Group == KruiseGroup }

func (k *Kind) stateful() bool { return k.Name == statefulSet.Name }

// Workload is the object that runs one subset.
type Workload struct {
	Kind *Kind `json:"-"`
	// Object is the whole of it, to be edited and sent back.
	Object *unstructured.Unstructured `json:"-"`

	metav1.ObjectMeta `json:"metadata"`

	Spec   workloadSpec `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		Replicas           int   `json:"replicas"`
		ReadyReplicas      int   `json:"readyReplicas"`
	} `json:"status"`
}

// workloadSpec is the part of a spec that matters here, for every Kind.
type workloadSpec struct {
	Replicas       *int                   `json:"replicas"`
	Template       corev1.PodTemplateSpec `json:"template"`
	UpdateStrategy struct {
		Type          string `json:"type"`
		RollingUpdate struct {
			Partition *intstr.IntOrString `json:"partition"`
		} `json:"rollingUpdate"`
	} `json:"updateStrategy"`
	Ordinals struct {
		Start int `json:"start"`
	} `json:"ordinals"`
}

// size is zero for a workload that does not exist.
func (w *Workload) size() int {
	if w == nil {
		return 0
	}
	return ptr.Deref(w.Spec.Replicas, 1)
}

// Pod is what is kept of a subset's pod.
type Pod struct {
	Name, ResourceVersion string
	UID                   types.UID
	Labels                map[string]string
	// Owner is its controller, as the planner names it, and Workload the name of the subset's workload.
	Owner, Workload string
	Created         time.Time
	// Active is false once it has finished or is being deleted.
	Active bool
	// GoneBy is the end of its grace period, if it is being deleted from a node.
	GoneBy time.Time
	// Refused says that the scheduler found no node for it.
	Refused    bool
	Ready      bool
	ReadySince time.Time
}

// PodOf reduces a pod.
func PodOf(p *corev1.Pod) *Pod {
	pod := &Pod{
		Name: p.Name, ResourceVersion: p.ResourceVersion, UID: p.UID, Labels: p.Labels, Created: p.CreationTimestamp.Time,
		Active: p.DeletionTimestamp == nil && p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed,
	}
	if p.DeletionTimestamp != nil && p.Spec.NodeName != "" {
		pod.GoneBy = p.DeletionTimestamp.Time
	}
	if owner := metav1.GetControllerOf(p); owner != nil {
		pod.Owner, pod.Workload = owner.Kind+"/"+p.Namespace+"/"+owner.Name, owner.Name
		if owner.Kind == "ReplicaSet" {
			// A ReplicaSet is named after its Deployment, which spares caching ReplicaSets.
			pod.Workload = strings.TrimSuffix(owner.Name, "-"+p.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
		}
	}
	for _, c := range p.Status.Conditions {
		switch {
		case c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue:
			pod.Ready, pod.ReadySince = true, c.LastTransitionTime.Time
		case c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable:
			pod.Refused = p.Spec.NodeName == ""
		}
	}
	return pod
}
