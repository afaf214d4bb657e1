// Package demo puts load on a simulated cluster, and tells what the log says happened.
package demo

import (
	"context"
	"io"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/report"
	"evenkeel.dev/evenkeel/services/internal/service"
)

// Show plays the scenes on a log that a grouper and a planner serve. With keep, load then rises and falls until ctx ends.
func Show(ctx context.Context, link service.Link, out io.Writer, keep bool) error {
	cluster, failure := newCluster(ctx, link)
	if failure != nil {
		return failure
	}
	err := service.Follow(ctx, link, func(ctx context.Context, log *service.Log) error {
		failure = (&show{narrator{cluster: cluster, log: log, out: out}}).play(ctx, keep)
		return nil // An error would start the show over.
	})
	if err != nil || ctx.Err() != nil {
		return err
	}
	return failure
}

type show struct{ narrator }

const (
	spotPerZone = 3
	burstPods   = 3 * spotPerZone * podsPerNode
	peakPods    = burstPods + 3*2*podsPerNode
	// readingTime is the pause before each scene.
	readingTime = 2500 * time.Millisecond
)

func (s *show) play(ctx context.Context, keep bool) error {
	for _, scene := range []func(context.Context) error{s.introduce, s.burst, s.stockOut} {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	if keep {
		return s.riseAndFall(ctx)
	}
	return s.conclude()
}

func (s *show) introduce(ctx context.Context) error {
	if err := s.until(ctx, "the node groups are known", func(now *state.State) bool { return now.Grouping != nil }); err != nil {
		return err
	}
	return s.print(func(p *report.Page) {
		p.Heading(report.Neutral, "evenkeel, on a simulated cluster")
		p.Line("The grouper and the planner are the real ones, and all that follows")
		p.Line("is read from their log. A ComputeClass says: spot first, then on-demand.")
		groupTable(p, s.log.State())
	})
}

func (s *show) burst(ctx context.Context) error {
	if err := s.scene(ctx, "1. A burst: %d pods of %dm CPU arrive, and there is no node", burstPods, podMilliCPU); err != nil {
		return err
	}
	return s.load(ctx, burstPods)
}

func (s *show) stockOut(ctx context.Context) error {
	if err := s.scene(ctx, "2. A stock-out: %d more pods arrive, and the cloud has no more spot machines", peakPods-burstPods); err != nil {
		return err
	}
	s.cluster.stockSpot(new(0))
	return s.load(ctx, peakPods)
}

func (s *show) conclude() error {
	return s.print(func(p *report.Page) {
		p.Heading(report.Neutral, "Next")
		p.Table(nil, []report.Row{
			{Cells: []string{"evenkeel demo --keep", "goes on, with load that rises and falls"}},
			{Cells: []string{"evenkeel plan", "says what it would do in your own cluster, and changes nothing"}},
		})
	})
}

func (s *show) riseAndFall(ctx context.Context) error {
	s.cluster.stockSpot(nil)
	for {
		for _, pods := range []int{burstPods / 3, peakPods, burstPods, peakPods + burstPods} {
			if err := s.scene(ctx, "The load goes from %d to %d pods (Ctrl-C ends the demo)", len(s.log.State().Pods), pods); err != nil {
				return err
			}
			if err := s.load(ctx, pods); err != nil {
				return err
			}
			if err := s.listen(ctx, 15*time.Second); err != nil {
				return err
			}
		}
	}
}

// load sets the number of pods, and waits until each has a node and no machine is in limbo.
func (s *show) load(ctx context.Context, pods int) error {
	s.cluster.scale(pods)
	err := s.until(ctx, "every pod has a node", func(now *state.State) bool {
		return len(now.Pods) == pods && len(now.Unbound) == 0 && len(now.Machines) == len(now.Nodes)
	})
	if err != nil {
		return err
	}
	return s.print(func(p *report.Page) {
		p.Heading(report.Good, "%s All %d pods have a node", s.stamp(events.At(time.Now())), pods)
		groupTable(p, s.log.State())
	})
}
