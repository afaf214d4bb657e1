package whatif

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/internal/manifest"
)

// workload is what the kinds that make pods have in common.
type workload struct {
	kind, namespace, name string
	// replicas is nil where the manifest leaves the number as it is.
	replicas     *int32
	firstOrdinal int
	template     corev1.PodTemplateSpec
	claims       []corev1.PersistentVolumeClaim
}

// decode returns nil for a kind that makes no pods.
func decode(o manifest.Object) (*workload, error) {
	w := &workload{kind: o.Kind, namespace: cmp.Or(o.Namespace, metav1.NamespaceDefault), name: o.Name}
	var err error
	switch o.Group() + "/" + o.Kind {
	case "apps/Deployment", "apps/ReplicaSet":
		var d appsv1.Deployment // a ReplicaSet's fields are among a Deployment's
		err = o.Decode(&d)
		w.replicas, w.template = d.Spec.Replicas, d.Spec.Template
	case "apps/StatefulSet":
		var s appsv1.StatefulSet
		err = o.Decode(&s)
		w.replicas, w.template, w.claims = s.Spec.Replicas, s.Spec.Template, s.Spec.VolumeClaimTemplates
		w.firstOrdinal = int(ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	case "batch/Job":
		var j batchv1.Job
		err = o.Decode(&j)
		w.replicas, w.template = new(podsAtOnce(j.Spec)), j.Spec.Template
	case "/Pod":
		var p corev1.Pod
		err = o.Decode(&p)
		w.template = corev1.PodTemplateSpec{ObjectMeta: p.ObjectMeta, Spec: p.Spec}
	default:
		return nil, nil
	}
	switch {
	case err != nil:
		return nil, err
	case w.name == "":
		return nil, fmt.Errorf("%s: metadata.name is missing", o)
	case ptr.Deref(w.replicas, 0) < 0:
		return nil, fmt.Errorf("%s: spec asks for a negative number of pods", o)
	case len(w.template.Spec.Containers) == 0:
		return nil, fmt.Errorf("%s: %s.containers is missing", o, w.specPath())
	}
	return w, nil
}

func podsAtOnce(job batchv1.JobSpec) int32 {
	if ptr.Deref(job.Suspend, false) {
		return 0
	}
	parallelism := ptr.Deref(job.Parallelism, 1)
	return min(parallelism, ptr.Deref(job.Completions, parallelism))
}

func (w *workload) id() string { return w.kind + "/" + w.namespace + "/" + w.name }

func (w *workload) specPath() string {
	if w.kind == "Pod" {
		return "spec"
	}
	return "spec.template.spec"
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
	case "Job":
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
