package sandbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// On a pod: how long it takes to become Ready, and to stop once it is deleted.
const (
	startAnnotation = prefix + "start-time"
	stopAnnotation  = prefix + "stop-time"
)

// syncPod plays the kubelet for one bound pod.
func (s *sandbox) syncPod(ctx context.Context, k key) error {
	pod, ok := s.seen.pods.get(k)
	if !ok {
		return nil
	}
	node, ok := s.seen.nodes.get(nodeKey(pod.Spec.NodeName))
	if !ok {
		if _, gone := s.goneNodes.Get(pod.Spec.NodeName); gone {
			return s.removePod(ctx, pod)
		}
		return nil
	}
	switch {
	case !ours(node) || !isReady(node):
		return nil
	case pod.DeletionTimestamp != nil:
		stop, err := podTime(pod, stopAnnotation)
		stop = min(stop, time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))*time.Second)
		if err != nil || !s.waited(k, "stop "+string(pod.UID), stop) {
			return err
		}
		return s.removePod(ctx, pod)
	case pod.Status.Phase == corev1.PodPending:
		start, err := podTime(pod, startAnnotation)
		if err != nil || !s.waited(k, "start "+string(pod.UID), start) {
			return err
		}
		_, err = s.kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, running(pod), metav1.UpdateOptions{})
		return err
	}
	return nil
}

func podTime(pod *corev1.Pod, annotation string) (time.Duration, error) {
	value, ok := pod.Annotations[annotation]
	if !ok {
		return 0, nil
	}
	d, err := time.ParseDuration(value)
	if err != nil {
		return 0, fmt.Errorf("annotation %s: %w", annotation, err)
	}
	return d, nil
}

func (s *sandbox) removePod(ctx context.Context, pod *corev1.Pod) error {
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
	return unlessGone(s.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, now))
}

func running(pod *corev1.Pod) *corev1.Pod {
	pod, now := pod.DeepCopy(), metav1.Now()
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &now
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
		met := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now}
		pod.Status.Conditions = append(pod.Status.Conditions, met)
	}
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return pod
}

// runDaemons gives a node its DaemonSet pods. A DaemonSet that a real
// controller has observed is left to that controller.
func (s *sandbox) runDaemons(ctx context.Context, node *corev1.Node) error {
	for _, daemonSet := range s.seen.daemonSets.all() {
		name := daemonSet.Name + "-" + node.Name
		if _, exists := s.seen.pods.get(key{kindPod, daemonSet.Namespace, name}); exists || daemonSet.Status.ObservedGeneration > 0 {
			continue
		}
		pod := daemonPod(daemonSet)
		if !admits(node, pod) {
			continue
		}
		pod.Name, pod.Spec.NodeName = name, node.Name
		if _, err := s.kube.CoreV1().Pods(daemonSet.Namespace).Create(ctx, pod, metav1.CreateOptions{}); unlessThere(err) != nil {
			return err
		}
	}
	return nil
}

func daemonPod(daemonSet *appsv1.DaemonSet) *corev1.Pod {
	template := daemonSet.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(daemonSet, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists})
	}
	return pod
}

func admits(node *corev1.Node, pod *corev1.Pod) bool {
	hard := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, hard, false)
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // A bad selector selects nothing.
	return selected && !repelled
}
