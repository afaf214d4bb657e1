// Package subsets is the controller of UnitedDeployments: it runs one workload
// for each subset, and shares the replicas between them.
package subsets

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/united"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/async"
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
	api, err := controller.Connect(config.Kube)
	if err != nil {
		return err
	}
	logger := cmp.Or(config.Link.Logger, slog.Default()).With("service", name)
	warner := controller.NewWarner(api.Core, logger)
	return service.Lead(ctx, config.Link.Holding(service.NoPods), name, func(ctx context.Context, log *service.Log) error {
		return controller.Serve(ctx, log, logger, func(_ context.Context, journal *controller.Journal) controller.Service {
			return &leader{Clients: api, logger: logger, journal: journal, warner: warner, forceDryRun: config.DryRun}
		})
	})
}

// leader is the active replica.
type leader struct {
	controller.Clients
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
	return slices.ContainsFunc(united.Kinds, func(kind *united.Kind) bool { return definition.GetName() == crdOf(kind.Resource) })
}

func crdOf(resource schema.GroupVersionResource) string { return resource.GroupResource().String() }

// Run implements controller.Service. It starts its watches over whenever the usable CRDs change.
func (l *leader) Run(ctx context.Context) {
	const usableKey = "usable"
	changed := make(chan struct{}, 1)
	crds := controller.NewCache(l.Metadata.Resource(definitions), controller.Spec[*metav1.PartialObjectMetadata, bool]{
		What:    definitions.Resource,
		Keep:    func(o *metav1.PartialObjectMetadata) bool { return usable(o) },
		Index:   func(_ cache.ObjectName, ok bool) string { return map[bool]string{true: usableKey}[ok] },
		Changed: func(cache.ObjectName, *bool, *bool) { async.Signal(changed) },
	}, l.logger)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { crds.Run(ctx) })
	for await(ctx, crds.Filled()) {
		served := crds.Under(usableKey)
		unchanged, end := context.WithCancel(ctx)
		running.Go(func() {
			defer end()
			for await(ctx, changed) {
				if !maps.Equal(served, crds.Under(usableKey)) {
					return
				}
			}
		})
		l.control(unchanged, func(r schema.GroupVersionResource) bool { return served[cache.ObjectName{Name: crdOf(r)}] })
	}
}

// control works with the resources that are served, until ctx ends.
func (l *leader) control(ctx context.Context, served func(schema.GroupVersionResource) bool) {
	w := newWatches(ctx, l.Clients, served, l.logger)
	if len(w.parents) == 0 {
		l.logger.Info("no UnitedDeployment CRD of evenkeel's is installed; waiting for one")
		<-ctx.Done()
		return
	}
	l.watches.Store(w)
	defer l.watches.Store(nil)
	defer async.Start(ctx, w.pods.Run)()
	for _, c := range w.parents {
		defer async.Start(ctx, c.Run)()
	}
	for _, c := range w.workloads {
		defer async.Start(ctx, c.Run)()
	}
	if await(ctx, w.pods.Filled()) {
		w.queue.Work(ctx, l.logger, (&reconciler{l, w}).reconcile)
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
