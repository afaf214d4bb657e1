package kube

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	podresource "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/storage/volume"

	"evenkeel.dev/evenkeel/pkg/events"
	volumes "evenkeel.dev/evenkeel/services/internal/decide/storage"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// Admission does for hand-written objects what a control plane does on their
// arrival. An object that came from a cluster stays as it is.
type Admission struct {
	// priorities is by class; the global default is under "".
	priorities   map[string]int32
	storageClass string
}

// NewAdmission learns the PriorityClasses and the default StorageClass among these objects.
func NewAdmission(objects []manifest.Object) (*Admission, error) {
	a := &Admission{priorities: map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}}
	storageClasses := map[string]*events.StorageClass{}
	for _, o := range objects {
		switch {
		case o.Kind == "PriorityClass" && o.Group() == schedulingv1.GroupName:
			var class schedulingv1.PriorityClass
			if err := o.Decode(&class); err != nil {
				return nil, err
			}
			a.priorities[class.Name] = class.Value
			if lowest, known := a.priorities[""]; class.GlobalDefault && (!known || class.Value < lowest) {
				a.priorities[""] = class.Value
			}
		case o.Kind == "StorageClass" && o.Group() == storagev1.GroupName:
			var class storagev1.StorageClass
			if err := o.Decode(&class); err != nil {
				return nil, err
			}
			storageClasses[class.Name] = new(StorageClass(&class))
		}
	}
	a.storageClass = volumes.DefaultClass(storageClasses)
	return a, nil
}

func (a *Admission) admit(object runtime.Object) error {
	switch o := object.(type) {
	case *corev1.Pod:
		if o.Spec.NodeName == "" && o.Status.Phase == "" && len(o.Status.Conditions) == 0 && len(o.Spec.SchedulingGates) == 0 {
			refused := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}
			o.Status.Conditions = []corev1.PodCondition{refused}
		}
		return a.AdmitSpec(&o.Spec, "spec")
	case *appsv1.DaemonSet:
		return a.AdmitSpec(&o.Spec.Template.Spec, "spec.template.spec")
	case *corev1.Node:
		if o.Status.Allocatable == nil {
			o.Status.Allocatable = o.Status.Capacity
		}
		if o.Status.Capacity == nil {
			o.Status.Capacity = o.Status.Allocatable
		}
		if o.UID == "" && len(o.Status.Conditions) == 0 {
			o.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		}
	case *corev1.PersistentVolumeClaim:
		a.admitClaim(o)
	case *corev1.PersistentVolume:
		if o.Status.Phase == "" && o.Spec.ClaimRef == nil {
			o.Status.Phase = corev1.VolumeAvailable
		}
	}
	return nil
}

// AdmitSpec checks a pod, or a template of one, and fills in its defaults. Errors name fields below path.
func (a *Admission) AdmitSpec(spec *corev1.PodSpec, path string) error {
	if err := checkSpec(spec, path); err != nil {
		return err
	}
	if priority, known := a.priorities[spec.PriorityClassName]; known && spec.Priority == nil {
		spec.Priority = &priority
	}
	defaultRequests(spec)
	return nil
}

func (a *Admission) admitClaim(c *corev1.PersistentVolumeClaim) {
	switch {
	case c.Spec.VolumeName != "" && c.Status.Phase != corev1.ClaimPending:
		metav1.SetMetaDataAnnotation(&c.ObjectMeta, volume.AnnBindCompleted, "yes")
	case c.Spec.VolumeName == "" && !volume.PersistentVolumeClaimHasClass(c) && a.storageClass != "":
		c.Spec.StorageClassName = new(a.storageClass)
	}
}

// defaultRequests lets limits stand in for missing requests. It also cuts absurd
// amounts, since adding up numbers with huge exponents takes without end.
func defaultRequests(spec *corev1.PodSpec) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			requestLimits(&containers[i].Resources, nil)
		}
	}
	cut(spec.Overhead)
	if spec.Resources != nil && len(spec.Resources.Limits) > 0 {
		requestLimits(spec.Resources, podresource.AggregateContainerRequests(&corev1.Pod{Spec: *spec}, podresource.PodResourcesOptions{}))
	}
}

// requestLimits fills in a missing request from what the containers ask for, or else from the limit.
func requestLimits(r *corev1.ResourceRequirements, containers corev1.ResourceList) {
	for name, limit := range r.Limits {
		if _, given := r.Requests[name]; given {
			continue
		}
		if r.Requests == nil {
			r.Requests = corev1.ResourceList{}
		}
		r.Requests[name] = limit
		if sum, asked := containers[name]; asked && slices.Contains([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}, name) {
			r.Requests[name] = sum
		}
	}
	cut(r.Requests)
}

func cut(list corev1.ResourceList) {
	for name, quantity := range list {
		if quantity.AsApproximateFloat64() > maxRequest {
			list[name] = *resource.NewQuantity(maxRequest, resource.DecimalSI)
		}
	}
}
