package drain

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
	"evenkeel.dev/evenkeel/services/actuator/internal/order"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// ending sees to it that a tainted node is either deleted or put back into service.
type ending struct {
	node     *target
	provider provider.Resizer
	logger   *slog.Logger
	// providerRecovered is the leader's, as in recovery.
	providerRecovered <-chan struct{}
}

// settle ends a drain by the provider's answer to its deletion.
func (e ending) settle(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return order.ErrHandedOver // the machine may yet go, so the node must stay closed
	}
	return e.undo(ctx, err)
}

// undo puts the node back, and returns what to report.
func (e ending) undo(ctx context.Context, why error) error {
	stopping := ctx.Err() != nil
	if stopping {
		why = provider.Refuse("the actuator stopped during the drain")
	} else if errors.Is(why, apiserver.ErrNodeGone) {
		why = provider.Refuse("%v", why)
	}
	ctx, cancel := async.Outlive(ctx)
	defer cancel()
	var kept *order.PodError
	err := persist(ctx, e.logger, "cannot undo a drain; retrying", func() (err error) {
		kept, err = e.putBack(ctx)
		return err
	})
	_, blamesPod := errors.AsType[*order.PodError](why)
	switch {
	case err != nil:
		return order.ErrHandedOver
	case kept == nil:
		return why
	case stopping || blamesPod: // a failure is not published while stopping, and the planner learns from the first pod's
		return fmt.Errorf("%w; %s", why, kept.Error())
	}
	return fmt.Errorf("%s; %w", why.Error(), kept)
}

// putBack gives the pods back, and opens the node even if the API server keeps one superseded. That one is left to the reclaimer.
func (e ending) putBack(ctx context.Context) (kept *order.PodError, _ error) {
	kept, err := giveAllBack(ctx, e.node.client, e.node.Node)
	if err != nil {
		return nil, err
	}
	return kept, e.node.untaint(ctx)
}

// resume finishes an interrupted drain if its machine is going already, and otherwise undoes it.
func (e ending) resume(ctx context.Context) error {
	leaving, err := e.spare(ctx)
	if leaving {
		// The provider may yet undo an interrupted removal, and Remove would then begin a new one, of a node that is in use.
		<-e.providerRecovered
		leaving, err = e.spare(ctx)
	}
	switch {
	case err != nil:
		return order.ErrHandedOver
	case leaving:
		return e.settle(ctx, e.provider.Remove(ctx, e.node.Group, e.node.Machine, e.node.Node))
	}
	return e.undo(ctx, provider.Refuse("the drain was interrupted, and has been undone"))
}

func (e ending) spare(ctx context.Context) (leaving bool, err error) {
	err = persist(ctx, e.logger, "cannot tell whether a drained node's machine is going; retrying", func() (err error) {
		if leaving, err = e.provider.Spare(ctx, e.node.Group, e.node.Machine); errors.Is(err, provider.ErrRefused) {
			return nil
		}
		return err
	})
	return leaving, err
}
