package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/services/internal/settings"
)

func newWatcher() *cobra.Command {
	var d daemon
	var providers providerFlags
	cmd := &cobra.Command{
		Use:   "watcher",
		Short: "Publish a cluster's objects and settings to its log",
		Args:  cobra.NoArgs,
	}
	d.declare(cmd, "")
	d.bus.declareRetention(cmd.Flags())
	providers.declare(cmd.Flags())
	given := settings.Declare(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if _, err := settings.Parse(*given); err != nil {
			return err
		}
		p := pipeline{Settings: *given}
		if p.Kube, p.Provider, err = providers.open(slog.Default()); err != nil {
			return err
		}
		return d.serve(cmd, p.watch)
	}
	return cmd
}
