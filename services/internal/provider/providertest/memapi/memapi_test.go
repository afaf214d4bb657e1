package memapi_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/provider/providertest/memapi"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAWatchResumesAndFollowsItsSelector(t *testing.T) {
	server, err := memapi.Start()
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	client := kubernetes.NewForConfigOrDie(kube.Protobuf(server.Config()))
	ctx, maps := t.Context(), client.CoreV1().ConfigMaps("default")
	held := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: []string{"held"}}}
	first, err := maps.Create(ctx, held, metav1.CreateOptions{})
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
