package watcher

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// installPoll is how often a missing custom resource is looked for. Watching for
// it would take a permission that Cluster Autoscaler's role lacks.
const installPoll = 3 * time.Second

var retries = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 10 * time.Second}

// feed keeps one kind's store current. It is the store of client-go's reflector,
// the half of an informer that lists and watches, so no whole object is kept.
type feed struct {
	*watcher
	kind  kube.Kind
	name  string
	store *store
	// settled gets a token once the first list has ended: for a required kind, well.
	settled  chan struct{}
	advanced atomic.Pointer[time.Time]
	// streaming says that the list under way comes from a watch that goes on after it.
	streaming atomic.Bool
}

func newFeed(w *watcher, kind kube.Kind) *feed {
	f := &feed{watcher: w, kind: kind, name: kind.Resource.String() + kind.Only, store: w.mirror.newStore(), settled: make(chan struct{}, 1)}
	f.advanced.Store(new(time.Now()))
	if kind.Need == kube.Protective || kind.Need == kube.Helpful {
		w.problems.expect(f.name+" list", w.reader.Problem(kind, errors.New("its first list has not ended")))
	}
	return f
}

func (f *feed) run(ctx context.Context) error {
	// Failures are reported once, as problems, and not on every attempt by client-go.
	quiet := logr.FromSlogHandler(slog.DiscardHandler)
	ctx = logr.NewContext(ctx, quiet)
	source := &cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}
	reflector := cache.NewReflectorWithOptions(source, nil, f, cache.ReflectorOptions{Name: f.name, Logger: &quiet, Backoff: &retries})
	for delay := retries.DelayFunc(); ; {
		pause := installPoll
		if kind, served := f.reader.Served(ctx, f.kind); !served {
			f.store.replace(nil)
			f.problems.clear(f.name)
			f.problems.clear(f.name + " list")
			async.Signal(f.settled)
		} else {
			f.kind.Resource = kind.Resource
			began := time.Now()
			f.fail(ctx, reflector.ListAndWatchWithContext(ctx))
			if time.Since(began) > time.Minute {
				delay = retries.DelayFunc()
			}
			pause = delay()
		}
		if err := async.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (f *feed) fail(ctx context.Context, err error) {
	// A custom resource that is not found is on its way in or out.
	if err == nil || ctx.Err() != nil || f.kind.Need == kube.Optional && apierrors.IsNotFound(err) {
		return
	}
	f.problems.report(f.name, f.reader.Problem(f.kind, err))
	f.problems.clear(f.name + " list")
	if f.kind.Need != kube.Required {
		async.Signal(f.settled)
	}
}

// list serves API servers that cannot stream a list.
func (f *feed) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	f.streaming.Store(false)
	var all internalversion.List
	var err error
	shapes := kube.Shapes{}
	all.ResourceVersion, err = f.reader.List(ctx, f.kind, func(o kube.Object) { all.Items = append(all.Items, f.convertListed(o, shapes)) })
	f.fail(ctx, err)
	return &all, err
}

func (f *feed) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	w, err := f.reader.Watch(ctx, f.kind, options)
	streams := ptr.Deref(options.SendInitialEvents, false)
	f.streaming.Store(streams)
	switch {
	case streams && err != nil:
		// Without its type, the error leads to a plain list, and not to retries that ignore ctx.
		return nil, errors.New(err.Error())
	case err != nil:
		f.fail(ctx, err)
	case !streams:
		f.problems.clear(f.name)
	}
	return w, err
}

// listed is an object of a list under way, already converted.
type listed struct {
	*metav1.TypeMeta // unused, but a list's items must be runtime.Objects
	key              string
	converted        kube.Converted
}

func (l *listed) DeepCopyObject() runtime.Object { return l } // it never changes

func (f *feed) convertListed(o kube.Object, shapes kube.Shapes) *listed {
	f.advanced.Store(new(time.Now()))
	converted := f.kind.Convert(o)
	shapes.Share(&converted)
	return &listed{key: cache.MetaObjectToName(o).String(), converted: converted}
}

// Transformer implements cache.TransformingStore, for streamed lists.
func (f *feed) Transformer() cache.TransformFunc {
	shapes := kube.Shapes{}
	return func(object any) (any, error) {
		if o, whole := object.(kube.Object); whole {
			return f.convertListed(o, shapes), nil
		}
		return object, nil
	}
}

// Replace implements cache.ReflectorStore.
func (f *feed) Replace(items []any, _ string) error {
	objects := make(map[string]kube.Converted, len(items))
	for _, item := range items {
		l := item.(*listed)
		objects[l.key] = l.converted
	}
	f.store.replace(objects)
	f.problems.clear(f.name + " list")
	if f.streaming.Load() {
		f.problems.clear(f.name)
	}
	async.Signal(f.settled)
	return nil
}

// Add implements cache.ReflectorStore.
func (f *feed) Add(object any) error { return f.Update(object) }

// Update implements cache.ReflectorStore.
func (f *feed) Update(object any) error {
	o := object.(kube.Object)
	f.store.put(cache.MetaObjectToName(o).String(), f.kind.Convert(o))
	return nil
}

// Delete implements cache.ReflectorStore.
func (f *feed) Delete(object any) error {
	f.store.put(cache.MetaObjectToName(object.(kube.Object)).String(), kube.Converted{})
	return nil
}

// Resync implements cache.ReflectorStore.
func (*feed) Resync() error { return nil }
