package clusterapi

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// feed is the informer of one kind in one namespace, or in all.
type feed struct {
	resource schema.GroupVersionResource
	store    cache.Store
	synced   cache.DoneChecker
	started  time.Time
	stop     context.CancelFunc

	mu  sync.Mutex
	err error // why it is not watching, if it is not
}

// startFeed wakes the source whenever the feed's objects or its error change.
func (s *source) startFeed(ctx context.Context, resource schema.GroupVersionResource, namespace string) *feed {
	changed := func() { async.Signal(s.changed) }
	// The informer would log each retry; the feed's error is reported once instead.
	ctx, stop := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	f := &feed{resource: resource, started: time.Now(), stop: stop}
	note := func(err error) {
		// The informer gets over these at once, by listing afresh.
		relists := apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
		if relists || ctx.Err() != nil {
			return
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if apierrors.ReasonForError(err) != apierrors.ReasonForError(f.err) || (err == nil) != (f.err == nil) {
			f.err = err
			changed()
		}
	}
	client := s.watching.Resource(resource).Namespace(namespace)
	store, controller := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				list, err := client.List(ctx, options)
				if err != nil {
					note(err)
				}
				return list, err
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				w, err := client.Watch(ctx, options)
				note(err)
				return w, err
			},
		},
		Transform: func(o any) (any, error) {
			if u, ok := o.(*unstructured.Unstructured); ok {
				return s.decode(u), nil
			}
			return o, nil
		},
		Handler: onRealChange(changed),
	})
	f.store, f.synced = store, controller.HasSyncedChecker()
	s.workers.Go(func() { controller.RunWithContext(ctx) })
	s.workers.Go(func() {
		select {
		case <-f.synced.Done():
		case <-time.After(optionalWait):
			changed()
			cache.WaitFor(ctx, "", f.synced)
		case <-ctx.Done():
		}
		changed()
	})
	return f
}

func onRealChange(changed func()) cache.ResourceEventHandler {
	unversioned := func(o any) object {
		stripped := *o.(*object)
		stripped.ResourceVersion = ""
		return stripped
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { changed() },
		DeleteFunc: func(any) { changed() },
		UpdateFunc: func(before, after any) {
			if !reflect.DeepEqual(unversioned(before), unversioned(after)) {
				changed()
			}
		},
	}
}

func (f *feed) failure() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

func (f *feed) objects() []*object {
	items := f.store.List()
	objects := make([]*object, len(items))
	for i, item := range items {
		objects[i] = item.(*object)
	}
	return objects
}
