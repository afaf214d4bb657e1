package main

import (
	"context"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/subsets"
)

func newSubsets() *cobra.Command {
	var (
		d      daemon
		kube   kubeFlags
		config subsets.Config
	)
	cmd := &cobra.Command{
		Use:   "subsets",
		Short: "Run UnitedDeployments: one workload for each zone or kind of capacity",
		Long: `The subsets service shares a UnitedDeployment's replicas between its subsets. It
starts once the cluster's watcher has put the settings in the log, and follows the
planner's word on which pods can get a node if there is a planner.`,
		Example: "  evenkeel subsets --nats-url nats://localhost:4222 --cluster-name shop",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Kube, err = kube.config(); err != nil {
				return err
			}
			return d.serve(cmd, func(ctx context.Context, link service.Link) error {
				config.Link = link
				return subsets.Run(ctx, config)
			})
		},
	}
	d.declare(cmd, "")
	kube.declare(cmd.Flags())
	cmd.Flags().BoolVar(&config.DryRun, "dry-run", false, "change nothing, even if the cluster is not in dry-run")
	return cmd
}
