package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

func newRecord() *cobra.Command {
	var buses busFlags
	var span spanFlags
	cmd := &cobra.Command{
		Use:     "record FILE",
		Short:   "Save a stretch of the log, for replay and audit",
		Long:    "A recording starts with the last snapshot before --since, and holds the settings too.",
		Example: "  evenkeel record --nats-url nats://localhost:4222 --since 24h yesterday.evk",
		Args:    cobra.ExactArgs(1),
	}
	buses.declare(cmd.Flags())
	span.declare(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		since, until, err := span.resolve(time.Time{})
		if err != nil {
			return err
		}
		return buses.read(cmd.Context(), func(log *bus.Stream) error {
			messages, err := saveRecording(cmd.Context(), log, args[0], since, until)
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "Saved %s to %s\n", report.Count(messages, "event"), args[0])
			}
			return err
		})
	}
	return cmd
}

// saveRecording replaces the file only once the recording is whole.
func saveRecording(ctx context.Context, log *bus.Stream, path string, since, until time.Time) (int, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	messages, err := log.Record(ctx, file, since, until)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return 0, err
	}
	return messages, os.Rename(file.Name(), path)
}
