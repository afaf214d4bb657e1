package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
)

// kept are the resources that outlive a test, beside the objects that the API server began with.
var kept = []string{"customresourcedefinitions", "apiservices", "flowschemas", "prioritylevelconfigurations", "ipaddresses", "servicecidrs"}

func (p *plane) eachObject(ctx context.Context, visit func(schema.GroupVersionResource, *metav1.PartialObjectMetadata) error) error {
	lists, err := discovery.ServerPreferredResources(p.kube.Discovery())
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return err
	}
	deletable := discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists)
	resources, err := discovery.GroupVersionResources(deletable)
	errs := []error{err}
	for resource := range resources {
		if slices.Contains(kept, resource.Resource) || resource.Group == "events.k8s.io" {
			continue
		}
		list, err := p.metadata.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			errs = append(errs, unlessGone(err))
			continue
		}
		for i := range list.Items {
			errs = append(errs, visit(resource, &list.Items[i]))
		}
	}
	return errors.Join(errs...)
}

func identity(resource schema.GroupVersionResource, o metav1.Object) string {
	return fmt.Sprintf("%s %s/%s", resource.GroupResource(), o.GetNamespace(), o.GetName())
}

func (p *plane) noteBuiltIn(ctx context.Context) error {
	// The API server may still be making these, and makes them again if they are deleted.
	p.builtIn = map[string]bool{
		"services default/kubernetes":                                                 true,
		"configmaps kube-system/extension-apiserver-authentication":                   true,
		"configmaps kube-system/kube-apiserver-legacy-service-account-token-tracking": true,
	}
	return p.eachObject(ctx, func(resource schema.GroupVersionResource, o *metav1.PartialObjectMetadata) error {
		p.builtIn[identity(resource, o)] = true
		return nil
	})
}

// empty deletes what tests have made. It returns nil only if it found nothing,
// since a controller may have replaced what was deleted.
func (p *plane) empty(ctx context.Context) error {
	var last string
	err := p.eachObject(ctx, func(resource schema.GroupVersionResource, o *metav1.PartialObjectMetadata) error {
		if p.builtIn[identity(resource, o)] || o.Labels["apiserver.kubernetes.io/identity"] != "" {
			return nil
		}
		if resource.Resource != "events" {
			last = identity(resource, o)
		}
		return unlessGone(p.remove(ctx, resource, o))
	})
	if err == nil && last != "" {
		return fmt.Errorf("%s was still there", last)
	}
	return err
}

func (p *plane) remove(ctx context.Context, resource schema.GroupVersionResource, o *metav1.PartialObjectMetadata) error {
	client := p.metadata.Resource(resource).Namespace(o.Namespace)
	if len(o.Finalizers) > 0 {
		if _, err := client.Patch(ctx, o.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`),
			metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	if resource.Resource == "namespaces" && o.DeletionTimestamp != nil {
		namespace, err := p.kube.CoreV1().Namespaces().Get(ctx, o.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		namespace.Spec.Finalizers = nil
		_, err = p.kube.CoreV1().Namespaces().Finalize(ctx, namespace, metav1.UpdateOptions{})
		return err
	}
	return client.Delete(ctx, o.Name,
		metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
