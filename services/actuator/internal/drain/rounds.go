package drain

import (
	"context"
	"slices"
	"sync"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// rebindTime is the scheduler's time to bind a round's pods, and the planner's to release the node should one be stranded.
const rebindTime = 2 * time.Second

// rounds evicts a node's pods in the order that its plan gives, in step with the other nodes of its disruption.
type rounds struct {
	node    *target
	evictor evictor
	surger  surger
	inStep  *member
	// ahead names the pods of the rounds before the last.
	ahead []events.Round
	// begin is called once, before the first eviction, and returns the check that allows it.
	begin func(ctx, releasable context.Context) (inspection, error)

	begun bool
	found inspection
}

// evictAll evicts all pods that are waited for, and returns the check that allowed it.
func (r *rounds) evictAll(ctx, releasable context.Context) (_ inspection, err error) {
	defer r.inStep.leave()
	r.found, err = r.node.inspect(ctx, latest)
	for round := 0; round <= len(r.ahead) && err == nil; round++ {
		if err = r.inStep.await(releasable, round); err == nil && (round == len(r.ahead) || len(r.ahead[round].Pods) > 0) {
			err = r.evictRound(ctx, releasable, round)
		}
		r.inStep.reach(round + 1)
	}
	return r.found, err
}

// evictRound holds one of the turns of --max-drain-parallelism until its pods have ended. Waiting for successors takes none.
func (r *rounds) evictRound(ctx, releasable context.Context, round int) error {
	if slices.ContainsFunc(r.due(round).pods, r.node.startsSuccessor) {
		if err := r.beginOnce(ctx, releasable); err != nil {
			return err
		}
		if err := r.surger.surgeAll(releasable, r.due(round).pods); err != nil {
			return err
		}
	}
	free, err := r.takeTurn(releasable)
	if err != nil {
		return err
	}
	defer free()
	if err := r.beginOnce(ctx, releasable); err != nil {
		return err
	}
	if err := r.evictor.evictTiers(releasable, r.due(round)); err != nil {
		return err
	}
	free()
	if len(r.found.moving) == 0 {
		return nil
	}
	return async.Sleep(releasable, rebindTime)
}

// due has the pods of one round.
func (r *rounds) due(round int) inspection {
	if round == len(r.ahead) {
		return r.found
	}
	return r.found.only(func(p pod) bool { return slices.Contains(r.ahead[round].Pods, p.Name) })
}

func (r *rounds) beginOnce(ctx, releasable context.Context) (err error) {
	if !r.begun {
		r.begun = true
		r.found, err = r.begin(ctx, releasable)
	}
	return err
}

func (r *rounds) takeTurn(ctx context.Context) (free func(), _ error) {
	slots := r.node.rules.Load().slots
	if len(r.found.moving) == 0 || r.node.notice() {
		return func() {}, nil
	}
	select {
	case slots <- struct{}{}:
		return sync.OnceFunc(func() { <-slots }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
