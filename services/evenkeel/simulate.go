package main

import (
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/backtest"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/history"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

func newSimulate() *cobra.Command {
	var compared []string
	cmd := &cobra.Command{
		Use:   "simulate RECORDING",
		Short: "Show what a recording's load would have cost under other settings",
		Long: `Simulate puts a recording's pods on a simulated cluster, with the real grouper and planner.
Orders are carried out, machines boot as long as they did, and stock-outs recur. Scaling
flags replace the recorded ones of the same name. It needs no cluster and no server.`,
		Example: `  evenkeel simulate week.evk --autoscaling-profile=optimize-utilization
  evenkeel simulate week.evk --compare=--scale-down-unneeded-time=2m --compare='--replace-nodes --replace-max-nodes=3' -o html >week.html`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringArrayVar(&compared, "compare", nil, "scaling flags for one run, on top of those for all (repeatable)")
	output := declareDocument(cmd)
	given := settings.Declare(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		runs, err := runsOf(given.Flags, compared)
		if err != nil {
			return err
		}
		result, err := withProgress(cmd, func(progress *report.Progress) (result *backtest.Result, err error) {
			err = readRecording(args[0], func(recording *bus.Recording) error {
				result, err = backtest.Simulate(history.OfRecording(recording), runs, progress.Step)
				return err
			})
			return result, err
		})
		if err != nil {
			return err
		}
		return writeDocument(cmd.OutOrStdout(), *output, result, backtest.Document(result))
	}
	return cmd
}

func runsOf(common backtest.Flags, compared []string) (runs []backtest.Flags, err error) {
	if len(compared) == 0 {
		compared = []string{""}
	}
	for _, line := range compared {
		set := pflag.NewFlagSet("compare", pflag.ContinueOnError)
		set.SetOutput(io.Discard)
		own := settings.Declare(set)
		if err := set.Parse(strings.Fields(line)); err != nil {
			return nil, fmt.Errorf("--compare %q: %w", line, err)
		}
		if set.NArg() > 0 {
			return nil, fmt.Errorf("--compare %q: %q is no flag", line, set.Arg(0))
		}
		flags := maps.Clone(common)
		maps.Copy(flags, own.Flags)
		runs = append(runs, flags)
	}
	return runs, nil
}
