package main

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/services/internal/service/store"
)

func newRepair() *cobra.Command {
	return &cobra.Command{
		Use:   "repair STORE_DIR",
		Short: "Repair the logs in the store of a single NATS server that is stopped",
		Long: `Repair saves every event that is still whole, and says in the log what was lost.
It first copies each damaged file to STORE_DIR/damaged, and changes nothing in a sound store.
The chart and "evenkeel run" do this by themselves at each start.`,
		Example: "  evenkeel repair /var/lib/nats",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if _, err := os.ReadDir(args[0]); err != nil {
				return err
			}
			return store.Repair(args[0], "", slog.Default())
		},
	}
}
