package harness

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/restmapper"
)

// Create makes typed or unstructured objects, in Namespace unless they name another.
func (c *Cluster) Create(objects ...runtime.Object) {
	c.T.Helper()
	for _, object := range objects {
		u := c.unstructured(object)
		_, err := c.resourceOf(u).Create(c.T.Context(), u, metav1.CreateOptions{})
		c.Must(err)
	}
}

// Delete deletes objects as kubectl would, without waiting.
func (c *Cluster) Delete(objects ...runtime.Object) {
	c.T.Helper()
	for _, object := range objects {
		u := c.unstructured(object)
		c.Must(c.resourceOf(u).Delete(c.T.Context(), u.GetName(), metav1.DeleteOptions{}))
	}
}

// Apply applies YAML documents on the server. It waits for kinds whose CRD is new.
func (c *Cluster) Apply(manifests string) {
	c.T.Helper()
	c.Must(c.TryApply(manifests))
}

// TryApply is Apply for manifests that the API server may refuse.
func (c *Cluster) TryApply(manifests string) error {
	c.T.Helper()
	for documents := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096); ; {
		u := new(unstructured.Unstructured)
		if err := documents.Decode(&u.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(u.Object) == 0 {
			continue
		}
		if _, err := c.resourceOf(u).Apply(c.T.Context(), u.GetName(), u, metav1.ApplyOptions{FieldManager: "test", Force: true}); err != nil {
			return err
		}
	}
}

// ApplyFiles applies the files that match a pattern under Root, such as "deploy/crds/*.yaml".
func (c *Cluster) ApplyFiles(pattern string) {
	c.T.Helper()
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(Root(), pattern)
	}
	files, err := filepath.Glob(pattern)
	if len(files) == 0 {
		c.T.Fatalf("no file matches %s (%v)", pattern, err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		c.Must(err)
		c.Apply(string(text))
	}
}

func (c *Cluster) unstructured(object runtime.Object) *unstructured.Unstructured {
	c.T.Helper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	c.Must(err)
	u := &unstructured.Unstructured{Object: content}
	if u.GetKind() == "" {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		c.Must(err)
		u.SetGroupVersionKind(kinds[0])
	}
	return u
}

func (c *Cluster) resourceOf(u *unstructured.Unstructured) dynamic.ResourceInterface {
	c.T.Helper()
	mapping := c.mapping(u.GroupVersionKind())
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return c.Dynamic.Resource(mapping.Resource)
	}
	if u.GetNamespace() == "" {
		return c.Dynamic.Resource(mapping.Resource).Namespace(Namespace)
	}
	return c.Dynamic.Resource(mapping.Resource).Namespace(u.GetNamespace())
}

func (c *Cluster) mapping(kind schema.GroupVersionKind) (mapping *meta.RESTMapping) {
	c.T.Helper()
	c.Eventually("the API server serves "+kind.String(), func() (err error) {
		if mapping, err = c.kinds.RESTMapping(kind.GroupKind(), kind.Version); err == nil {
			return nil
		}
		groups, err := restmapper.GetAPIGroupResources(c.Kube.Discovery())
		if err != nil {
			return err
		}
		c.kinds = restmapper.NewDiscoveryRESTMapper(groups)
		mapping, err = c.kinds.RESTMapping(kind.GroupKind(), kind.Version)
		return err
	})
	return mapping
}
