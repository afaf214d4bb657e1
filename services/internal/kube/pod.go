package kube

import (
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	autoscalerPrefix = "cluster-autoscaler.kubernetes.io/"
	podDelay         = autoscalerPrefix + "pod-scale-up-delay"
	doNotDisrupt     = "karpenter.sh/do-not-disrupt"
	// vpaUpdates marks a pod whose requests the Vertical Pod Autoscaler has set at its admission.
	vpaUpdates      = "vpaUpdates"
	maxRefusalBytes = 1024
)

// Pod converts a pod as the API server returns it; ok is false once it has finished.
func Pod(p *corev1.Pod) (pod events.Pod, shape events.Shape, ok bool) {
	return podWith(p, identifiedShape)
}

// shaper returns a pod's shape, with its hashes.
type shaper func(p *corev1.Pod, daemon bool) events.Shape

func podWith(p *corev1.Pod, shapeFor shaper) (pod events.Pod, shape events.Shape, ok bool) {
	if finished(p) {
		return pod, shape, false
	}
	pod = events.Pod{
		Name: nameOf(p), UID: string(p.UID), Node: p.Spec.NodeName, Created: events.At(p.CreationTimestamp.Time),
		Daemon:       p.Annotations[autoscalerPrefix+"daemonset-pod"] == "true",
		Mirror:       metav1.HasAnnotation(p.ObjectMeta, corev1.MirrorPodAnnotationKey),
		SafeToEvict:  safeToEvict(p.Annotations[autoscalerPrefix+"safe-to-evict"]),
		DoNotDisrupt: forbidsDisruption(p.Annotations),
		Request:      consumedRequest(p), Group: podGroupOf(p),
	}
	if owner := metav1.GetControllerOfNoCopy(p); owner != nil {
		pod.Owner = owner.Kind + "/" + namespaceOf(p) + "/" + owner.Name
		pod.OwnerGroup = foreignGroup(owner.APIVersion)
		pod.Daemon = pod.Daemon || strings.HasSuffix(owner.Kind, "DaemonSet") || owner.Kind == "ExtendedDaemonSetReplicaSet"
		// A ReplicaSet's template stays as it is, so only admission can have changed a pod that was never updated.
		pod.SizedByAdmission = metav1.HasAnnotation(p.ObjectMeta, vpaUpdates) || owner.Kind == "ReplicaSet" && p.Generation == 1
	}
	if set := SupersededIn(p); set != "" {
		pod.Owner, pod.Superseded = "ReplicaSet/"+namespaceOf(p)+"/"+set, true
	}
	if p.DeletionTimestamp != nil {
		pod.GoneBy = events.At(p.DeletionTimestamp.Time)
	}
	if pod.Node == "" {
		describeWait(p, &pod)
	} else {
		describeRun(p, &pod)
	}
	describeVolumes(p, &pod)
	shape = shapeFor(p, pod.Daemon)
	pod.Shape = shape.ID
	return pod, shape, true
}

func identifiedShape(p *corev1.Pod, daemon bool) events.Shape {
	shape := shapeOf(p)
	if daemon {
		shape.NodeAffinity = withoutNodeName(shape.NodeAffinity)
	}
	identify(&shape)
	return shape
}

func finished(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func convertPod(p *corev1.Pod) Converted { return convertPodWith(p, identifiedShape) }

func convertPodWith(p *corev1.Pod, shapeFor shaper) Converted {
	pod, shape, ok := podWith(p, shapeFor)
	if !ok {
		return Converted{}
	}
	converted := Converted{Shape: &shape, Facts: factsOf(state.Pods, pod), Urgent: pod.Refused}
	if delay, given := p.Annotations[podDelay]; given && pod.Node == "" {
		if _, err := time.ParseDuration(delay); err != nil {
			problem := events.Problem{Object: "Pod/" + pod.Name, Message: "annotation " + podDelay + " is ignored: " + err.Error()}
			converted.Facts = append(converted.Facts, ProblemFact(problem))
		}
	}
	return converted
}

// safeToEvict forgives spelling only in the values that protect a pod.
func safeToEvict(value string) string {
	if word := strings.ToLower(strings.TrimSpace(value)); word == "false" || word == "on-completion" || value == "true" {
		return word
	}
	return ""
}

// forbidsDisruption holds for any value but "false", so that a slip protects.
func forbidsDisruption(annotations map[string]string) bool {
	value, given := annotations[doNotDisrupt]
	return given && value != "false"
}

func describeWait(p *corev1.Pod, pod *events.Pod) {
	pod.Gated = len(p.Spec.SchedulingGates) > 0
	pod.NominatedNode = p.Status.NominatedNodeName
	pod.Steered = steered(p)
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
			pod.Refused = true
			pod.Refusal = strings.ToValidUTF8(c.Message[:min(len(c.Message), maxRefusalBytes)], "")
		}
	}
	if delay, err := time.ParseDuration(p.Annotations[podDelay]); err == nil && delay > 0 {
		pod.NotBefore = pod.Created.Add(delay)
	}
}

func describeRun(p *corev1.Pod, pod *events.Pod) {
	if !pod.Daemon && !pod.Mirror { // no budget is charged for these, so their health is no news
		pod.Unstarted = p.Status.Phase == corev1.PodPending
		pod.Unready = p.Status.Phase == corev1.PodRunning && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue
		})
	}
	if pod.DoNotDisrupt && p.Status.StartTime != nil {
		if length, err := time.ParseDuration(p.Annotations[doNotDisrupt]); err == nil && length > 0 {
			pod.DoNotDisruptUntil = events.At(p.Status.StartTime.Add(length))
		}
	}
	if count, given := p.Annotations[batchv1.JobIndexFailureCountAnnotation]; given {
		failures, _ := strconv.ParseInt(count, 10, 32) // the Job controller, too, takes a bad count for 0
		pod.IndexFailures = int32(failures)
	}
}

// foreignGroup returns an API group, unless Kubernetes' own workloads are in it.
func foreignGroup(apiVersion string) string {
	group, _, grouped := strings.Cut(apiVersion, "/")
	if !grouped || group == "apps" || group == "batch" || group == "extensions" {
		return ""
	}
	return group
}

func describeVolumes(p *corev1.Pod, pod *events.Pod) {
	disposable := convertAll(strings.Split(p.Annotations[autoscalerPrefix+"safe-to-evict-local-volumes"], ","), strings.TrimSpace)
	var ephemeral []string
	for _, v := range p.Spec.Volumes {
		onNode := v.HostPath != nil || v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory
		switch {
		case v.PersistentVolumeClaim != nil:
			pod.Claims = append(pod.Claims, namespaceOf(p)+"/"+v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			ephemeral = append(ephemeral, nameOf(p)+"-"+v.Name)
		case onNode && !slices.Contains(disposable, v.Name):
			pod.LocalVolumes = append(pod.LocalVolumes, v.Name)
		}
	}
	pod.Claims = sorted(append(pod.Claims, ephemeral...))
	if len(ephemeral) > 0 {
		pod.EphemeralClaims = new(ephemeral)
	}
}

// withoutNodeName drops what ties each of a DaemonSet's pods to its own node.
func withoutNodeName(terms []events.NodeTerm) []events.NodeTerm {
	for i, term := range terms {
		if len(term.Fields) > 0 && len(term.Labels) == 0 {
			return nil
		}
		terms[i].Fields = nil
	}
	return canonical(terms)
}
