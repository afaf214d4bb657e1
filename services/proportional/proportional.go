// Package proportional scales workloads with the size of the cluster.
package proportional

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/controller"
)

const (
	name = "proportional"
	// DefaultPeriod is cluster-proportional-autoscaler's poll period.
	DefaultPeriod = 10 * time.Second
	// silence is how long the watcher may say nothing before its nodes are no longer trusted.
	silence = time.Minute
)

// Config is what both Run and RunAlone need.
type Config struct {
	// Link may lack a bus for RunAlone.
	Link service.Link
	Kube *rest.Config
	// Period is the time to which the step limits apply. Zero is DefaultPeriod.
	Period time.Duration
	// Nodes selects the nodes that count. Nil selects all.
	Nodes labels.Selector
	// DryRun holds changes back even if the cluster's settings do not.
	DryRun bool
}

// Run scales the annotated workloads by the nodes in the log, until ctx ends.
// It waits for a permission that is missing.
func Run(ctx context.Context, config Config) error {
	base, err := newScaler(config)
	if err != nil {
		return err
	}
	return service.Lead(ctx, config.Link.Holding(service.NoPods), name, func(ctx context.Context, log *service.Log) error {
		return controller.Serve(ctx, log, base.logger, func(ctx context.Context, journal *controller.Journal) controller.Service {
			s := *base
			s.journal, s.memory = journal, recall(log.State().Checkpoints[name], journal, s.logger)
			return &leader{annotated: newAnnotated(ctx, &s)}
		})
	})
}

// leader is the active replica.
type leader struct{ *annotated }

// See implements controller.Service.
func (l *leader) See(s *state.State, entries []service.Entry) {
	next := view{dryRun: l.DryRun || s.Settings.DryRun, expires: s.Heard.Std().Add(silence)}
	old := l.view.Load()
	moved := old == nil || slices.ContainsFunc(entries, touchesNodes)
	if moved {
		next.nodes = l.selected(maps.Values(s.Nodes))
	} else {
		next.nodes = old.nodes
	}
	l.view.Store(&next)
	if moved || old.dryRun != next.dryRun || old.stale() {
		l.wakeAll()
	}
}

func touchesNodes(entry service.Entry) bool {
	switch body := entry.Body.(type) {
	case *events.SnapshotEnd:
		return true
	case *events.Changes:
		return len(body.Nodes) > 0 || slices.ContainsFunc(body.Removed, func(r events.Ref) bool { return r.Field == state.FieldNodes })
	}
	return false
}
