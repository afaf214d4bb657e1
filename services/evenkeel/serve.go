package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/telemetry"
)

const readyTimeout = 3 * time.Second

// daemon is what the commands that run until they are stopped have in common:
// the bus, telemetry and the --address server.
type daemon struct {
	bus       busFlags
	address   string
	profiling bool
	// kube is the API server that readiness depends on, if there is one.
	kube *rest.Config
	// onDemand says that no service runs until somebody asks, and that the process only reads.
	onDemand bool
}

// declare adds the flags. Only `run` listens by default, so that single services can share a host.
func (d *daemon) declare(cmd *cobra.Command, address string) {
	d.bus.declare(cmd.Flags())
	d.bus.declareCopies(cmd.Flags())
	cmd.Flags().StringVar(&d.address, "address", address, "address of /metrics, /healthz, /health-check and /readyz; empty serves nothing")
	cmd.Flags().BoolVar(&d.profiling, "profiling", false, "serve Go's profiles under /debug/pprof/ on --address")
}

// serve runs work until it fails or the command is stopped.
func (d *daemon) serve(cmd *cobra.Command, work func(context.Context, service.Link) error) error {
	ctx, logger := cmd.Context(), slog.Default()
	signals, err := telemetry.Start(ctx, "evenkeel-"+cmd.Name(), logger)
	if err != nil {
		return err
	}
	defer signals.Stop(ctx)
	d.bus.waits = !d.bus.embeds // `run` is tried by hand, where a wrong address should show at once
	bus, err := d.bus.open(logger)
	if err != nil {
		return err
	}
	defer bus.close()
	if !d.onDemand {
		if err := bus.Bus.CheckServer(); err != nil {
			return err
		}
		if err := d.bus.serveReaders(bus); err != nil {
			return err
		}
	}
	tasks := []task{func(ctx context.Context) error { return work(ctx, bus.Link) }}
	if d.address != "" {
		api, err := apiReady(ctx, d.kube)
		if err != nil {
			return err
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", d.address)
		if err != nil {
			return fmt.Errorf("--address: %w", err)
		}
		routes := telemetry.Routes(signals.Metrics, bus.Health.Live, func() error { return errors.Join(d.ready(bus), api()) })
		if d.profiling {
			telemetry.AddProfiles(routes)
		}
		tasks = append(tasks, func(ctx context.Context) error { return telemetry.Serve(ctx, listener, routes) })
	}
	logger.Info("started", "command", cmd.Name(), "nats", redacted(bus.URL), "address", d.address)
	return together(ctx, tasks...)
}

func (d *daemon) ready(o *openBus) error {
	if !o.Bus.JetStream().Conn().IsConnected() {
		return errors.New("not connected to NATS")
	}
	if err := o.Health.Begun(); err != nil && !d.onDemand {
		return err
	}
	return o.Health.Ready()
}

// apiReady returns a check that asks the API server, if the command has one, whether it is ready.
func apiReady(ctx context.Context, config *rest.Config) (func() error, error) {
	if config == nil {
		return func() error { return nil }, nil
	}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("workload cluster: %w", err)
	}
	return func() error {
		ctx, cancel := context.WithTimeout(ctx, readyTimeout)
		defer cancel()
		if err := client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return fmt.Errorf("the API server is not ready: %w", err)
		}
		return nil
	}, nil
}

type task = func(context.Context) error

// together runs tasks until one fails or ctx ends, which is no failure.
func together(ctx context.Context, tasks ...task) error {
	group, running := errgroup.WithContext(ctx)
	for _, run := range tasks {
		group.Go(func() error { return run(running) })
	}
	if err := group.Wait(); ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		return err
	}
	return nil
}
