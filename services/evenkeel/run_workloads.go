package main

import (
	"context"

	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/proportional"
	"evenkeel.dev/evenkeel/services/subsets"
)

// scaleWorkloads runs both workload services. They are told of dry-run directly,
// since until the watcher's first snapshot the log has the last run's settings.
func (p *pipeline) scaleWorkloads(ctx context.Context, link service.Link) error {
	given, err := settings.Parse(p.Settings)
	if err != nil {
		return err
	}
	return together(ctx,
		func(ctx context.Context) error {
			return proportional.Run(ctx, proportional.Config{Link: link, Kube: p.Kube, DryRun: given.DryRun})
		},
		func(ctx context.Context) error {
			return subsets.Run(ctx, subsets.Config{Link: link, Kube: p.Kube, DryRun: given.DryRun})
		},
	)
}
