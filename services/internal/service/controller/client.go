package controller

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// Clients reach one cluster.
type Clients struct {
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
	Core     typedcorev1.CoreV1Interface
	Apps     typedappsv1.AppsV1Interface
}

// Connect makes no request.
func Connect(config *rest.Config) (c Clients, err error) {
	var errs [4]error
	c.Dynamic, errs[0] = dynamic.NewForConfig(config)
	c.Metadata, errs[1] = metadata.NewForConfig(config)
	c.Core, errs[2] = typedcorev1.NewForConfig(kube.Protobuf(config))
	c.Apps, errs[3] = typedappsv1.NewForConfig(kube.Protobuf(config))
	return c, cmp.Or(errs[:]...)
}

// Each lists a resource page by page. One that the cluster does not serve has no objects.
func Each[L, O runtime.Object](ctx context.Context, source Source[L], selector string, visit func(O) error) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return source.List(ctx, options)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		return visit(item.(O))
	})
	return IgnoreNotFound(err)
}

// IgnoreNotFound is for requests that are moot once their object is gone.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Manifest returns a live object as if it had been read from a file.
func Manifest(o *unstructured.Unstructured) (manifest.Object, error) {
	data, err := o.MarshalJSON()
	return manifest.Object{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName(), JSON: data}, err
}
