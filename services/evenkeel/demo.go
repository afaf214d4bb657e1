package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/services/evenkeel/internal/demo"
	"evenkeel.dev/evenkeel/services/internal/present/report"
	"evenkeel.dev/evenkeel/services/status"
)

func newDemo() *cobra.Command {
	var keep bool
	var recording string
	var address statusFlag
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch evenkeel scale a simulated cluster; needs nothing installed",
		Example: `  evenkeel demo
  evenkeel demo --keep --record demo.evk`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			logger := slog.Default()
			if !cmd.Flags().Changed("v") {
				logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
			}
			return runDemo(cmd.Context(), logger, cmd.OutOrStdout(), keep, address, recording)
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "go on, with load that rises and falls, and serve the status page")
	cmd.Flags().StringVar(&recording, "record", "", "file to save the run to when it ends, for replay and audit")
	cmd.Flags().StringVar((*string)(&address), "status-address", "127.0.0.1:0", "with --keep, address of the status page, which has no login")
	return cmd
}

func runDemo(ctx context.Context, logger *slog.Logger, out io.Writer, keep bool, address statusFlag, recording string) error {
	bus, err := (&busFlags{cluster: defaultCluster, embeds: true}).open(logger)
	if err != nil {
		return err
	}
	defer bus.close()
	bus.Replica = "demo" // keeps the host's name out of a recording
	log, err := bus.Create(ctx)
	if err != nil {
		return err
	}
	playing, end := context.WithCancel(ctx)
	defer end()
	tasks := []task{
		func(ctx context.Context) error { return runGrouper(ctx, bus.Link) },
		func(ctx context.Context) error { return runPlanner(ctx, bus.Link) },
		func(ctx context.Context) error {
			defer end()
			return demo.Show(ctx, bus.Link, out, keep)
		},
	}
	if keep {
		listener, err := address.listen(ctx, bus.Link)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, demoHints, bus.URL, os.Args[0], listener.Addr())
		tasks = append(tasks, func(ctx context.Context) error {
			return status.Run(ctx, status.Config{Link: bus.Link, Listener: listener})
		})
	}
	if err := together(playing, tasks...); err != nil || recording == "" {
		return err
	}
	// With --keep it is a signal that ends the demo.
	messages, err := saveRecording(context.WithoutCancel(ctx), log, recording, time.Time{}, time.Time{})
	if err != nil {
		return fmt.Errorf("--record: %w", err)
	}
	fmt.Fprintf(out, "\nSaved %s to %s\n", report.Count(messages, "event"), recording)
	return nil
}

const demoHints = `The status page is at http://%[3]s
The log is at %[1]s, on the subjects evenkeel.default.>. In another terminal, try:
  %[2]s explain group spot-a --nats-url %[1]s
  %[2]s audit --nats-url %[1]s --follow
  %[2]s record --nats-url %[1]s demo.evk
  %[2]s replay demo.evk --max-nodes-total 6

`
