package kube

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	podresource "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
)

// DaemonSet describes the pod that a DaemonSet would put on a node.
func DaemonSet(d *appsv1.DaemonSet) events.DaemonSet {
	template := d.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Labels: template.Labels}, Spec: template.Spec}
	defaultRequests(&pod.Spec)
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations,
				corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule,
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if pod.Spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	shape := shapeOf(pod)
	identify(&shape)
	converted := events.DaemonSet{Name: nameOf(d), Shape: shape}
	converted.Unstated, converted.UnstatedAtInit = unstatedRequests(&pod.Spec)
	return converted
}

// ReplicaSet converts a ReplicaSet.
func ReplicaSet(r *appsv1.ReplicaSet) events.Controller {
	converted := controller("ReplicaSet", r, r.Spec.Replicas, &r.Spec.Template)
	if owner := DeploymentOf(r); owner != nil && converted.Replicas > 0 {
		converted.Deployment = namespaceOf(r) + "/" + owner.Name
	}
	if owner := metav1.GetControllerOfNoCopy(r); owner != nil && foreignGroup(owner.APIVersion) != "" && converted.Replicas > 0 {
		converted.Owner = owner.Kind + "/" + namespaceOf(r) + "/" + owner.Name
	}
	// An owner makes a new ReplicaSet for a new template.
	if metav1.GetControllerOfNoCopy(r) == nil && r.Generation != 1 && converted.Replicas > 0 {
		converted.Template = controllerTemplate(r, &r.Spec.Template, "")
	}
	return converted
}

// ReplicationController converts a ReplicationController.
func ReplicationController(r *corev1.ReplicationController) events.Controller {
	converted := controller("ReplicationController", r, r.Spec.Replicas, r.Spec.Template)
	if r.Spec.Template != nil && r.Generation != 1 && converted.Replicas > 0 {
		converted.Template = controllerTemplate(r, r.Spec.Template, "")
	}
	return converted
}

// StatefulSet converts a StatefulSet.
func StatefulSet(s *appsv1.StatefulSet) events.Controller {
	converted := controller("StatefulSet", s, s.Spec.Replicas, &s.Spec.Template)
	converted.ReplacesAfterEnd = s.DeletionTimestamp == nil
	converted.InOrder = s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	converted.FirstOrdinal = int(ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	revision := s.Status.UpdateRevision
	if s.Status.ObservedGeneration < s.Generation {
		revision = ""
	}
	if converted.Replicas == 0 || revision != "" && s.Status.UpdatedReplicas == s.Status.Replicas {
		return converted
	}
	// A volumeClaimTemplate takes the place of the volume with its name.
	template := s.Spec.Template
	template.Spec.Volumes = slices.DeleteFunc(slices.Clone(template.Spec.Volumes), func(v corev1.Volume) bool {
		return slices.ContainsFunc(s.Spec.VolumeClaimTemplates, func(c corev1.PersistentVolumeClaim) bool { return c.Name == v.Name })
	})
	converted.Template = controllerTemplate(s, &template, revision)
	if rolling := s.Spec.UpdateStrategy.RollingUpdate; rolling != nil && converted.Template != nil {
		converted.Template.Partition = int(ptr.Deref(rolling.Partition, 0))
	}
	return converted
}

// controllerTemplate returns nil for a template that asks nothing of a node, unless a revision shows which pods differ from it.
func controllerTemplate(o metav1.Object, template *corev1.PodTemplateSpec, revision string) *events.ControllerTemplate {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.GetNamespace(), Labels: template.Labels}, Spec: template.Spec}
	if revision != "" {
		pod.Labels = labels.Merge(pod.Labels, labels.Set{appsv1.StatefulSetRevisionLabel: revision})
	}
	s, claims := shapeWith(pod, nil), namedClaims(o, &pod.Spec)
	rules := len(s.NodeSelector) + len(s.NodeAffinity) + len(s.HostPorts) + len(s.Spread) + len(s.Affinity) + len(s.AntiAffinity)
	if rules+len(s.DeviceClaims)+len(claims) == 0 && revision == "" {
		return nil
	}
	identify(&s)
	return &events.ControllerTemplate{Shape: s, Claims: claims, Revision: revision}
}

func controller(kind string, o metav1.Object, replicas *int32, template *corev1.PodTemplateSpec) events.Controller {
	converted := events.Controller{ID: kind + "/" + nameOf(o), Replicas: int(ptr.Deref(replicas, 1))}
	if template != nil && converted.Replicas > 0 {
		pod := &corev1.Pod{Spec: *template.Spec.DeepCopy()}
		defaultRequests(&pod.Spec)
		converted.NodeName, converted.Limits = pod.Spec.NodeName, statedLimits(pod)
		converted.Requests = amounts(podresource.PodRequests(pod, podresource.PodResourcesOptions{}), maxRequest)
	}
	return converted
}

// Namespace converts a namespace.
func Namespace(n *corev1.Namespace) events.Namespace {
	return events.Namespace{Name: n.Name, Labels: labels.Merge(labels.Set{corev1.LabelMetadataName: n.Name}, n.Labels)}
}

// Budget converts a PodDisruptionBudget.
func Budget(b *policyv1.PodDisruptionBudget) events.Budget {
	budget := events.Budget{Name: nameOf(b), Selector: labelSelector(b.Spec.Selector)}
	if b.Status.ObservedGeneration >= b.Generation {
		budget.Allowed = max(int(b.Status.DisruptionsAllowed), 0)
		// Kubernetes documents maxUnavailable 0 and minAvailable 100% as the ways to forbid every eviction.
		counted := b.Spec.MinAvailable != nil && b.Spec.MinAvailable.Type == intstr.Int
		budget.AllowsSurge = counted && b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
	}
	alwaysAllows := ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
	budget.AllowsUnready = alwaysAllows || b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
	return budget
}
