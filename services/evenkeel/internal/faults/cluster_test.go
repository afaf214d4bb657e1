package faults_test

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// cluster is what the API server holds, by name. Its objects are read-only.
type cluster struct {
	pods                        map[string]*corev1.Pod
	nodes                       map[string]*corev1.Node
	sets                        map[string]*appsv1.ReplicaSet
	deployments                 map[string]*appsv1.Deployment
	budgets                     map[string]*policyv1.PodDisruptionBudget
	groups, machines, templates map[string]*unstructured.Unstructured
}

// apply takes nil for an object that has gone.
func (c *cluster) apply(kind, name string, o *unstructured.Unstructured) {
	switch kind {
	case "Pod":
		put(&c.pods, name, typed[corev1.Pod](o))
	case "Node":
		put(&c.nodes, name, typed[corev1.Node](o))
	case "ReplicaSet":
		put(&c.sets, name, typed[appsv1.ReplicaSet](o))
	case "Deployment":
		put(&c.deployments, name, typed[appsv1.Deployment](o))
	case "PodDisruptionBudget":
		put(&c.budgets, name, typed[policyv1.PodDisruptionBudget](o))
	case "MachineDeployment":
		put(&c.groups, name, o)
	case "Machine":
		put(&c.machines, name, o)
	case "SandboxMachineTemplate":
		put(&c.templates, name, o)
	}
}

// put makes a new map, so that a copy of a cluster never changes.
func put[T any](table *map[string]*T, name string, o *T) {
	next := map[string]*T{}
	maps.Copy(next, *table)
	if delete(next, name); o != nil {
		next[name] = o
	}
	*table = next
}

func typed[T any](o *unstructured.Unstructured) *T {
	if o == nil {
		return nil
	}
	converted := new(T)
	check(runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, converted))
	return converted
}

func byName[T any](table map[string]*T) (sorted []*T) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		sorted = append(sorted, table[name])
	}
	return sorted
}

func keep[T any](all []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !wanted(one) })
}

// podsOf leaves out those that are ending.
func (c cluster) podsOf(app string) []*corev1.Pod {
	return keep(byName(c.pods), func(p *corev1.Pod) bool { return p.Labels["app"] == app && p.DeletionTimestamp == nil })
}

func (c cluster) podsOn(node string) []*corev1.Pod {
	return keep(byName(c.pods), func(p *corev1.Pod) bool { return p.Spec.NodeName == node })
}

// isReady goes by the phase, which the sandbox sets with the condition.
func isReady(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodRunning && p.DeletionTimestamp == nil
}

func sizeOf(group *unstructured.Unstructured) int {
	size, _, _ := unstructured.NestedInt64(group.Object, "spec", "replicas") // absent is zero
	return int(size)
}

// isRefused says that the cloud had no stock for a machine, which so costs nothing and will never have a node.
func isRefused(machine *unstructured.Unstructured) bool {
	id, _, _ := unstructured.NestedString(machine.Object, "spec", "providerID") // absent is empty
	return id == "" && machine.GetDeletionTimestamp() == nil
}
