package capi

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

// runKubelets starts every bound pod at once, and ends every deleted one.
func runKubelets(c *harness.Cluster) {
	running := []byte(`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`)
	reconcile(c, coreinformers.NewPodInformer(c.Kube, "", time.Second, nil), func(ctx context.Context, pod *corev1.Pod) (err error) {
		switch pods := c.Kube.CoreV1().Pods(pod.Namespace); {
		case pod.Spec.NodeName == "":
		case pod.DeletionTimestamp != nil:
			err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
		case pod.Status.Phase == corev1.PodPending:
			_, err = pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, running, metav1.PatchOptions{}, "status")
		}
		return err
	})
}
