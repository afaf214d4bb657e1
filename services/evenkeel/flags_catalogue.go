package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/catalogue"
)

// catalogueFlags say where machine types and their prices come from.
type catalogueFlags struct {
	file    string
	refresh time.Duration
}

func (c *catalogueFlags) declare(f *pflag.FlagSet) {
	f.StringVar(&c.file, "catalogue", "", "file of machine types and prices, in place of the provider's; or none")
	f.DurationVar(&c.refresh, "catalogue-refresh-interval", 6*time.Hour, "time between reads of the provider's machine types and prices")
}

// catalogueOf returns nil if there is no catalogue. The provider's own may be nil.
func (p *providerFlags) catalogueOf(own provider.Cataloguer) catalogue.Feed {
	c := p.catalogue
	switch {
	case c.file == "none":
	case c.file != "":
		return catalogue.FileFeed{Path: c.file, Interval: min(c.refresh, 5*time.Second)}
	case own != nil:
		return catalogue.CloudFeed{Name: p.name, Cloud: own, Interval: c.refresh, Logger: slog.Default()}
	}
	return nil
}

// checkedCatalogue is catalogueOf for a service, which refuses to start with a file that it cannot read.
func (p *providerFlags) checkedCatalogue(machines cloud) (feed catalogue.Feed, err error) {
	if p.catalogue.refresh <= 0 {
		return nil, errors.New("--catalogue-refresh-interval must be above 0")
	}
	own, _ := machines.(provider.Cataloguer)
	feed = p.catalogueOf(own)
	if file, is := feed.(catalogue.FileFeed); is {
		_, err = catalogue.ReadFile(file.Path)
	}
	return feed, err
}

// addCatalogue reads it once. A cloud that does not give its prices is only a problem.
func (p *providerFlags) addCatalogue(ctx context.Context, snapshot *events.Changes, machines cloud) error {
	own, _ := machines.(provider.Cataloguer)
	feed := p.catalogueOf(own)
	if feed == nil {
		return nil
	}
	found, err := feed.Read(ctx)
	if _, is := feed.(catalogue.CloudFeed); is && err != nil {
		found.Problems, err = []events.Problem{{Object: catalogue.Object, Message: err.Error()}}, nil
	}
	kube.AddAll(snapshot, kube.InventoryFacts(found))
	return err
}
