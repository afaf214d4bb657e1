package clusterapi

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// fenceKey is written and taken off again, only to change a Machine's resourceVersion.
const fenceKey = "evenkeel.dev/fence"

// Spare implements provider.Resizer.
func (p *Provider) Spare(ctx context.Context, group, machine string) (leaving bool, err error) {
	v, err := p.view(ctx, group)
	if err != nil {
		return false, err
	}
	if v.all[machine] == nil {
		err := p.gone(ctx, v, machine)
		return err == nil, err
	}
	return p.fence(ctx, v.all[machine])
}

// fence shuts out a mark that is on its way, unless it has arrived. A mark names the Machine's resourceVersion, so any write does.
func (p *Provider) fence(ctx context.Context, machine *object) (leaving bool, err error) {
	err = p.annotate(ctx, machine, func(live *object, annotations map[string]string) (bool, error) {
		leaving, annotations[fenceKey] = live.deleting() || ours(live), live.ResourceVersion
		return !leaving, nil
	})
	if err == nil && !leaving {
		err = p.annotate(ctx, machine, func(_ *object, annotations map[string]string) (bool, error) {
			delete(annotations, fenceKey)
			return true, nil
		})
	}
	if apierrors.IsForbidden(err) {
		return false, nil // then no mark can be written either
	}
	return leaving, err
}

// markOrFence sees to it that a mark which got no answer has arrived or never will. Later, it could end a node that is open again.
func (p *Provider) markOrFence(ctx context.Context, machine *object, note mark) error {
	err := p.mark(ctx, machine, note)
	if !uncertain(err) || errors.Is(err, errChanged) {
		return err
	}
	// A server that fails writes, as while a webhook is down, is not waited for.
	sent, answered := time.Now(), apierrors.IsInternalError(err)
	return errors.Join(err, retryDelays().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		_, err := p.fence(ctx, machine)
		return err == nil || apierrors.IsNotFound(err) || answered || time.Since(sent) > inFlight, nil
	}))
}
