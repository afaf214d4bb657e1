package kube

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/randfill"
)

// Each pod differs from the last in one part, or in none.
func TestAPodOfAFileHasTheShapeThatTheWatcherGivesIt(t *testing.T) {
	random := randfill.NewWithSeed(1).NumElements(1, 2).MaxDepth(8).Funcs(
		func(list *corev1.ResourceList, c randfill.Continue) {
			*list = corev1.ResourceList{"cpu": *resource.NewQuantity(c.Int63n(9), resource.DecimalSI)}
		},
		func(condition *corev1.PodCondition, c randfill.Continue) {
			if c.Bool() {
				condition.Type, condition.Reason = corev1.PodResizePending, corev1.PodReasonInfeasible
			}
		})
	pod, last := &corev1.Pod{}, &shapedPod{}
	for i := range 300 {
		pod = pod.DeepCopy()
		switch i % 6 {
		case 0:
			random.Fill(&pod.Spec)
		case 1, 2:
			random.Fill(&pod.Status)
		case 3:
			random.Fill(&pod.Labels)
		case 4:
			random.Fill(&pod.Namespace)
		}
		for at := range min(len(pod.Spec.Containers), len(pod.Status.ContainerStatuses)) {
			pod.Status.ContainerStatuses[at].Name = pod.Spec.Containers[at].Name
		}
		daemon := i%7 == 0
		if diff := cmp.Diff(identifiedShape(pod, daemon), last.shapeOf(pod, daemon)); diff != "" {
			t.Fatalf("pod %d: (-watcher +file)\n%s", i, diff)
		}
	}
}
