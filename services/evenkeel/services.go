package main

import (
	"context"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/services/evenkeel/internal/heap"
	"evenkeel.dev/evenkeel/services/grouper"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/planner"
)

func newWatcher() *cobra.Command {
	var p pipeline
	cmd := &cobra.Command{
		Use:     "watcher",
		Short:   "Publish a cluster's objects and settings to its log",
		Example: "  evenkeel watcher --nats-url nats://localhost:4222 --cluster-name shop --scale-down-unneeded-time 5m",
		Args:    cobra.NoArgs,
	}
	p.declareWatcher(cmd, "")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := p.openWatcher(); err != nil {
			return err
		}
		return p.daemon.serve(cmd, p.watch)
	}
	return cmd
}

func newGrouper() *cobra.Command {
	return newFleetCommand("grouper", "Work out node templates and similar groups, for every cluster on the bus", runGrouper)
}

func newPlanner() *cobra.Command {
	return newFleetCommand("planner", "Decide which groups grow and which nodes go, for every cluster on the bus", runPlanner)
}

func runGrouper(ctx context.Context, link service.Link) error {
	return grouper.Run(ctx, grouper.Config{Link: link})
}

func runPlanner(ctx context.Context, link service.Link) error {
	return planner.Run(ctx, planner.Config{Link: link})
}

// newFleetCommand makes the command of a service that needs nothing but the bus.
func newFleetCommand(name, short string, run func(context.Context, service.Link) error) *cobra.Command {
	var d daemon
	cmd := &cobra.Command{Use: name, Short: short, Example: "  evenkeel " + name + " --nats-url nats://localhost:4222", Args: cobra.NoArgs}
	d.declare(cmd, "")
	only := cmd.Flags().Lookup("cluster-name")
	only.Usage, only.DefValue = "serve only this cluster, instead of a share of all", ""
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return d.serve(cmd, func(ctx context.Context, link service.Link) error {
			go heap.PaceReader(ctx, func() bool { return link.Health.Begun() == nil && link.Health.Ready() == nil })
			if only.Changed {
				return run(ctx, link)
			}
			return service.Fleet(ctx, link, name, run)
		})
	}
	return cmd
}
