// Package watcher tells the log what a cluster and its provider hold.
package watcher

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/catalogue"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const (
	heartbeatInterval = 10 * time.Second
	// maxMissedProbes in a row end the watches, which may be hanging on a dead connection.
	maxMissedProbes = 3
	// stalledAfter is how long a first list may go without progress and still be waited for.
	stalledAfter = 5 * time.Second
)

// Config is what the watcher reads, and where it writes.
type Config struct {
	Link     service.Link
	Kube     *rest.Config
	Provider provider.Source
	// Catalogue is nil if there is none.
	Catalogue catalogue.Feed
	Settings  events.Settings
}

// Run publishes snapshots, changes and heartbeats until ctx ends. It returns an
// error only for a configuration that cannot work.
func Run(ctx context.Context, config Config) error {
	parsed, err := settings.Parse(config.Settings)
	if err != nil {
		return err
	}
	reader, err := kube.NewReader(config.Kube, parsed.Namespace)
	if err != nil {
		return err
	}
	logger := config.Link.LoggerOf("watcher")
	return service.Announce(ctx, config.Link, "watcher", func(ctx context.Context, log *service.Log) error {
		if err := reader.Probe(ctx); err != nil {
			return err
		}
		m := newMirror()
		m.newStore().put("", kube.Converted{Facts: []kube.Fact{kube.SettingsFact(config.Settings)}})
		w := &watcher{reader: reader, mirror: m, problems: newReadProblems(m, logger), logger: logger}
		return w.run(ctx, config, log)
	})
}

// watcher lasts for one claim on the log.
type watcher struct {
	reader   *kube.Reader
	mirror   *mirror
	problems *readProblems
	logger   *slog.Logger
}

func (w *watcher) run(ctx context.Context, config Config, log *service.Log) error {
	tasks, ctx := errgroup.WithContext(ctx)
	var feeds []*feed
	for _, kind := range kube.Kinds {
		f := newFeed(w, withinLimit(kind))
		feeds = append(feeds, f)
		tasks.Go(func() error { return f.run(ctx) })
	}
	inventoried := make(chan struct{}, 1)
	tasks.Go(func() error { return w.followProvider(ctx, config.Provider, inventoried) })
	awaitCatalogue := w.followCatalogue(ctx, tasks, config)
	answers := make(chan struct{}, 1)
	tasks.Go(func() error { return w.probe(ctx, answers) })
	tasks.Go(func() error {
		if err := awaitFirstLists(ctx, feeds, inventoried); err != nil {
			return err
		}
		awaitCatalogue()
		p := &publisher{mirror: w.mirror, log: log, logger: w.logger, interval: snapshotInterval}
		return p.run(ctx, answers)
	})
	return tasks.Wait()
}

func (w *watcher) followProvider(ctx context.Context, source provider.Source, inventoried chan struct{}) error {
	store := w.mirror.newStore()
	err := source.Watch(ctx, func(inventory provider.Inventory) {
		urgent := map[events.Ref]bool{}
		for _, m := range inventory.Machines {
			if m.Failure != "" || m.Notice != nil {
				urgent[events.Ref{Field: state.FieldMachines, Key: m.ID}] = true
			}
		}
		store.replaceFacts(kube.InventoryFacts(fitInventory(inventory)), urgent)
		async.Signal(inventoried)
	})
	if err != nil {
		return fmt.Errorf("watch node groups: %w", err)
	}
	return nil
}

// awaitFirstLists waits for what is required, and for other kinds only while their lists advance.
func awaitFirstLists(ctx context.Context, feeds []*feed, inventoried chan struct{}) error {
	for _, f := range feeds {
		for waiting := true; waiting; {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-f.settled:
				waiting = false
			case <-time.After(stalledAfter / 10):
				waiting = f.kind.Need == kube.Required || time.Since(*f.advanced.Load()) < stalledAfter
			}
		}
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-inventoried:
		return nil
	}
}

// probe signals each time that the API server answers. Silence on the watches proves nothing.
func (w *watcher) probe(ctx context.Context, answers chan<- struct{}) error {
	ticks := time.Tick(heartbeatInterval)
	for missed := 0; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		}
		err := w.reader.Probe(ctx)
		if err == nil {
			missed = 0
			w.problems.clear("probe")
			async.Signal(answers)
			continue
		}
		if missed++; missed == maxMissedProbes || ctx.Err() != nil {
			return err
		}
		w.problems.report("probe", events.Problem{Object: kube.APIServer, Message: err.Error(), StopsScaleDown: true})
	}
}
