package catalogue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// Feed is where a catalogue comes from. Its inventories hold only Catalogue, MachineTypes and Problems.
type Feed interface {
	Read(ctx context.Context) (provider.Inventory, error)
	// Watch reports soon, and again after each change, until ctx ends. What cannot be read again stands, beside a problem.
	// Recall returns what an earlier process last reported, if anything.
	Watch(ctx context.Context, recall func() provider.Inventory, report func(provider.Inventory))
}

// FileFeed is a catalogue file.
type FileFeed struct {
	Path string
	// Interval is the time between looks at whether it has changed.
	Interval time.Duration
}

// Read implements Feed.
func (f FileFeed) Read(context.Context) (provider.Inventory, error) { return ReadFile(f.Path) }

// Watch implements Feed.
func (f FileFeed) Watch(ctx context.Context, recall func() provider.Inventory, report func(provider.Inventory)) {
	var good provider.Inventory
	var read os.FileInfo
	for {
		// A ConfigMap's volume swaps in another file, and an editor may write to the same one.
		info, err := os.Stat(f.Path)
		if err != nil || read == nil || !os.SameFile(info, read) || !info.ModTime().Equal(read.ModTime()) || info.Size() != read.Size() {
			found, err := ReadFile(f.Path)
			if err == nil {
				good, read = found, info
			} else {
				if read = nil; good.Catalogue == nil {
					good = recall()
				}
				found = withProblem(good, err.Error()+"; the machine types last read are still used")
			}
			report(found)
		}
		if async.Sleep(ctx, f.Interval) != nil {
			return
		}
	}
}

func withProblem(inventory provider.Inventory, message string) provider.Inventory {
	inventory.Problems = append(slices.Clip(inventory.Problems), events.Problem{Object: Object, Message: message})
	return inventory
}

// CloudFeed is a provider's own catalogue.
type CloudFeed struct {
	Name  string
	Cloud provider.Cataloguer
	// Interval is the time between refreshes.
	Interval time.Duration
	Logger   *slog.Logger
}

// readTimeout bounds one refresh, with all its pages.
const readTimeout = 5 * time.Minute

// Read implements Feed. It leaves out the types that have no price.
func (f CloudFeed) Read(ctx context.Context) (provider.Inventory, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	types, err := f.Cloud.MachineTypes(ctx)
	types = slices.DeleteFunc(types, func(t events.MachineType) bool { return !slices.ContainsFunc(t.Zones, priced) })
	if err == nil && len(types) == 0 {
		err = errors.New("no machine type has a price")
	}
	if err != nil {
		return provider.Inventory{}, fmt.Errorf("read the machine types and prices of %s: %w", f.Name, err)
	}
	slices.SortFunc(types, byName)
	return provider.Inventory{Catalogue: &events.Catalogue{Source: f.Name, Refreshed: events.At(time.Now())}, MachineTypes: types}, nil
}

// Watch implements Feed. It reports an earlier process's prices at once, and then reads today's.
func (f CloudFeed) Watch(ctx context.Context, recall func() provider.Inventory, report func(provider.Inventory)) {
	var good provider.Inventory
	if last := recall(); last.Catalogue != nil && last.Catalogue.Source == f.Name && last.Catalogue.Refreshed != 0 {
		good = last
		report(good)
	}
	retries := wait.Backoff{Duration: min(f.Interval, 15*time.Second), Factor: 2, Steps: 20, Cap: min(f.Interval, 30*time.Minute)}
	for retry := retries.DelayFunc(); ; {
		pause := f.Interval
		switch found, err := f.Read(ctx); {
		case ctx.Err() != nil:
			return
		case err != nil:
			f.Logger.Warn("cannot refresh the catalogue; retrying", "error", err)
			report(withProblem(good, consequence(good.Catalogue)+": "+err.Error()))
			pause = retry()
		default:
			keepSpotPrices(found.MachineTypes, good.MachineTypes)
			good, retry = found, retries.DelayFunc()
			report(good)
		}
		if async.Sleep(ctx, pause) != nil {
			return
		}
	}
}

func consequence(last *events.Catalogue) string {
	if last == nil {
		return "there are no prices but those set by hand, and no group is created"
	}
	at := last.Refreshed.Std()
	return fmt.Sprintf("the prices of %s are still used, and are %.0f hours old", at.Format("2006-01-02 15:04 MST"), time.Since(at).Hours())
}

// keepSpotPrices undoes moves of under 2%, which would put every type in the log again at each refresh.
func keepSpotPrices(types, earlier []events.MachineType) {
	type offer struct{ name, zone string }
	known := map[offer]int64{}
	for _, t := range earlier {
		for _, z := range t.Zones {
			known[offer{t.Name, z.Zone}] = z.Spot
		}
	}
	for _, t := range types {
		for i, z := range t.Zones {
			if was := known[offer{t.Name, z.Zone}]; 50*max(z.Spot-was, was-z.Spot) < was {
				t.Zones[i].Spot = was
			}
		}
	}
}
