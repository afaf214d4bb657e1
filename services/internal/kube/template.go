package kube

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// PodTemplate describes the pod that an object's template would give.
func PodTemplate(kind string, o metav1.Object, template *corev1.PodTemplateSpec) events.PodTemplate {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.GetNamespace(), Labels: template.Labels}, Spec: *template.Spec.DeepCopy()}
	defaultRequests(&pod.Spec)
	converted := events.PodTemplate{ID: kind + "/" + nameOf(o), Generation: o.GetGeneration(), Shape: shapeOf(pod)}
	identify(&converted.Shape)
	converted.Limits = statedLimits(pod)
	converted.Group, converted.Claims = podGroupOf(pod), namedClaims(o, &pod.Spec)
	converted.Unstated, converted.UnstatedAtInit = unstatedRequests(&pod.Spec)
	for _, v := range pod.Spec.Volumes {
		if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			claim := VolumeClaim(&corev1.PersistentVolumeClaim{Spec: v.Ephemeral.VolumeClaimTemplate.Spec})
			claim.Name = converted.ID + "/" + v.Name
			converted.EphemeralClaims = append(converted.EphemeralClaims, claim)
		}
	}
	return converted
}

func namedClaims(o metav1.Object, spec *corev1.PodSpec) (claims []string) {
	for _, v := range spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			claims = append(claims, namespaceOf(o)+"/"+v.PersistentVolumeClaim.ClaimName)
		}
	}
	return claims
}

func convertPodTemplate(t *corev1.PodTemplate) Converted {
	var r review
	err := checkSpec(&t.Template.Spec, "template.spec")
	r.require(err == nil, "%v", err)
	r.require(len(t.Template.Spec.Containers) > 0, "template.spec.containers is missing")
	if len(r.faults) > 0 {
		return Converted{Facts: r.problems("PodTemplate/" + nameOf(t))}
	}
	return Converted{Facts: factsOf(state.PodTemplates, PodTemplate("PodTemplate", t, &t.Template))}
}

// scalable adds a workload's template to its facts while it has no pod that a buffer could copy.
func scalable[T Object](convert func(T) Converted) func(T) Converted {
	return func(o T) Converted {
		converted := convert(o)
		if kind, template, idle := idleTemplate(o); idle && len(template.Spec.Containers) > 0 {
			converted.Facts = append(converted.Facts, factsOf(state.PodTemplates, PodTemplate(kind, o, template))...)
		}
		return converted
	}
}

// idleTemplate leaves out what is only history: a Deployment's old ReplicaSets, and Jobs that have run.
func idleTemplate(o Object) (kind string, template *corev1.PodTemplateSpec, idle bool) {
	switch w := o.(type) {
	case *appsv1.Deployment:
		return "Deployment", &w.Spec.Template, w.Status.Replicas == 0
	case *appsv1.StatefulSet:
		return "StatefulSet", &w.Spec.Template, w.Status.Replicas == 0
	case *appsv1.ReplicaSet:
		return "ReplicaSet", &w.Spec.Template, w.Status.Replicas == 0 && metav1.GetControllerOfNoCopy(w) == nil
	case *corev1.ReplicationController:
		return "ReplicationController", w.Spec.Template, w.Status.Replicas == 0 && w.Spec.Template != nil
	case *batchv1.Job:
		return "Job", &w.Spec.Template, w.Status.Active == 0 && (ptr.Deref(w.Spec.Suspend, false) || w.Status.StartTime == nil)
	}
	return "", nil, false
}
