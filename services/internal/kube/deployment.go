package kube

import (
	"cmp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Superseded marks a pod that has been taken from its ReplicaSet, so that the ReplicaSet starts its successor. It holds that one's name.
const Superseded = "evenkeel.dev/superseded"

// Deployment converts a Deployment, with the rounding of Kubernetes' own controller.
func Deployment(d *appsv1.Deployment) events.Deployment {
	replicas := int(ptr.Deref(d.Spec.Replicas, 1))
	// Pods beyond that are about to be deleted, or are gone and the status has yet to say so.
	available := min(int(d.Status.AvailableReplicas), replicas)
	converted := events.Deployment{
		Name: nameOf(d), Replicas: replicas, ProgressDeadline: time.Duration(ptr.Deref(d.Spec.ProgressDeadlineSeconds, 600)) * time.Second,
	}
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		converted.Spare = max(available-1, 0)
		return converted
	}
	// A file can hold what the API server would refuse, which then counts as 0.
	scaled := func(given *intstr.IntOrString, total int, roundUp bool) int {
		count, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(given, new(intstr.FromString("25%"))), total, roundUp)
		return max(count, 0)
	}
	strategy := ptr.Deref(d.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	converted.MaxSurge = scaled(strategy.MaxSurge, max(replicas, 1), true)
	unavailable := scaled(strategy.MaxUnavailable, replicas, false)
	if converted.MaxSurge == 0 {
		unavailable = max(unavailable, 1)
	}
	converted.NeverUnavailable = converted.MaxSurge > 0 && scaled(strategy.MaxUnavailable, 100, true) == 0
	converted.Spare = max(available-max(replicas-unavailable, 0), 0)
	return converted
}

// DeploymentOf returns the reference to an object's controller, if that is a Deployment.
func DeploymentOf(o metav1.Object) *metav1.OwnerReference {
	if owner := metav1.GetControllerOf(o); owner != nil && owner.Kind == "Deployment" && foreignGroup(owner.APIVersion) == "" {
		return owner
	}
	return nil
}

// SupersededIn returns the name of the ReplicaSet that a pod has been taken from, if it has.
func SupersededIn(p *corev1.Pod) string {
	if set := p.Annotations[Superseded]; set != "" && DeploymentOf(p) != nil {
		return set
	}
	return ""
}
