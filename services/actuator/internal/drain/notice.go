package drain

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"evenkeel.dev/evenkeel/services/internal/provider"
)

// noticeAfterTaint is the most that a node with a notice waits for the scheduler to see its taint.
const noticeAfterTaint = time.Second

// evictAtOnce empties a spot node. It takes no turn, and no pod waits for another's successor.
func (d *drain) evictAtOnce(ctx, releasable context.Context) (inspection, error) {
	d.inStep.leave()
	found, err := d.inspect(ctx, latest)
	if err == nil {
		err = d.announce(ctx, found)
	}
	if err != nil {
		return found, err
	}
	plain, surged := found.only(func(p pod) bool { return !d.startsSuccessor(p) }), found.only(d.startsSuccessor)
	both, going := errgroup.WithContext(releasable)
	both.Go(func() error { return d.evictor.evictTiers(going, plain) })
	both.Go(func() error {
		if err := d.surger.surgeAll(going, found.pods); err != nil {
			return err
		}
		return d.evictor.evictTiers(going, surged)
	})
	return found, both.Wait()
}

// awaitRemovable keeps a node with a notice closed for as long as its machine must not be deleted, or cannot be.
func (d *drain) awaitRemovable(ctx context.Context) error {
	delays := wait.Backoff{Duration: time.Second, Factor: 1.5, Steps: 10, Cap: 30 * time.Second}
	return delays.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		found, err := d.inspect(ctx, latest)
		if err != nil || found.protected != nil {
			return false, err
		}
		_, err = d.Provider.Check(ctx, d.Group, d.Machine, d.Node)
		return !errors.Is(err, provider.ErrRefused), nil
	})
}
