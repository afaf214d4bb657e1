package controller

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
)

// patience ends a visit whose requests hang.
const patience = time.Minute

// Queue holds the keys of objects that need a visit. No key is visited twice at once.
type Queue[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
	// Workers bounds the visits under way, and Warning is logged when a key first fails.
	Workers int
	Warning string
}

// NewQueue returns an empty queue that is shut down when ctx ends. Its back-off grows up to longest.
func NewQueue[K comparable](ctx context.Context, longest time.Duration) Queue[K] {
	q := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[K](100*time.Millisecond, longest))
	context.AfterFunc(ctx, q.ShutDown)
	return Queue[K]{q, 4, "workload cannot be brought up to date; retrying"}
}

// Visit brings one object in order, and says when to come back (zero: on its next change).
type Visit[K comparable] func(context.Context, K) (time.Time, error)

// Work visits keys until ctx ends, and retries failures with back-off.
func (q Queue[K]) Work(ctx context.Context, logger *slog.Logger, visit Visit[K]) {
	context.AfterFunc(ctx, q.ShutDown)
	var all sync.WaitGroup
	for range q.Workers {
		all.Go(func() {
			for key, closed := q.Get(); !closed && ctx.Err() == nil; key, closed = q.Get() {
				q.process(ctx, logger, key, visit)
			}
		})
	}
	all.Wait()
}

func (q Queue[K]) process(ctx context.Context, logger *slog.Logger, key K, visit Visit[K]) {
	defer q.Done(key)
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	next, err := visit(bounded, key)
	if !next.IsZero() {
		q.AddAfter(key, time.Until(next))
	}
	if err == nil {
		q.Forget(key)
		return
	}
	if q.NumRequeues(key) == 0 && ctx.Err() == nil && !apierrors.IsConflict(err) {
		logger.Warn(q.Warning, "object", key, "error", err)
	}
	q.AddRateLimited(key)
}
