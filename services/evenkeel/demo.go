package main

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"evenkeel.dev/evenkeel/services/internal/demo"
	"evenkeel.dev/evenkeel/services/internal/memapi"
	"evenkeel.dev/evenkeel/services/internal/provider/clusterapi"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/sandbox"
)

func newDemo() *cobra.Command {
	var keep bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch evenkeel scale a simulated cluster; needs nothing installed",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			logger := slog.Default()
			if !cmd.Flags().Changed("v") {
				logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
				klog.SetSlogLogger(logger)
			}
			return runDemo(cmd.Context(), logger, cmd.OutOrStdout(), keep)
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "go on, with load that rises and falls")
	return cmd
}

func runDemo(ctx context.Context, logger *slog.Logger, out io.Writer, keep bool) error {
	api, err := memapi.Start()
	if err != nil {
		return err
	}
	defer api.Close()
	bus, err := (&busFlags{cluster: defaultCluster, embeds: true}).open(logger)
	if err != nil {
		return err
	}
	defer bus.close()

	ctx, end := context.WithCancel(ctx)
	defer end()
	ready := make(chan struct{})
	cloud := sandbox.Config{
		Kube: api.Config(), Logger: logger, Ready: func() { close(ready) },
		Timing: sandbox.Timing{Boot: 1500 * time.Millisecond, Ready: 500 * time.Millisecond, Delete: 500 * time.Millisecond},
	}
	return together(ctx,
		func(ctx context.Context) error { return sandbox.Run(ctx, cloud) },
		func(ctx context.Context) error {
			select {
			case <-ctx.Done():
				return nil
			case <-ready:
			}
			show, err := demo.Prepare(ctx, api.Config(), out)
			if err != nil {
				return err
			}
			return together(ctx,
				func(ctx context.Context) error { return runDemoPipeline(ctx, api.Config(), bus.Link) },
				func(ctx context.Context) error {
					err := show.Show(ctx, bus.Link, keep)
					if err == nil {
						end()
					}
					return err
				})
		})
}

func runDemoPipeline(ctx context.Context, kube *rest.Config, link service.Link) error {
	machines, err := clusterapi.New(clusterapi.Config{Management: kube, Logger: link.Logger})
	if err != nil {
		return err
	}
	p := pipeline{Kube: kube, Provider: machines, Settings: demo.Settings}
	if _, err := link.Create(ctx); err != nil {
		return err
	}
	return together(ctx,
		func(ctx context.Context) error { return p.watch(ctx, link) },
		func(ctx context.Context) error { return runGrouper(ctx, link) },
		func(ctx context.Context) error { return runPlanner(ctx, link) },
		func(ctx context.Context) error { return p.act(ctx, link) },
	)
}
