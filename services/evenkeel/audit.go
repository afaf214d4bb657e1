package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/services/internal/present/audit"
	"evenkeel.dev/evenkeel/services/internal/service"
)

func newAudit() *cobra.Command {
	var buses busFlags
	var span spanFlags
	var config audit.Config
	var follow bool
	cmd := &cobra.Command{
		Use:   "audit [RECORDING]",
		Short: "List plans with their reasons and outcomes, from the bus or a recording",
		Example: `  evenkeel audit --nats-url nats://localhost:4222 --since 2h --workload shop/web
  evenkeel audit --nats-url nats://localhost:4222 --follow -o json`,
		Args: cobra.MaximumNArgs(1),
	}
	f := cmd.Flags()
	buses.declare(f)
	span.declare(f)
	f.StringVar(&config.Filter.Group, "group", "", "only this node group")
	f.StringVar(&config.Filter.Node, "node", "", "only this node, and why it stays")
	f.StringVar(&config.Filter.Workload, "workload", "", "only this workload, as [[Kind/]namespace/]name")
	f.BoolVarP(&follow, "follow", "f", false, "keep listing as decisions are made")
	f.VarP(&config.Options.Format, "output", "o", "table, json (one CloudEvent a line) or yaml")
	f.BoolVar(&config.Options.All, "all", false, "also list plans that say nothing new, and cut no table short")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config.Out, config.Notes = cmd.OutOrStdout(), cmd.ErrOrStderr()
		config.Filter.Since, config.Filter.Until = span.since.Time, span.until.Time
		if err := span.check(); err != nil {
			return err
		}
		if len(args) == 0 {
			return buses.read(cmd.Context(), func(log *bus.Stream) error { return auditLog(cmd.Context(), log, config, follow) })
		}
		if follow {
			return errors.New("--follow is for the bus, not for a recording")
		}
		return readRecording(args[0], func(recording *bus.Recording) error {
			config.Whole = recording.Start
			return audit.List(recording.Messages(), config)
		})
	}
	return cmd
}

func auditLog(ctx context.Context, log *bus.Stream, config audit.Config, follow bool) (err error) {
	if config.Whole, err = log.SnapshotAt(ctx, time.Time{}); err != nil {
		return err
	}
	err = audit.List(log.Read(ctx, bus.Query{Since: config.Filter.Since, Follow: follow}), config)
	if follow && ctx.Err() != nil {
		return nil //nolint:nilerr // A signal is the only way to stop following.
	}
	return err
}

// read opens the cluster's log for a command that ends by itself.
func (b *busFlags) read(ctx context.Context, use func(*bus.Stream) error) error {
	return b.use(ctx, func(_ service.Link, log *bus.Stream) error { return use(log) })
}

// use is read for a command that also needs the link.
func (b *busFlags) use(ctx context.Context, use func(service.Link, *bus.Stream) error) error {
	open, err := b.open(slog.Default())
	if err != nil {
		return err
	}
	defer open.close()
	log, err := open.Bus.Open(ctx, b.cluster)
	if errors.Is(err, bus.ErrNoLog) {
		if clusters, _ := open.Bus.Clusters(ctx); len(clusters) > 0 {
			return fmt.Errorf("%w; --cluster-name can be one of %v", err, clusters)
		}
	}
	if err != nil {
		return err
	}
	return use(open.Link, log)
}

func readRecording(path string, use func(*bus.Recording) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	recording, err := bus.OpenRecording(file)
	if err == nil {
		err = use(recording)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// spanFlags choose a stretch of time.
type spanFlags struct{ since, until moment }

func (s *spanFlags) declare(f *pflag.FlagSet) {
	f.Var(&s.since, "since", "start, as an age (90m) or a time (2026-01-31T08:00:00Z); without it, the start of the log")
	f.Var(&s.until, "until", "end, written as --since")
}

func (s *spanFlags) check() error {
	if !s.until.IsZero() && s.until.Before(s.since.Time) {
		return errors.New("--until is before --since")
	}
	return nil
}

type moment struct {
	time.Time
	text string
}

func (*moment) Type() string     { return "time" }
func (m *moment) String() string { return m.text }

func (m *moment) Set(text string) error {
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		m.Time = time.Now().Add(-age)
	} else if m.Time, err = time.Parse(time.RFC3339, text); err != nil {
		return errors.New("want an age such as 90m or 48h, or a time such as 2026-01-31T08:00:00Z")
	}
	m.text = text
	return nil
}
