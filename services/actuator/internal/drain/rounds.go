package drain

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// rebindTime is the scheduler's time to bind a round's pods, and the planner's to release the node should one be stranded.
const rebindTime = 2 * time.Second

// A drain's progress is untainted, tainted, and then the number of rounds of evictions that it has ended.
const untainted, tainted = -1, 0

// barrier keeps the drains of one plan in step.
type barrier struct {
	mu       sync.Mutex
	progress map[*drain]int
	// moved closes when a drain makes progress.
	moved chan struct{}
}

func newBarrier() *barrier { return &barrier{progress: map[*drain]int{}, moved: make(chan struct{})} }

func (b *barrier) reach(d *drain, progress int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.progress[d] = progress
	close(b.moved)
	b.moved = make(chan struct{})
}

// leave lets the others go on without the drain.
func (b *barrier) leave(d *drain) { b.reach(d, math.MaxInt) }

// await returns once every drain has come so far.
func (b *barrier) await(ctx context.Context, progress int) error {
	for moved := b.behind(progress); moved != nil; moved = b.behind(progress) {
		select {
		case <-moved:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// behind returns what to wait for if a drain has not come so far, and otherwise nil.
func (b *barrier) behind(progress int) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, reached := range b.progress {
		if reached < progress {
			return b.moved
		}
	}
	return nil
}

// evictInRounds evicts all pods that are waited for, and returns the check that allowed it.
func (d *drain) evictInRounds(ctx, releasable context.Context) (inspection, error) {
	found, err := d.inspect(ctx, latest)
	for round := 0; round <= len(d.ahead) && err == nil; round++ {
		if err = d.inStep.await(releasable, round); err == nil && (round == len(d.ahead) || len(d.ahead[round].Pods) > 0) {
			found, err = d.evictRound(ctx, releasable, found, round)
		}
		d.inStep.reach(d, round+1)
	}
	d.inStep.leave(d)
	return found, err
}

// evictRound holds one of the turns of --max-drain-parallelism until its pods have ended.
func (d *drain) evictRound(ctx, releasable context.Context, found inspection, round int) (_ inspection, err error) {
	free := func() {}
	if slots := d.rules.Load().slots; len(found.moving) > 0 {
		select {
		case slots <- struct{}{}:
			free = sync.OnceFunc(func() { <-slots })
			defer free()
		case <-releasable.Done():
			return found, context.Cause(releasable)
		}
	}
	if !slices.ContainsFunc(d.ahead[:round], func(r events.Round) bool { return len(r.Pods) > 0 }) {
		if found, err = d.clearToEvict(ctx, releasable); err != nil {
			return found, err
		}
		evicting := events.Outcome{Result: events.Evicting, Message: fmt.Sprintf("%d pods to move", len(found.moving))}
		if err := d.Orders.Publish(ctx, d.Order, evicting); err != nil {
			return found, err
		}
	}
	due := found
	if round < len(d.ahead) {
		due.pods = slices.DeleteFunc(slices.Clone(found.pods), func(p pod) bool { return !slices.Contains(d.ahead[round].Pods, p.Name) })
	}
	if err := d.evictTiers(releasable, due); err != nil {
		return found, cmp.Or(context.Cause(releasable), err)
	}
	free()
	if len(found.moving) == 0 {
		return found, nil
	}
	return found, async.Sleep(releasable, rebindTime)
}
