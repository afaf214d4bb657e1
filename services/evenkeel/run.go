package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/provider/catalogue"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/watcher"
)

func newRun() *cobra.Command {
	var d daemon
	var providers providerFlags
	var p pipeline
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Scale a cluster, with every service in this process",
		Example: `  evenkeel run --dry-run
  evenkeel run --cloud-config management.yaml --node-group-auto-discovery clusterapi:clusterName=shop --data-dir /var/lib/evenkeel`,
		Args: cobra.NoArgs,
	}
	d.declare(cmd, ":8085")
	d.bus.declareRetention(cmd.Flags())
	d.bus.declareEmbedded(cmd.Flags())
	providers.declare(cmd.Flags())
	p.actuator.declare(cmd.Flags())
	p.status.declare(cmd.Flags(), defaultStatusAddress)
	declareDropIn(cmd)
	given := settings.Declare(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		parsed, err := settings.Parse(*given)
		if err != nil {
			return err
		}
		p.Settings = *given
		if p.Kube, p.Provider, err = providers.open(slog.Default()); err != nil {
			return err
		}
		if p.Catalogue, err = providers.checkedCatalogue(p.Provider); err != nil {
			return err
		}
		d.kube = p.Kube
		if d.bus.url == "" && d.bus.dataDir == "" {
			if d.bus.stateDir, err = stateFolder(d.bus.cluster, p.Kube.Host, parsed.DryRun); err != nil {
				return err
			}
		}
		return d.serve(cmd, p.run)
	}
	return cmd
}

// pipeline is every service of one cluster.
type pipeline struct {
	Kube      *rest.Config
	Provider  cloud
	Catalogue catalogue.Feed
	Settings  events.Settings
	actuator  actuatorFlags
	status    statusFlag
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
		func(ctx context.Context) error { return p.scaleWorkloads(ctx, link) },
		func(ctx context.Context) error { return p.status.beside(ctx, link) },
	)
}

func (p *pipeline) watch(ctx context.Context, link service.Link) error {
	return watcher.Run(ctx, watcher.Config{Link: link, Kube: p.Kube, Provider: p.Provider, Catalogue: p.Catalogue, Settings: p.Settings})
}
