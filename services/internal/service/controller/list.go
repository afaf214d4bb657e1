package controller

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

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
