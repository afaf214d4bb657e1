package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"evenkeel.dev/evenkeel/services/evenkeel/internal/replay"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

func newReplay() *cobra.Command {
	var publishing publishFlags
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Make a recording's decisions again, with the same or other flags",
		Long: `Replay needs no cluster and no server. It fails if any grouping or plan differs from the
recorded one. Given scaling flags, it shows how the decisions and their price would differ.`,
		Example: `  evenkeel replay yesterday.evk
  evenkeel replay yesterday.evk --balance-similar-node-groups=false
  evenkeel replay yesterday.evk --publish --nats-url nats://localhost:4222 --without planner`,
		Args: cobra.ExactArgs(1),
	}
	options := declareOutput(cmd)
	publishing.declare(cmd)
	given := settings.Declare(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, err := settings.Parse(*given); err != nil {
			return err
		}
		if err := publishing.check(len(given.Flags) > 0); err != nil {
			return err
		}
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		if publishing.wanted {
			return publishing.publish(cmd, file)
		}
		result, err := withProgress(cmd, func(progress *report.Progress) (*replay.Result, error) {
			progress.Step("replaying")
			return replay.Run(cmd.Context(), file, given.Flags)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		if err := report.Write(cmd.OutOrStdout(), *options, result, replay.Table); err != nil {
			return err
		}
		if len(result.Differences) > 0 && len(given.Flags) == 0 {
			return fmt.Errorf("%s does not replay identically", args[0])
		}
		return nil
	}
	return cmd
}

type publishFlags struct {
	wanted    bool
	bus       busFlags
	publisher replay.Publisher
}

func (p *publishFlags) declare(cmd *cobra.Command) {
	f := cmd.Flags()
	f.BoolVar(&p.wanted, "publish", false, "publish the recording's events to NATS instead, to test a service alone")
	f.StringSliceVar(&p.publisher.Without, "without", nil, "with --publish, the services whose events to leave out")
	f.Float64Var(&p.publisher.Speed, "speed", 1, "with --publish, how many times faster than recorded; 0 does not wait at all")
	p.bus.declare(f)
}

func (p *publishFlags) check(changesFlags bool) error {
	switch {
	case !p.wanted && (p.bus.url != "" || len(p.publisher.Without) > 0):
		return errors.New("--nats-url and --without need --publish")
	case p.wanted && changesFlags:
		return errors.New("--publish sends the recorded settings, and takes no scaling flags")
	case p.publisher.Speed < 0:
		return errors.New("--speed cannot be negative")
	}
	return nil
}

func (p *publishFlags) publish(cmd *cobra.Command, file *os.File) error {
	open, err := p.bus.open(slog.Default())
	if err != nil {
		return err
	}
	defer open.close()
	p.publisher.Link = open.Link
	published, err := p.publisher.Publish(cmd.Context(), file)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Published %s as cluster %s\n", report.Count(published, "event"), open.Cluster)
	return nil
}
