package whatif

import (
	"errors"
	"fmt"
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// workload is what the kinds that make pods have in common.
type workload struct {
	source                manifest.Object
	kind, namespace, name string
	// replicas is nil where the manifest leaves the number as it is.
	replicas     *int32
	firstOrdinal int
	selector     *metav1.LabelSelector
	template     corev1.PodTemplateSpec
	specPath     string
	claims       []corev1.PersistentVolumeClaim
	suspended    bool
	// custom says that the kind's default for replicas is unknown.
	custom bool
	// partOf is the ID of its object, if that makes several workloads.
	partOf string
}

func newWorkload(o manifest.Object) *workload {
	return &workload{source: o, kind: o.Kind, namespace: namespaceOf(o), name: o.Name, specPath: "spec.template.spec"}
}

// builtIn returns nil for a kind that makes no pods, and for a DaemonSet.
func builtIn(o manifest.Object, decoded runtime.Object) *workload {
	w := newWorkload(o)
	switch object := decoded.(type) {
	case *appsv1.Deployment:
		w.replicas, w.selector, w.template = object.Spec.Replicas, object.Spec.Selector, object.Spec.Template
	case *appsv1.ReplicaSet:
		w.replicas, w.template = object.Spec.Replicas, object.Spec.Template
	case *corev1.ReplicationController:
		w.replicas, w.template = object.Spec.Replicas, ptr.Deref(object.Spec.Template, corev1.PodTemplateSpec{})
	case *appsv1.StatefulSet:
		w.replicas, w.template, w.claims = object.Spec.Replicas, object.Spec.Template, object.Spec.VolumeClaimTemplates
		w.firstOrdinal = int(ptr.Deref(object.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	case *batchv1.Job:
		w.runJob(object.Spec)
	case *batchv1.CronJob:
		w.specPath, w.suspended = "spec.jobTemplate.spec.template.spec", ptr.Deref(object.Spec.Suspend, false)
		w.runJob(object.Spec.JobTemplate.Spec)
	case *corev1.Pod:
		w.specPath, w.template = "spec", corev1.PodTemplateSpec{ObjectMeta: object.ObjectMeta, Spec: object.Spec}
	default:
		return nil
	}
	return w
}

// runJob asks for the pods that a Job runs at once.
func (w *workload) runJob(job batchv1.JobSpec) {
	parallelism := ptr.Deref(job.Parallelism, 1)
	w.template, w.replicas = job.Template, new(min(parallelism, ptr.Deref(job.Completions, parallelism)))
	if w.suspended = w.suspended || ptr.Deref(job.Suspend, false); w.suspended {
		*w.replicas = 0
	}
}

func (w *workload) admit(admission *kube.Admission) error {
	switch {
	case w.source.Name == "":
		return errors.New("metadata.name is missing")
	case ptr.Deref(w.replicas, 0) < 0:
		return errors.New("spec asks for a negative number of pods")
	case len(w.template.Spec.Containers) == 0:
		return fmt.Errorf("%s.containers is missing", w.specPath)
	}
	return admission.AdmitSpec(&w.template.Spec, w.specPath)
}

func (w *workload) id() string { return w.kind + "/" + w.namespace + "/" + w.name }

func (w *workload) shape() events.Shape {
	p, _ := w.pod(0, "")
	_, shape, _ := kube.Pod(p)
	return shape
}

// podName is the controller's own where that can be known, so that an existing pod is recognised.
func (w *workload) podName(index int) string {
	switch w.kind {
	case "Pod":
		return w.name
	case "StatefulSet":
		return fmt.Sprintf("%s-%d", w.name, w.firstOrdinal+index)
	}
	return fmt.Sprintf("%s-new-%d", w.name, index)
}

// pod makes a pod and its claims as the controller would, of the given revision.
func (w *workload) pod(index int, revision string) (*corev1.Pod, []corev1.PersistentVolumeClaim) {
	p := &corev1.Pod{Spec: w.template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: w.namespace, Name: w.podName(index), Labels: map[string]string{}, Annotations: w.template.Annotations,
	}}
	maps.Copy(p.Labels, w.template.Labels)
	owner := metav1.OwnerReference{Kind: w.kind, Name: w.name, Controller: new(true)}
	switch w.kind {
	case "Deployment":
		owner.Kind, owner.Name = "ReplicaSet", w.name+"-"+revision
		p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = revision
	case "StatefulSet":
		p.Labels[appsv1.ControllerRevisionHashLabelKey] = revision
		p.Labels[appsv1.StatefulSetPodNameLabel], p.Labels[appsv1.PodIndexLabel] = p.Name, strconv.Itoa(w.firstOrdinal+index)
	case "Job", "CronJob":
		owner.Kind = "Job"
		p.Labels[batchv1.JobNameLabel], p.Labels["job-name"] = w.name, w.name
	}
	if w.kind != "Pod" {
		p.OwnerReferences = []metav1.OwnerReference{owner}
	}
	return p, w.attachClaims(p)
}

func (w *workload) attachClaims(p *corev1.Pod) []corev1.PersistentVolumeClaim {
	var claims []corev1.PersistentVolumeClaim
	p.Spec.Volumes = nil
	for _, v := range w.template.Spec.Volumes {
		p.Spec.Volumes = append(p.Spec.Volumes, v)
		if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			claims = append(claims, corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: p.Name + "-" + v.Name}, Spec: v.Ephemeral.VolumeClaimTemplate.Spec,
			})
		}
	}
	for _, claim := range w.claims {
		claim.Namespace, claim.Name = w.namespace, claim.Name+"-"+p.Name
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		claims, p.Spec.Volumes = append(claims, claim), append(p.Spec.Volumes, corev1.Volume{VolumeSource: source})
	}
	return claims
}
