// Package subsets is the controller of UnitedDeployments: it runs one workload
// for each subset, and shares the replicas between them.
package subsets

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/united"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/controller"
)

const name = "subsets"

// Config is what Run needs.
type Config struct {
	Link service.Link
	Kube *rest.Config
	// DryRun holds changes back even if the cluster's settings do not.
	DryRun bool
}

// Run controls the cluster's UnitedDeployments until ctx ends. It waits for a CRD or a permission that is missing.
func Run(ctx context.Context, config Config) error {
	api, err := connect(config.Kube)
	if err != nil {
		return err
	}
	logger := cmp.Or(config.Link.Logger, slog.Default()).With("service", name)
	warner := controller.NewWarner(api.core, logger)
	return service.Lead(ctx, config.Link.Holding(service.NoPods), name, func(ctx context.Context, log *service.Log) error {
		return controller.Serve(ctx, log, logger, func(_ context.Context, journal *controller.Journal) controller.Service {
			return &leader{clients: api, logger: logger, journal: journal, warner: warner, forceDryRun: config.DryRun}
		})
	})
}

type clients struct {
	dynamic  dynamic.Interface
	metadata metadata.Interface
	core     typedcorev1.CoreV1Interface
	apps     typedappsv1.AppsV1Interface
}

func connect(config *rest.Config) (c clients, err error) {
	var errs [4]error
	c.dynamic, errs[0] = dynamic.NewForConfig(config)
	c.metadata, errs[1] = metadata.NewForConfig(config)
	c.core, errs[2] = typedcorev1.NewForConfig(kube.Protobuf(config))
	c.apps, errs[3] = typedappsv1.NewForConfig(kube.Protobuf(config))
	return c, cmp.Or(errs[:]...)
}

// leader is the active replica.
type leader struct {
	clients
	logger  *slog.Logger
	journal *controller.Journal
	warner  *controller.Warner
	// forceDryRun is Config.DryRun.
	forceDryRun bool

	view    atomic.Pointer[view]
	watches atomic.Pointer[watches]
}

// view is what the log says, in a form that any goroutine may read.
type view struct {
	dryRun   bool
	plan     *events.Plan
	forecast united.Forecast
}

// See implements controller.Service.
func (l *leader) See(s *state.State, _ []service.Entry) {
	old, dryRun := l.view.Load(), l.forceDryRun || s.Settings.DryRun
	if old != nil && old.plan == s.Plan && old.dryRun == dryRun {
		return
	}
	now := &view{dryRun, s.Plan, united.ForecastOf(s.Plan, s.Settings.Nodes.ProvisionTime)}
	l.view.Store(now)
	switch w := l.watches.Load(); {
	case w == nil:
	case old.dryRun != dryRun:
		w.wakeAll()
	default:
		w.wakeOwners(old.forecast)
		w.wakeOwners(now.forecast)
	}
}

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// usable says whether a CRD is one to work with. A real OpenKruise's UnitedDeployments are not.
func usable(definition metav1.Object) bool {
	switch definition.GetName() {
	case crdOf(united.Resource(united.Group)):
		return true
	case crdOf(united.Resource(united.KruiseGroup)):
		return definition.GetLabels()["evenkeel.dev/controller"] == name
	}
	for _, kind := range united.Kinds {
		if definition.GetName() == crdOf(kind.Resource) {
			return true
		}
	}
	return false
}

func crdOf(resource schema.GroupVersionResource) string { return resource.GroupResource().String() }

// Run implements controller.Service. It starts its watches over whenever the usable CRDs change.
func (l *leader) Run(ctx context.Context) {
	const usableKey = "usable"
	changed := make(chan struct{}, 1)
	crds := controller.NewCache(l.metadata.Resource(definitions), controller.Spec[*metav1.PartialObjectMetadata, bool]{
		What:    definitions.Resource,
		Keep:    func(o *metav1.PartialObjectMetadata) bool { return usable(o) },
		Index:   func(_ cache.ObjectName, ok bool) string { return map[bool]string{true: usableKey}[ok] },
		Changed: func(cache.ObjectName, *bool, *bool) { controller.Nudge(changed) },
	}, l.logger)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { crds.Run(ctx) })
	for await(ctx, crds.Filled()) {
		served := crds.Under(usableKey)
		term, end := context.WithCancel(ctx)
		running.Go(func() {
			defer end()
			for await(ctx, changed) {
				if !maps.Equal(served, crds.Under(usableKey)) {
					return
				}
			}
		})
		l.control(term, func(r schema.GroupVersionResource) bool { return served[cache.ObjectName{Name: crdOf(r)}] })
	}
}

// control works with the resources that are served, until ctx ends.
func (l *leader) control(ctx context.Context, served func(schema.GroupVersionResource) bool) {
	w := newWatches(ctx, l.clients, served, l.logger)
	if len(w.parents) == 0 {
		l.logger.Info("no UnitedDeployment CRD of evenkeel's is installed; waiting for one")
		<-ctx.Done()
		return
	}
	l.watches.Store(w)
	defer l.watches.Store(nil)
	defer w.start(ctx).Wait()
	if await(ctx, w.pods.Filled()) {
		w.queue.Work(ctx, l.logger, (&reconciler{l, w}).visit)
	}
}

// await says whether the signal came while ctx lasted.
func await(ctx context.Context, signal <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-signal:
	}
	return ctx.Err() == nil
}
