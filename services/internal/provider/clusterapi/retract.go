package clusterapi

import (
	"context"
	"errors"
	"fmt"

	"evenkeel.dev/evenkeel/services/internal/provider"
)

// retractable says that a lower count would take only replicas that have no Machine. A pool may have
// instances that it does not list yet, and a rollout would give up an old Machine.
func (f family) retractable() bool { return f.group.Kind != kindPool && !f.oldSetsHaveReplicas() }

// Retract implements provider.Retractor. Should a Machine appear at the last moment, Cluster API deletes one without a node first.
func (p *Provider) Retract(ctx context.Context, group string, from, to int) error {
	release, err := p.removals.Hold(ctx, group)
	if err != nil {
		return err
	}
	defer release()
	err = retryWrite(ctx, func() error {
		v, err := p.view(ctx, group)
		switch {
		case err != nil:
			return err
		case v.barred != nil:
			return v.barred
		case v.group.replicas() == to:
			return nil // by an earlier attempt, whose answer was lost
		case v.group.replicas() != from || to > from:
			return provider.Refuse("the size of %s is %d, not %d", group, v.group.replicas(), from)
		case to < v.live.least:
			return provider.Refuse("%s would go under its minimum of %d", group, v.live.least)
		case !v.retractable() || len(v.active()) > to:
			return provider.Refuse("lowering %s to %d might delete a Machine", group, to)
		}
		return p.setReplicas(ctx, v.live, to)
	})
	if err != nil && !errors.Is(err, provider.ErrRefused) {
		return fmt.Errorf("resize %s: %w", group, err)
	}
	return err
}
