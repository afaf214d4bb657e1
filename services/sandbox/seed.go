package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// seed creates one of Config.Groups. One that exists keeps its size and its edits.
func (s *sandbox) seed(ctx context.Context, o manifest.Object) error {
	if !slices.Contains(crdKinds, o.Kind) {
		return fmt.Errorf("the kind must be one of %v", crdKinds)
	}
	var group unstructured.Unstructured
	if err := group.UnmarshalJSON(o.JSON); err != nil {
		return err
	}
	_, err := s.api.in(o.Kind, cmp.Or(o.Namespace, metav1.NamespaceDefault)).Create(ctx, &group, metav1.CreateOptions{})
	return unlessThere(err)
}
