package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/history"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/explain"
	"evenkeel.dev/evenkeel/services/internal/present/report"
	"evenkeel.dev/evenkeel/services/internal/service"
)

// foldTimeout bounds the reading of a log, which by itself retries for ever.
const foldTimeout = time.Minute

func newExplain() *cobra.Command {
	var e explainFlags
	cmd := &cobra.Command{
		Use:   "explain pod|node|group|buffer|quota|request|gang NAME",
		Short: "Say why a pod is pending, why a node stays, or why zones are uneven",
		Long: `Explain asks the planner about one object, and ends with what to do. It changes nothing.

It reads the current context, or files. There, waiting times count as passed and the
flags given here apply. With --nats-url it reads a running evenkeel's log, with its
flags, timers and orders, and so also says how long is left.`,
		Example: `  evenkeel explain pod shop/checkout-6d9f7-x2k4p
  evenkeel explain node worker-a-7hq2n --nats-url nats://localhost:4222
  evenkeel explain pod shop/checkout-6d9f7-x2k4p --at 03:10 --recording yesterday.evk
  evenkeel explain group workers-a -f cluster.yaml
  evenkeel explain pod checkout-6d9f7-x2k4p -n shop -o json`,
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return explain.Kinds, cobra.ShellCompDirectiveNoFileComp
		},
	}
	e.source.declare(cmd)
	e.bus.declare(cmd.Flags())
	cmd.Flags().StringVarP(&e.namespace, "pod-namespace", "n", "", "namespace of the object, if its name is not enough")
	cmd.Flags().StringVar(&e.recording, "recording", "", "read this recording, in place of a cluster or the bus")
	cmd.Flags().Var(&e.at, "at", "answer as of this time in the log: an age (90m, 1d), a time of day (03:10) or a date (2026-01-31 08:00)")
	output := declareOutput(cmd)
	declareRestOfRun(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		answer, err := withProgress(cmd, func(progress *report.Progress) (*explain.Answer, error) { return e.answer(cmd, args, progress) })
		if err != nil {
			return err
		}
		return report.Write(cmd.OutOrStdout(), *output, answer, explain.Lay)
	}
	return cmd
}

type explainFlags struct {
	source    sourceFlags
	bus       busFlags
	namespace string
	recording string
	at        moment
}

func (e *explainFlags) answer(cmd *cobra.Command, args []string, progress *report.Progress) (*explain.Answer, error) {
	// $NATS_URL yields to a source that the command line names.
	named := len(e.source.files) > 0 || cmd.Flags().Changed("kubeconfig") || cmd.Flags().Changed("context")
	fromLog := e.recording != "" || e.bus.url != "" || os.Getenv("NATS_URL") != "" && !named
	// A log has its own --namespace of the Lease and the ConfigMaps, so there the flag can mean only what it does to kubectl.
	if given := e.source.settings.Flags["namespace"]; fromLog && len(given) > 0 && e.namespace == "" {
		e.namespace = given[len(given)-1]
		delete(e.source.settings.Flags, "namespace")
	}
	q, err := e.question(args)
	if err != nil {
		return nil, err
	}
	if fromLog {
		if given := slices.Sorted(maps.Keys(e.source.settings.Flags)); len(given) > 0 {
			return nil, fmt.Errorf("--%s cannot apply to the bus, whose log has the cluster's own flags", given[0])
		}
		if e.recording != "" && (named || e.bus.url != "") {
			return nil, errors.New("--recording cannot be given with --nats-url, -f, --context or --kubeconfig")
		}
		if named {
			return nil, errors.New("--nats-url cannot be given with -f, --context or --kubeconfig")
		}
		progress.Step("reading the log")
		if e.recording != "" || e.at.text != "" {
			return e.askPast(cmd.Context(), q)
		}
		return e.askLog(cmd.Context(), q)
	}
	if e.at.text != "" {
		return nil, errors.New("--at needs a log: give --nats-url or --recording")
	}
	c, err := e.source.load(cmd, progress)
	if err != nil {
		return nil, err
	}
	progress.Step("planning")
	now := events.At(time.Now())
	q.TimersPassed = true
	answer, err := explain.Ask(state.Of(c.Snapshot, now), now, q)
	switch {
	case err != nil && c.Read != nil:
		return nil, fmt.Errorf("%w. %s", err, c.Read)
	case c.Read != nil:
		answer.FromFiles(c.Read, c.Gaps)
	}
	return answer, err
}

// question takes the forms that kubectl does: pod NAME, pods NAME and pod/NAME.
func (e *explainFlags) question(args []string) (explain.Question, error) {
	if len(args) == 1 {
		args = strings.SplitN(args[0], "/", 2)
	}
	if len(args) != 2 {
		return explain.Question{}, errors.New("give a kind and a name: evenkeel explain pod|node|group NAME")
	}
	kind, err := explain.KindOf(args[0])
	q := explain.Question{Kind: kind, Name: args[1]}
	namespaced := !slices.Contains([]string{"node", "group", "quota"}, kind)
	if namespaced && e.namespace != "" && !strings.Contains(q.Name, "/") {
		q.Name = e.namespace + "/" + q.Name
	}
	return q, err
}

func (e *explainFlags) askLog(ctx context.Context, q explain.Question) (answer *explain.Answer, err error) {
	ctx, stop := context.WithTimeout(ctx, foldTimeout)
	defer stop()
	err = e.bus.use(ctx, func(link service.Link, _ *bus.Stream) error {
		var failure error
		err := service.Follow(ctx, link, func(_ context.Context, log *service.Log) error {
			if failure = errors.New("the log has no snapshot yet; is the watcher running?"); log.State().Synced {
				answer, failure = explain.Ask(log.State(), events.At(time.Now()), q)
			}
			return nil
		})
		if answer == nil && failure == nil {
			return fmt.Errorf("cannot read the log: %w", cmp.Or(err, ctx.Err()))
		}
		return failure
	})
	return answer, err
}

func (e *explainFlags) askPast(ctx context.Context, q explain.Question) (answer *explain.Answer, err error) {
	ask := func(log history.Log, at time.Time) error {
		s, then, err := log.StateAt(at)
		if err != nil {
			return err
		}
		if answer, err = explain.Ask(s, then, q); err != nil {
			return fmt.Errorf("as of %s: %w", report.Stamp(then.Std()), err)
		}
		answer.Facts = slices.Insert(answer.Facts, 0, explain.Fact{Name: "as of", Value: report.Stamp(then.Std())})
		return nil
	}
	if e.recording == "" {
		at := e.at.after(time.Time{})
		err = e.bus.read(ctx, func(stream *bus.Stream) error {
			log, err := history.OfStream(ctx, stream, at)
			if err != nil {
				return err
			}
			return ask(log, at)
		})
		return answer, err
	}
	start, err := startOf(e.recording)
	if err == nil {
		err = readRecording(e.recording, func(r *bus.Recording) error { return ask(history.OfRecording(r), e.at.after(start)) })
	}
	return answer, err
}
