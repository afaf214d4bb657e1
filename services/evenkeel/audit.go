package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/history"
	"evenkeel.dev/evenkeel/services/internal/present/audit"
	"evenkeel.dev/evenkeel/services/internal/present/report"
	"evenkeel.dev/evenkeel/services/internal/service"
)

func newAudit() *cobra.Command {
	var a auditFlags
	cmd := &cobra.Command{
		Use:   "audit [RECORDING]",
		Short: "List plans with their reasons and outcomes, or add them up, from the bus or a recording",
		Example: `  evenkeel audit --nats-url nats://localhost:4222 --since 1d --summary
  evenkeel audit --nats-url nats://localhost:4222 --since 03:00 --until 03:30 --workload web -n shop
  evenkeel audit --nats-url nats://localhost:4222 --follow -o json`,
		Args: cobra.MaximumNArgs(1),
	}
	f, filter := cmd.Flags(), &a.config.Filter
	a.bus.declare(f)
	a.span.declare(f)
	f.StringVar(&filter.Group, "group", "", "only this node group")
	f.StringVar(&filter.Node, "node", "", "only this node, and why it stays")
	f.StringVar(&filter.Workload, "workload", "", "only this workload, as [[Kind/]namespace/]name")
	f.StringVar(&filter.Pod, "pod", "", "only this pod, as [namespace/]name, with when it waited, was bound and ended")
	f.StringVarP(&filter.Namespace, "namespace", "n", "", "only the pods and workloads of this namespace")
	f.BoolVar(&a.summary, "summary", false, "add up cost, nodes, stock-outs, pauses, evictions and waits")
	f.BoolVarP(&a.follow, "follow", "f", false, "keep listing as decisions are made")
	f.VarP(&a.config.Options.Format, "output", "o", "table, json (one CloudEvent a line) or yaml")
	f.BoolVar(&a.config.Options.All, "all", false, "also list plans that say nothing new, and cut no table short")
	for _, name := range []string{"group", "node", "workload", "pod", "namespace", "follow"} {
		cmd.MarkFlagsMutuallyExclusive("summary", name)
	}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.config.Out, a.config.Notes = cmd.OutOrStdout(), cmd.ErrOrStderr()
		if len(args) == 0 {
			return a.fromBus(cmd.Context())
		}
		return a.fromRecording(args[0])
	}
	return cmd
}

type auditFlags struct {
	bus             busFlags
	span            spanFlags
	config          audit.Config
	follow, summary bool
}

func (a *auditFlags) fromRecording(path string) error {
	if a.follow {
		return errors.New("--follow is for the bus, not for a recording")
	}
	var start time.Time
	var err error
	if a.span.since.daily || a.span.until.daily {
		if start, err = startOf(path); err != nil {
			return err
		}
	}
	if a.config.Filter.Since, a.config.Filter.Until, err = a.span.resolve(start); err != nil {
		return err
	}
	return readRecording(path, func(recording *bus.Recording) error {
		if a.summary {
			return a.summarise(history.OfRecording(recording))
		}
		a.config.Whole = recording.Start
		return audit.List(recording.Messages(), a.config)
	})
}

func (a *auditFlags) fromBus(ctx context.Context) (err error) {
	if a.config.Filter.Since, a.config.Filter.Until, err = a.span.resolve(time.Time{}); err != nil {
		return err
	}
	return a.bus.read(ctx, func(stream *bus.Stream) error {
		if !a.summary {
			return a.list(ctx, stream)
		}
		log, err := history.OfStream(ctx, stream, a.config.Filter.Since)
		if err != nil {
			return err
		}
		return a.summarise(log)
	})
}

func (a *auditFlags) summarise(log history.Log) error {
	summary, err := history.Summarise(log, a.config.Filter.Since, a.config.Filter.Until)
	if err != nil {
		return err
	}
	return report.Write(a.config.Out, a.config.Options, summary, history.Lay)
}

func (a *auditFlags) list(ctx context.Context, stream *bus.Stream) (err error) {
	if a.config.Whole, err = stream.SnapshotAt(ctx, time.Time{}); err != nil {
		return err
	}
	query := bus.Query{Since: a.config.Filter.Since, Follow: a.follow}
	// Only the snapshot before says whether the pod was waiting already.
	if a.config.Filter.Pod != "" && !query.Since.IsZero() {
		start, err := stream.SnapshotAt(ctx, query.Since)
		if err != nil {
			return err
		}
		if start > a.config.Whole {
			query.From = start
		} else {
			query.Since = time.Time{}
		}
	}
	err = audit.List(stream.Read(ctx, query), a.config)
	if a.follow && ctx.Err() != nil {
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
