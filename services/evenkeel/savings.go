package main

import (
	"time"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/savings"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

func newSavings() *cobra.Command {
	var source sourceFlags
	cmd := &cobra.Command{
		Use:   "savings",
		Short: "Show what a cluster's nodes cost, and what they would cost with evenkeel",
		Long: `Savings reads a cluster, from the current context or from files, and plans it to the
end: idle nodes removed, pods repacked, and machine types chosen. It changes nothing.
Prices come from the node groups, the provider or --catalogue.`,
		Example: `  evenkeel savings --catalogue types.json
  evenkeel savings -f cluster.json --catalogue types.json --discount m6i=25 -o html >savings.html
  evenkeel savings --cloud-provider=gke --cloud-cluster=projects/shop/locations/europe-west1/clusters/shop`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	source.declare(cmd)
	output := declareDocument(cmd)
	declareRestOfRun(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result, err := withProgress(cmd, func(progress *report.Progress) (*savings.Report, error) {
			c, err := source.load(cmd, progress)
			if err != nil {
				return nil, err
			}
			estimate := savings.Estimate(c.Snapshot, events.At(time.Now()), progress.Step)
			estimate.Read = c.Read
			return estimate, nil
		})
		if err != nil {
			return err
		}
		return writeDocument(cmd.OutOrStdout(), *output, result, savings.Document(result))
	}
	return cmd
}
