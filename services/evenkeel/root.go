package main

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"evenkeel.dev/evenkeel/services/internal/present/report"
)

func newRoot() *cobra.Command {
	var logging logFlags
	root := &cobra.Command{
		Use:   "evenkeel",
		Short: "An autoscaler for Kubernetes that keeps zones level and explains every decision",
		Example: `  evenkeel plan                    # what would it do now?
  evenkeel explain pod shop/web    # why is a pod pending?
  evenkeel run --dry-run           # decide beside your autoscaler`,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: logging.install,
	}
	root.Version = release()
	logging.declare(root.PersistentFlags())
	addCommands(root, "Look at a cluster, and change nothing", newSavings(), newPlan(), newExplain(), newCatalogue())
	addCommands(root, "Scale a cluster", newRun(), newConvertValues())
	addCommands(root, "See what happened", newAudit(), newStatus(), newRecord(), newReplay(), newSimulate())
	addCommands(root, "Try it without a cloud", newDemo(), newSandbox())
	addCommands(root, "Run one service", newWatcher(), newGrouper(), newPlanner(), newActuator(), newProportional(), newSubsets())
	root.AddCommand(newRepair(), newVersion())
	groupFlagsInHelp(root)
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	return root
}

// debugVerbosity is above the --v=4 that Cluster Autoscaler's usual manifests give.
const debugVerbosity = 5

type logFlags struct {
	verbosity int
	format    string
}

func (l *logFlags) declare(f *pflag.FlagSet) {
	f.IntVarP(&l.verbosity, "v", "v", 0, "log verbosity; 5 or more adds debug messages")
	f.StringVar(&l.format, "logging-format", "text", "format of the log on stderr: text or json")
}

// install makes slog.Default the one logger, for the Kubernetes libraries too.
func (l *logFlags) install(cmd *cobra.Command, _ []string) error {
	options := &slog.HandlerOptions{Level: slog.LevelInfo}
	if l.verbosity >= debugVerbosity {
		options.Level = slog.LevelDebug
	}
	switch l.format {
	case "text":
		slog.SetDefault(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options)))
	case "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(report.PlainJSON{Writer: cmd.ErrOrStderr()}, options)))
	default:
		return fmt.Errorf("--logging-format: %q is neither text nor json", l.format)
	}
	klog.SetSlogLogger(slog.Default())
	return nil
}
