package sandbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// byParent indexes pods by their node, and Cluster API objects by their owner.
const byParent = "parent"

// store is a typed view of an informer's cache. Its objects are read-only.
type store[T any] struct{ cache.Indexer }

func (s store[T]) get(k key) (T, bool) {
	item, _, _ := s.GetByKey(k.cacheKey()) // An informer's cache returns no errors.
	typed, ok := item.(T)
	return typed, ok
}

func (s store[T]) all() []T { return typed[T](s.List()) }

func (s store[T]) under(parent key) []T {
	items, _ := s.ByIndex(byParent, parent.String()) // Only an unknown index is an error.
	return typed[T](items)
}

func typed[T any](items []any) []T {
	result := make([]T, len(items))
	for i, item := range items {
		result[i], _ = item.(T)
	}
	return result
}

// byName sorts what is to be queued, so that the same changes lead to the same writes.
func byName[T metav1.Object](objects []T) []T {
	slices.SortFunc(objects, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return objects
}

type caches struct {
	objects    map[string]store[*object] // by kind
	nodes      store[*corev1.Node]
	pods       store[*corev1.Pod]
	daemonSets store[*appsv1.DaemonSet]
}

func nodeKey(name string) key { return key{kind: kindNode, name: name} }

func parentOf(item any) ([]string, error) {
	switch item := item.(type) {
	case *corev1.Pod:
		return []string{nodeKey(item.Spec.NodeName).String()}, nil
	case *object:
		if owner, ok := item.owner(); ok {
			return []string{owner.String()}, nil
		}
	}
	return nil, nil
}

func trim(item any) (any, error) {
	switch item := item.(type) {
	case *unstructured.Unstructured:
		return decode(item), nil
	case metav1.Object:
		item.SetManagedFields(nil)
	}
	return item, nil
}

// watch fills the caches, and from then on queues whatever a change may affect.
func (s *sandbox) watch(ctx context.Context, running *sync.WaitGroup) error {
	indexers := func() cache.Indexers { return cache.Indexers{byParent: parentOf} }
	informerOf := func(client rest.Interface, resource, fieldSelector string, kind runtime.Object) cache.SharedIndexInformer {
		selected := func(o *metav1.ListOptions) { o.FieldSelector = fieldSelector }
		return cache.NewSharedIndexInformer(cache.NewFilteredListWatchFromClient(client, resource, "", selected), kind, 0, indexers())
	}
	nodes := informerOf(s.kube.CoreV1().RESTClient(), "nodes", "", &corev1.Node{})
	daemonSets := informerOf(s.kube.AppsV1().RESTClient(), "daemonsets", "", &appsv1.DaemonSet{})
	pods := informerOf(s.kube.CoreV1().RESTClient(), "pods", "spec.nodeName!=", &corev1.Pod{})
	s.seen = caches{
		objects: map[string]store[*object]{}, nodes: store[*corev1.Node]{nodes.GetIndexer()},
		pods: store[*corev1.Pod]{pods.GetIndexer()}, daemonSets: store[*appsv1.DaemonSet]{daemonSets.GetIndexer()},
	}
	informers := []cache.SharedIndexInformer{nodes, pods, daemonSets}
	errs := []error{handle(nodes, s.nodeChanged), handle(pods, s.podChanged), handle(daemonSets, s.daemonSetChanged)}
	for _, kind := range []string{kindDeployment, kindSet, kindPool, kindMachine} {
		informer := dynamicinformer.NewFilteredDynamicInformer(s.api.client, s.api.resource(kind), "", 0, indexers(), nil).Informer()
		s.seen.objects[kind] = store[*object]{informer.GetIndexer()}
		informers, errs = append(informers, informer), append(errs, handle(informer, s.objectChanged))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	var synced []cache.InformerSynced
	for _, informer := range informers {
		running.Go(func() { informer.RunWithContext(ctx) })
		synced = append(synced, informer.HasSynced)
	}
	cache.WaitForCacheSync(ctx.Done(), synced...)
	return ctx.Err()
}

// handle calls changed with nil for the side of a change on which the object does not exist.
func handle[T any](informer cache.SharedIndexInformer, changed func(before, after *T)) error {
	cast := func(item any) *T {
		if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = tombstone.Obj
		}
		typed, _ := item.(*T)
		return typed
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { changed(nil, cast(item)) },
		UpdateFunc: func(before, after any) { changed(cast(before), cast(after)) },
		DeleteFunc: func(item any) { changed(cast(item), nil) },
	})
	return errors.Join(err, informer.SetTransform(trim))
}

func (s *sandbox) objectChanged(before, after *object) {
	o := after
	if o == nil {
		o = before
	}
	group := s.groupOf(o)
	if o.Kind == kindMachine {
		s.queue.Add(o.key())
		if group != o.key() {
			// Machines change in crowds, and the group need only count them once.
			s.queue.AddAfter(group, 20*time.Millisecond)
		}
		return
	}
	s.queue.Add(group)
	if after == nil {
		s.queue.Add(o.key())
	} else if before != nil && !maps.Equal(before.Annotations, after.Annotations) {
		for _, machine := range byName(s.machinesOf(group)) {
			s.queue.Add(machine.key())
		}
	}
}

func (s *sandbox) nodeChanged(before, after *corev1.Node) {
	node := after
	if node == nil {
		node = before
	}
	if !ours(node) {
		return
	}
	if after == nil {
		s.goneNodes.Set(node.Name, nil, time.Hour)
	}
	if before == nil && s.NodeLeases {
		s.queue.Add(key{kind: kindLease, name: node.Name})
	}
	s.queue.Add(nodeKey(node.Name))
	if machine, ok := node.Annotations[machineAnnotation]; ok {
		s.queue.Add(key{kindMachine, node.Annotations[namespaceAnnotation], machine})
	}
	if before == nil || after == nil || isReady(before) != isReady(after) {
		for _, pod := range byName(s.seen.pods.under(nodeKey(node.Name))) {
			s.queue.Add(key{kindPod, pod.Namespace, pod.Name})
		}
	}
}

func (s *sandbox) podChanged(before, after *corev1.Pod) {
	if after != nil {
		s.queue.Add(key{kindPod, after.Namespace, after.Name})
	} else if owner := metav1.GetControllerOf(before); owner != nil && owner.Kind == "DaemonSet" {
		s.queue.Add(nodeKey(before.Spec.NodeName))
	}
}

func (s *sandbox) daemonSetChanged(_, _ *appsv1.DaemonSet) {
	for _, name := range s.seen.nodes.ListKeys() {
		s.queue.Add(nodeKey(name))
	}
}

// groupOf follows owners up to the object that an autoscaler would resize.
func (s *sandbox) groupOf(o *object) key {
	owner, ok := o.owner()
	if !ok {
		return o.key()
	}
	if set, ok := s.seen.objects[kindSet].get(owner); ok && owner.kind == kindSet {
		if deployment, ok := set.owner(); ok {
			return deployment
		}
	}
	return owner
}

func (s *sandbox) machinesOf(group key) []*object {
	machines := s.seen.objects[kindMachine].under(group)
	for _, set := range s.seen.objects[kindSet].under(group) {
		machines = append(machines, s.seen.objects[kindMachine].under(set.key())...)
	}
	return machines
}
