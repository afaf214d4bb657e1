package scenario

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

// controllersOf returns a pod's controller, if it is one of Kubernetes' own. With template-cpu= its pods have been resized.
// With any new-OPTION, its template has been changed, and has only those options of a pod.
func controllersOf(l *line, pod *corev1.Pod) []events.Controller {
	owner := pod.OwnerReferences[0]
	if owner.APIVersion != "apps/v1" {
		return nil
	}
	meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Name, Generation: 1}
	replicas := new(int32(l.number("replicas", l.number("count", 1))))
	template := corev1.PodTemplateSpec{Spec: *pod.Spec.DeepCopy()}
	status := appsv1.StatefulSetStatus{ObservedGeneration: 2, UpdateRevision: "first"}
	if edited := editedPod(l); edited != nil {
		template, meta.Generation = corev1.PodTemplateSpec{ObjectMeta: edited.ObjectMeta, Spec: edited.Spec}, 2
		status.UpdateRevision, status.Replicas = "second", *replicas
	}
	if cpu := l.text("template-cpu", ""); cpu != "" {
		template.Spec.Containers[0].Resources.Requests["cpu"] = l.quantity(cpu)
	}
	switch owner.Kind {
	case "ReplicaSet":
		set := &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: replicas, Template: template}}
		return []events.Controller{kube.ReplicaSet(set)}
	case "StatefulSet":
		set := &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: replicas, Template: template}, Status: status}
		set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(l.number("partition", 0)))}
		return []events.Controller{kube.StatefulSet(set)}
	case "Job":
		job := &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: replicas, Template: template}}
		describeRetries(l, job)
		return []events.Controller{kube.Job(job)}
	}
	return nil
}

func editedPod(l *line) *corev1.Pod {
	edit := &line{words: []string{l.name()}, used: map[int]bool{}}
	for i, word := range l.words {
		if option, isNew := strings.CutPrefix(word, "new-"); isNew && strings.Contains(option, "=") {
			edit.words, l.used[i] = append(edit.words, option), true
		}
	}
	if len(edit.words) == 1 {
		return nil
	}
	pod := podOf(edit)
	if l.err == nil {
		l.err = edit.err
	}
	return pod
}

// describeRetries reads retries=, index-retries=, failed=, and rule=ACTION for disruptions or rule=ACTION:CODE for an exit code.
func describeRetries(l *line, job *batchv1.Job) {
	if l.text("retries", "") != "" {
		job.Spec.BackoffLimit = new(int32(l.number("retries", 0)))
	}
	if l.text("index-retries", "") != "" {
		job.Spec.BackoffLimitPerIndex = new(int32(l.number("index-retries", 0)))
	}
	job.Status.Failed = int32(l.number("failed", 0))
	var rules []batchv1.PodFailurePolicyRule
	for _, value := range l.all("rule") {
		action, code, byCode := strings.Cut(value, ":")
		rule := batchv1.PodFailurePolicyRule{Action: batchv1.PodFailurePolicyAction(action)}
		if byCode {
			rule.OnExitCodes = &batchv1.PodFailurePolicyOnExitCodesRequirement{
				Operator: "In", Values: []int32{int32(parsed(l, code, strconv.Atoi))},
			}
		} else {
			rule.OnPodConditions = []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget}}
		}
		rules = append(rules, rule)
	}
	if len(rules) > 0 {
		job.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: rules}
	}
}

func (c *Cluster) addLimitRange(l *line) {
	limits := &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: l.name(), Name: "defaults"}}
	limits.Spec.Limits = []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: l.resourceList("default", "", "")}}
	c.apply(events.Changes{LimitRanges: []events.LimitRange{kube.LimitRange(limits)}})
}
