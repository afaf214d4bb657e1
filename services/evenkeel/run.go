package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/provider/catalogue"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/proportional"
	"evenkeel.dev/evenkeel/services/subsets"
	"evenkeel.dev/evenkeel/services/watcher"
)

func newRun() *cobra.Command {
	var p pipeline
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Scale a cluster, with every service in this process",
		Example: `  evenkeel run --dry-run
  evenkeel run --cloud-config management.yaml --node-group-auto-discovery clusterapi:clusterName=shop --data-dir /var/lib/evenkeel`,
		Args: cobra.NoArgs,
	}
	p.declareWatcher(cmd, ":8085")
	bus := &p.daemon.bus
	bus.declareEmbedded(cmd.Flags())
	p.actuator.declare(cmd.Flags())
	p.status.declare(cmd.Flags(), defaultStatusAddress)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		err := p.openWatcher()
		if err == nil && bus.url == "" && bus.dataDir == "" {
			bus.stateDir, err = stateFolder(bus.cluster, p.daemon.kube.Host, p.dryRun)
		}
		if err != nil {
			return err
		}
		return p.daemon.serve(cmd, p.run)
	}
	return cmd
}

// pipeline is the services of one cluster that talk to it. A command declares the flags of those that it runs.
type pipeline struct {
	daemon    daemon
	providers providerFlags
	settings  *events.Settings
	actuator  actuatorFlags
	status    statusFlag

	provider  cloud
	catalogue catalogue.Feed
	// dryRun is told to each service directly, since until the watcher's first snapshot the log has the last run's settings.
	dryRun bool
}

func (p *pipeline) declareWatcher(cmd *cobra.Command, address string) {
	p.daemon.declare(cmd, address)
	p.daemon.bus.declareRetention(cmd.Flags())
	p.providers.declare(cmd.Flags())
	declareDropIn(cmd)
	p.settings = settings.Declare(cmd.Flags())
}

// openWatcher checks the flags of declareWatcher. It makes no request.
func (p *pipeline) openWatcher() error {
	parsed, err := settings.Parse(*p.settings)
	if err != nil {
		return err
	}
	p.dryRun = parsed.DryRun
	if p.daemon.kube, p.provider, err = p.providers.open(slog.Default()); err != nil {
		return err
	}
	p.catalogue, err = p.providers.checkedCatalogue(p.provider)
	return err
}

// run runs the services until ctx ends.
func (p *pipeline) run(ctx context.Context, link service.Link) error {
	if link.Sole { // spares the others the wait for the watcher to do it
		if _, err := link.Create(ctx); err != nil {
			return err
		}
	}
	link.Decoder = new(service.Decoder)
	return together(ctx,
		func(ctx context.Context) error { return p.watch(ctx, link) },
		func(ctx context.Context) error { return runGrouper(ctx, link) },
		func(ctx context.Context) error { return runPlanner(ctx, link) },
		func(ctx context.Context) error { return p.act(ctx, link) },
		func(ctx context.Context) error {
			return proportional.Run(ctx, proportional.Config{Link: link, Kube: p.daemon.kube, DryRun: p.dryRun})
		},
		func(ctx context.Context) error {
			return subsets.Run(ctx, subsets.Config{Link: link, Kube: p.daemon.kube, DryRun: p.dryRun})
		},
		func(ctx context.Context) error { return p.status.beside(ctx, link) },
	)
}

func (p *pipeline) watch(ctx context.Context, link service.Link) error {
	config := watcher.Config{Link: link, Kube: p.daemon.kube, Provider: p.provider, Catalogue: p.catalogue, Settings: *p.settings}
	return watcher.Run(ctx, config)
}
