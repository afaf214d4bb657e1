package watcher

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/service"
)

const (
	// catalogueWait is how long the first snapshot waits for a cloud's price list.
	catalogueWait = 10 * time.Second
	recallTimeout = 30 * time.Second
)

// followCatalogue keeps the machine types in a store of their own, since they change far less often than machines do.
// It returns a function that waits until the first snapshot would lose no prices.
func (w *watcher) followCatalogue(ctx context.Context, tasks *errgroup.Group, config Config) (await func()) {
	if config.Catalogue == nil {
		return func() {}
	}
	store := w.mirror.newStore()
	first, endWait := context.WithCancel(ctx)
	recall := sync.OnceValue(func() provider.Inventory {
		last := lastCatalogue(ctx, config.Link)
		time.AfterFunc(catalogueWait, endWait)
		return last
	})
	tasks.Go(func() error {
		defer endWait()
		config.Catalogue.Watch(ctx, recall, func(inventory provider.Inventory) {
			store.replaceFacts(kube.InventoryFacts(fitInventory(inventory)), nil)
			endWait()
		})
		return nil
	})
	return func() { <-first.Done() }
}

// lastCatalogue returns what the log has from the watcher before, or nothing.
func lastCatalogue(ctx context.Context, link service.Link) (last provider.Inventory) {
	ctx, cancel := context.WithTimeout(ctx, recallTimeout)
	defer cancel()
	link.Health = nil // the watcher is healthy without it
	_ = service.Follow(ctx, link.Holding(service.NoPods), func(_ context.Context, log *service.Log) error {
		s := log.State()
		if s.Catalogue != (events.Catalogue{}) {
			last.Catalogue = new(s.Catalogue)
		}
		for _, t := range s.MachineTypes {
			last.MachineTypes = append(last.MachineTypes, *t)
		}
		return nil
	})
	return last
}
