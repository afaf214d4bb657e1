package main

//go:generate go test -run FlagsPageIsCurrent|ChartKnowsEveryFlag -update

import (
	"log/slog"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"evenkeel.dev/evenkeel/services/evenkeel/internal/dropin"
)

// declareDropIn adds the flags of Cluster Autoscaler that evenkeel does not honour.
func declareDropIn(cmd *cobra.Command) {
	dropin.Declare(cmd.Flags())
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error { return check(cmd, dropin.WithoutProgram(args)) }
	}
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return dropin.Check(cmd.Flags(), slog.Default()) }
}

// declareRestOfRun lets a command that only looks take the arguments of `run`, and
// so Cluster Autoscaler's. Those that it lacks are checked, and change no decision.
func declareRestOfRun(cmd *cobra.Command) {
	declareDropIn(cmd)
	newRun().Flags().VisitAll(func(flag *pflag.Flag) {
		if cmd.Flags().Lookup(flag.Name) == nil {
			flag.Hidden = true
			cmd.Flags().AddFlag(flag)
		}
	})
}
