package memapi_test

import (
	"context"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/simulate/memapi"
)

func start(t *testing.T) (kubernetes.Interface, dynamic.Interface) {
	server, err := memapi.Start()
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	return kubernetes.NewForConfigOrDie(kube.Protobuf(server.Config())), dynamic.NewForConfigOrDie(server.Config())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAWatchResumesAndFollowsItsSelector(t *testing.T) {
	client, _ := start(t)
	ctx, maps := t.Context(), client.CoreV1().ConfigMaps("default")
	first, err := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: []string{"held"}}}, metav1.CreateOptions{})
	check(t, err)
	patch := func(text string) {
		_, err := maps.Patch(ctx, "a", types.MergePatchType, []byte(text), metav1.PatchOptions{})
		check(t, err)
	}
	patch(`{"metadata":{"labels":{"seen":"yes"}}}`)
	patch(`{"metadata":{"labels":{"seen":"yes"}}}`)
	if _, err := maps.Update(ctx, first, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
		t.Errorf("a stale update gave %v", err)
	}
	check(t, maps.Delete(ctx, "a", metav1.DeleteOptions{}))
	patch(`{"metadata":{"finalizers":null}}`)

	changes, err := maps.Watch(ctx, metav1.ListOptions{ResourceVersion: first.ResourceVersion, LabelSelector: "seen"})
	check(t, err)
	defer changes.Stop()
	for _, want := range []watch.EventType{watch.Added, watch.Modified, watch.Deleted} {
		if got := <-changes.ResultChan(); got.Type != want {
			t.Fatalf("got %v, want %s", got, want)
		}
	}
}

func TestADeploymentIsScaledScheduledAndEvicted(t *testing.T) {
	client, untyped := start(t)
	ctx, pods := t.Context(), client.CoreV1().Pods("default")
	await := func(want ...string) (all []corev1.Pod) {
		t.Helper()
		var got []string
		err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			list, err := pods.List(ctx, metav1.ListOptions{})
			got, all = nil, list.Items
			for _, pod := range all {
				switch {
				case pod.DeletionTimestamp != nil:
					got = append(got, "leaving")
				case len(pod.Status.Conditions) > 0:
					got = append(got, pod.Spec.NodeName+pod.Status.Conditions[0].Reason)
				}
			}
			slices.Sort(got)
			return slices.Equal(got, want), err
		})
		if err != nil {
			t.Fatalf("the pods are %q, want %q: %v", got, want, err)
		}
		return all
	}
	cpu := corev1.ResourceList{"cpu": resource.MustParse("3")}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}
	node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("4"), "pods": resource.MustParse("9")}
	_, err := client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	check(t, err)
	web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	web.Spec.Replicas, web.Spec.Template.Spec.Containers = new(int32(1)), []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpu}}}
	_, err = client.AppsV1().Deployments("default").Create(ctx, web, metav1.CreateOptions{})
	check(t, err)
	bound := await("n")[0]

	grow := func() error {
		patch := []byte(`[{"op":"test","path":"/spec/replicas","value":1},{"op":"add","path":"/spec/replicas","value":2}]`)
		deployments := untyped.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace("default")
		_, err := deployments.Patch(ctx, "web", types.JSONPatchType, patch, metav1.PatchOptions{}, "scale")
		return err
	}
	check(t, grow())
	if err := grow(); !apierrors.IsInvalid(err) {
		t.Errorf("a patch whose test fails gave %v", err)
	}
	await("Unschedulable", "n")

	check(t, pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: bound.Name}}))
	await("Unschedulable", "Unschedulable", "leaving")
	check(t, pods.Delete(ctx, bound.Name, *metav1.NewDeleteOptions(0)))
	await("Unschedulable", "n")
}
