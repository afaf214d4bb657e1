package kube

import (
	"math"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
)

const defaultBackoffLimit = 6

// evictedExitCodes are how a container ends that SIGTERM or SIGKILL has stopped.
var evictedExitCodes = []int32{143, 137}

// Job converts a Job.
func Job(j *batchv1.Job) events.Controller {
	converted := controller("Job", j, j.Spec.Parallelism, &j.Spec.Template)
	waitsForEnd := j.Spec.PodFailurePolicy != nil || ptr.Deref(j.Spec.PodReplacementPolicy, "") == batchv1.Failed
	converted.ReplacesAfterEnd = waitsForEnd && !stopping(j)

	counted, fatal := judgeEviction(ptr.Deref(j.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules)
	if !counted || stopping(j) {
		return converted
	}
	limit := int(ptr.Deref(j.Spec.BackoffLimit, defaultBackoffLimit))
	if j.Spec.BackoffLimit == nil && j.Spec.BackoffLimitPerIndex != nil {
		limit = math.MaxInt32
	}
	failed := int(j.Status.Failed) + len(ptr.Deref(j.Status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{}).Failed)
	if waitsForEnd {
		failed += int(ptr.Deref(j.Status.Terminating, 0))
	}
	converted.Retries = &events.JobRetries{Left: max(limit-failed, 0), PerIndex: j.Spec.BackoffLimitPerIndex, FailsByPolicy: fatal}
	return converted
}

// stopping says that a Job makes no more pods.
func stopping(j *batchv1.Job) bool {
	ends := []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet}
	ended := slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && slices.Contains(ends, c.Type)
	})
	return ended || j.DeletionTimestamp != nil || ptr.Deref(j.Spec.Suspend, false)
}

// judgeEviction returns the worst that a podFailurePolicy can make of an evicted pod.
func judgeEviction(rules []batchv1.PodFailurePolicyRule) (counted, fatal bool) {
	for _, code := range evictedExitCodes {
		action := batchv1.PodFailurePolicyActionCount
		if at := slices.IndexFunc(rules, func(r batchv1.PodFailurePolicyRule) bool { return matchesEviction(r, code) }); at >= 0 {
			action = rules[at].Action
		}
		counted = counted || action != batchv1.PodFailurePolicyActionIgnore
		fatal = fatal || action == batchv1.PodFailurePolicyActionFailJob || action == batchv1.PodFailurePolicyActionFailIndex
	}
	return counted, fatal
}

func matchesEviction(rule batchv1.PodFailurePolicyRule, exitCode int32) bool {
	if codes := rule.OnExitCodes; codes != nil {
		return slices.Contains(codes.Values, exitCode) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
	}
	return slices.ContainsFunc(rule.OnPodConditions, func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
		return c.Type == corev1.DisruptionTarget && (c.Status == corev1.ConditionTrue || c.Status == "")
	})
}
