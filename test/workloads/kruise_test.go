package workloads_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/test/harness"
)

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// define installs a kind of OpenKruise's, with no controller behind it.
func define(c *harness.Cluster, kind, version string) schema.GroupVersionResource {
	plural := strings.ToLower(kind) + "s"
	c.Apply(fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.apps.kruise.io}
spec:
  group: apps.kruise.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions: [{name: %[3]s, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, kind, plural, version))
	return schema.GroupVersionResource{Group: kruise, Version: version, Resource: plural}
}

func labelKruiseCRD(c *harness.Cluster, jsonValue string) {
	patch := []byte(`{"metadata":{"labels":{"evenkeel.dev/controller":` + jsonValue + `}}}`)
	_, err := c.Dynamic.Resource(definitions).Patch(c.T.Context(), "uniteddeployments."+kruise, types.MergePatchType, patch,
		metav1.PatchOptions{})
	c.Must(err)
}

// written checks some fields of a resource's objects, by subset.
func written(c *harness.Cluster, resource schema.GroupVersionResource, want string, fields ...string) func() error {
	return func() error {
		list, err := c.Dynamic.Resource(resource).Namespace(harness.Namespace).List(c.T.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		got := map[string][]any{}
		for _, o := range list.Items {
			for _, field := range fields {
				value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split("spec."+field, ".")...)
				got[o.GetLabels()[subsetLabel]] = append(got[o.GetLabels()[subsetLabel]], value)
			}
		}
		return harness.Equal(fmt.Sprint(got), "map["+want+"]")
	}
}

func TestKruiseKindsAndCRDsThatComeLater(t *testing.T) {
	c := harness.Bare(t)
	c.ApplyFiles(ourCRD)
	c.ApplyFiles(kruiseCRD)
	labelKruiseCRD(c, "null")
	theirs := united{c: c, name: "theirs", group: kruise, replicas: 1, subsets: []string{"{name: a}"}}
	theirs.apply()
	u := united{
		c: c, name: "game", template: "cloneSetTemplate", replicas: 5, partitions: "a: 2",
		subsets: []string{"{name: a, maxReplicas: 3}", "{name: b}"}, extra: "updateStrategy: {type: InPlaceIfPossible}",
	}
	u.apply()
	startSubsets(c)
	u.waitCondition("SpecValid", metav1.ConditionFalse, "needs the CRD clonesets.apps.kruise.io")

	cloneSets := define(c, "CloneSet", "v1alpha1")
	c.Eventually("the CloneSets are written", written(c, cloneSets,
		"a:[3 map[partition:2 type:InPlaceIfPossible] map[app:game apps.kruise.io/subset-name:a]] "+
			"b:[2 map[partition:0 type:InPlaceIfPossible] map[app:game apps.kruise.io/subset-name:b]]",
		"replicas", "updateStrategy", "selector.matchLabels"))

	advancedSets := define(c, "StatefulSet", "v1beta1")
	u.template, u.extra = "advancedStatefulSetTemplate", "reserveOrdinals: [1]"
	u.apply()
	c.Eventually("the Advanced StatefulSets are written", written(c, advancedSets,
		"a:[3 2 [1]] b:[2 0 [1]]", "replicas", "updateStrategy.rollingUpdate.partition", "reserveOrdinals"))
	c.Eventually("the CloneSets are gone", written(c, cloneSets, "", "replicas"))

	c.Must(theirs.runs("")())
	c.Must(harness.Equal(theirs.status(), status{}))
	labelKruiseCRD(c, `"subsets"`)
	theirs.waitRuns("pending:1")
}
