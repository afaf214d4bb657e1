// Package controller is what the services that reconcile Kubernetes objects share: small
// caches, a retrying queue, and a way to warn on an object.
package controller

import (
	"context"
	"log/slog"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Source is a client for one resource, whose lists are of type L.
type Source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Spec says what a Cache keeps (V) of which objects (O).
type Spec[O metav1.Object, V any] struct {
	// What names the resource in the log.
	What     string
	Selector string
	// Keep reduces an object. The cache holds nothing else of it but its name.
	Keep func(O) V
	// Index returns the key that Under finds an object by. It is optional, as is a key.
	Index func(cache.ObjectName, V) string
	// Changed is told the value before and after a change. One of them may be nil.
	Changed func(name cache.ObjectName, before, after *V)
}

// Cache follows one resource in every namespace.
type Cache[V any] struct{ informer cache.SharedIndexInformer }

type entry[V any] struct {
	name    cache.ObjectName
	version string
	value   V
}

// GetObjectMeta lets an informer treat the entry as an object, without the weight of one.
func (e *entry[V]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.name.Namespace, Name: e.name.Name, ResourceVersion: e.version}
}

const index = "index"

// NewCache returns a cache that fills once it runs. A resource that is missing or
// forbidden is logged once and tried again until it can be read.
func NewCache[L runtime.Object, O metav1.Object, V any](source Source[L], spec Spec[O, V], logger *slog.Logger) *Cache[V] {
	var said atomic.Bool
	informer := cache.NewSharedIndexInformerWithOptions(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = spec.Selector
			return source.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = spec.Selector
			w, err := source.Watch(ctx, options)
			if err == nil && said.CompareAndSwap(true, false) {
				logger.Info("resource can be watched again", "resource", spec.What)
			}
			return w, err
		},
	}, nil, cache.SharedIndexInformerOptions{ObjectDescription: spec.What, Indexers: cache.Indexers{index: spec.keys}})

	// These fail only on an informer that has been started.
	_ = informer.SetTransform(spec.reduce)
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		switch {
		case !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err):
			cache.DefaultWatchErrorHandler(ctx, r, err)
		case !said.Swap(true):
			logger.Warn("resource cannot be watched; what needs it is off until it can", "resource", spec.What, "error", err)
		}
	})
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(after any) { spec.tell(nil, after) },
		UpdateFunc: spec.tell,
		DeleteFunc: func(before any) { spec.tell(before, nil) },
	})
	return &Cache[V]{informer}
}

func (s Spec[O, V]) reduce(object any) (any, error) {
	if o, whole := object.(O); whole {
		return &entry[V]{cache.MetaObjectToName(o), o.GetResourceVersion(), s.Keep(o)}, nil
	}
	return object, nil
}

func (s Spec[O, V]) keys(object any) ([]string, error) {
	if e, ok := object.(*entry[V]); ok && s.Index != nil {
		if key := s.Index(e.name, e.value); key != "" {
			return []string{key}, nil
		}
	}
	return nil, nil
}

func (s Spec[O, V]) tell(before, after any) {
	if missed, ok := before.(cache.DeletedFinalStateUnknown); ok {
		before = missed.Obj
	}
	var name cache.ObjectName
	var values [2]*V
	for i, object := range []any{before, after} {
		if e, ok := object.(*entry[V]); ok {
			name, values[i] = e.name, &e.value
		}
	}
	s.Changed(name, values[0], values[1])
}

// Run keeps the cache current until ctx ends.
func (c *Cache[V]) Run(ctx context.Context) { c.informer.RunWithContext(ctx) }

// Filled is closed once the cache has held every object.
func (c *Cache[V]) Filled() <-chan struct{} { return c.informer.HasSyncedChecker().Done() }

// Get returns what is kept of one object.
func (c *Cache[V]) Get(name cache.ObjectName) (value V, found bool) {
	object, _, _ := c.informer.GetStore().GetByKey(name.String()) // a store in memory never fails
	if e, ok := object.(*entry[V]); ok {
		return e.value, true
	}
	return value, false
}

// Under returns the objects to which Spec.Index gave a key.
func (c *Cache[V]) Under(key string) map[cache.ObjectName]V {
	objects, _ := c.informer.GetIndexer().ByIndex(index, key) // the index exists
	values := make(map[cache.ObjectName]V, len(objects))
	for _, object := range objects {
		if e, ok := object.(*entry[V]); ok {
			values[e.name] = e.value
		}
	}
	return values
}
