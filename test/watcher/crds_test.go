package watcher_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

func policy(kind, name, spec string) string {
	return fmt.Sprintf("apiVersion: evenkeel.dev/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}", kind, name, spec)
}

// install applies the CRDs. They would outlive the test, unless it calls the result.
func install(c *harness.Cluster) (uninstall func()) {
	names := []string{"computeclasses", "commitments", "reservations"}
	for _, name := range names {
		c.ApplyFiles("deploy/crds/" + name + ".yaml")
	}
	crds := c.Dynamic.Resource(schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	})
	return func() {
		for _, name := range names {
			c.Must(crds.Delete(c.T.Context(), name+".evenkeel.dev", metav1.DeleteOptions{}))
			c.Eventually("the CRD is gone", func() error {
				_, err := crds.Get(c.T.Context(), name+".evenkeel.dev", metav1.GetOptions{})
				return harness.Equal(apierrors.IsNotFound(err), true)
			})
		}
	}
}

func TestALateCRDIsPickedUpInSilence(t *testing.T) {
	c := harness.Bare(t)
	watcher := c.Service("watcher")
	l := follow(c)
	ofPolicy := func(p events.Problem) bool { return strings.Contains(p.Object, "evenkeel.dev") }
	c.Must(harness.Equal(slices.ContainsFunc(l.snapshot().Problems, ofPolicy), false))
	uninstall := install(c)
	c.Apply(policy("ComputeClass", "batch", "priorities: [{spot: true, storage: {bootDiskSize: 100}}]"))
	found, _ := l.await("the class", func(c events.Changes) bool { return len(c.ComputeClasses) == 1 })
	c.Must(harness.Equal(found.Problems, []events.Problem{
		{Object: "ComputeClass.evenkeel.dev/batch", Message: "evenkeel does not act on spec.priorities[0].storage"},
	}))
	uninstall()
	l.awaitRemoval("computeClasses", "ComputeClass.evenkeel.dev/batch")
	if watcher.Said("WARN") || watcher.Said("ERROR") {
		t.Error("a missing CRD was logged")
	}
}

func TestTheAPIServerRefusesInvalidPolicy(t *testing.T) {
	c := harness.Bare(t)
	defer install(c)()
	c.Apply(policy("ComputeClass", "good", `whenUnsatisfiable: ScaleUpAnyway, priorityDefaults: {location: {locationPolicy: ANY}},
		priorities: [{nodepools: [a]}, {machineType: n4-8, reservations: {affinity: Specific, specific: [{name: good}]}}]`))
	c.Apply(policy("Commitment", "good", "machineFamily: n4, cores: 8"))
	c.Apply(policy("Reservation", "good", "machineType: n4-8, zone: a, count: 2"))
	for _, bad := range [][3]string{
		{"ComputeClass", "priorities: [{}]", "at least 1 properties"},
		{"ComputeClass", "priorities: [{machineType: a, minCores: 2}]", "machineType excludes"},
		{"ComputeClass", "priorities: [{nodepools: [a], spot: true}]", "nodepools excludes"},
		{"ComputeClass", "priorities: [{priorityScore: 5}, {spot: true}]", "every rule or none"},
		{"ComputeClass", "priorities: [{reservations: {affinity: Specific}}]", "specific goes with"},
		{"ComputeClass", "priorityDefaults: {location: {locationPolicy: any}}", "locationPolicy"},
		{"ComputeClass", "autoscalingPolicy: {consolidationThreshold: 101}", "consolidationThreshold"},
		{"Commitment", "cores: 8", "machineFamily"},
		{"Reservation", "machineType: a, count: 0", "count"},
	} {
		if err := c.TryApply(policy(bad[0], "bad", bad[1])); err == nil || !strings.Contains(err.Error(), bad[2]) {
			t.Errorf("%s gave %v, want %q", bad[1], err, bad[2])
		}
	}
}
