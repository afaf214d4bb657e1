package drain

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// rebindTime is the scheduler's time to bind a round's pods, and the planner's to release the node should one be stranded.
const rebindTime = 2 * time.Second

// A drain's progress is untainted, tainted, and then the number of rounds of evictions that it has ended.
const untainted, tainted = -1, 0

// barrier keeps the drains of one plan in step until they are tainted, and those of one disruption through their rounds.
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

// await returns once every drain that d waits for has come so far.
func (b *barrier) await(ctx context.Context, d *drain, progress int) error {
	for moved := b.behind(d, progress); moved != nil; moved = b.behind(d, progress) {
		select {
		case <-moved:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// behind returns what to wait for if a drain has not come so far, and otherwise nil.
func (b *barrier) behind(d *drain, progress int) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	for other, reached := range b.progress {
		if reached < tainted || reached < progress && other.disruption == d.disruption {
			return b.moved
		}
	}
	return nil
}

// evictInRounds evicts all pods that are waited for, and returns the check that allowed it.
func (d *drain) evictInRounds(ctx, releasable context.Context) (inspection, error) {
	found, err := d.inspect(ctx, latest)
	for round := 0; round <= len(d.ahead) && err == nil; round++ {
		if err = d.inStep.await(releasable, d, round); err == nil && (round == len(d.ahead) || len(d.ahead[round].Pods) > 0) {
			found, err = d.evictRound(ctx, releasable, found, round)
		}
		d.inStep.reach(d, round+1)
	}
	d.inStep.leave(d)
	return found, err
}

// evictRound holds one of the turns of --max-drain-parallelism until its pods have ended. Waiting for successors takes none.
func (d *drain) evictRound(ctx, releasable context.Context, found inspection, round int) (_ inspection, err error) {
	due := func() inspection {
		due := found
		if round < len(d.ahead) {
			due.pods = slices.DeleteFunc(slices.Clone(found.pods), func(p pod) bool { return !slices.Contains(d.ahead[round].Pods, p.Name) })
		}
		return due
	}
	begun := slices.ContainsFunc(d.ahead[:round], func(r events.Round) bool { return len(r.Pods) > 0 })
	begin := func() (err error) {
		if begun {
			return nil
		}
		if found, err = d.clearToEvict(ctx, releasable); err != nil {
			return err
		}
		begun = true
		return d.announce(ctx, found)
	}
	if slices.ContainsFunc(due().pods, func(p pod) bool { return d.surges[p.Name].Pod != "" }) {
		if err := begin(); err != nil {
			return found, err
		}
		if err := d.surgeAll(releasable, due().pods); err != nil {
			return found, err
		}
	}
	free, err := d.takeTurn(releasable, found)
	if err != nil {
		return found, err
	}
	defer free()
	if err := begin(); err != nil {
		return found, err
	}
	if err := d.evictTiers(releasable, due()); err != nil {
		return found, err
	}
	free()
	if len(found.moving) == 0 {
		return found, nil
	}
	return found, async.Sleep(releasable, rebindTime)
}

func (d *drain) takeTurn(ctx context.Context, found inspection) (free func(), _ error) {
	slots := d.rules.Load().slots
	if len(found.moving) == 0 || d.notice() {
		return func() {}, nil
	}
	select {
	case slots <- struct{}{}:
		return sync.OnceFunc(func() { <-slots }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (d *drain) announce(ctx context.Context, found inspection) error {
	evicting := events.Outcome{Result: events.Evicting, Message: reason.Count(len(found.moving), "pod") + " to move"}
	return d.Orders.Publish(ctx, d.Order, evicting)
}
