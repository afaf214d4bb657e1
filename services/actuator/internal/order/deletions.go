package order

import (
	"context"
	"sync"

	"evenkeel.dev/evenkeel/services/internal/provider"
)

// Deletions gives each group's deletions to the provider one batch at a time. A provider queues them
// too, but one that waits there can no longer be called off, nor notice a pod that lands meanwhile.
type Deletions struct {
	provider provider.Resizer
	mu       sync.Mutex
	// last holds each group's newest batch.
	last map[string]*deletionBatch
}

type deletionBatch struct {
	// begun closes once the batch before has ended. From then on it takes no more members.
	begun             chan struct{}
	checking, running sync.WaitGroup
}

// NewDeletions returns an empty queue.
func NewDeletions(p provider.Resizer) *Deletions {
	return &Deletions{provider: p, last: map[string]*deletionBatch{}}
}

// Delete waits for the group's turn, unless waiting ends first. It then calls lastCheck and, once the
// batch's other members have had theirs, asks the provider to delete the order's machine.
func (q *Deletions) Delete(ctx, waiting context.Context, o Order, lastCheck func() error) (asked bool, err error) {
	batch := q.join(o.Group)
	defer batch.running.Done()
	checked := sync.OnceFunc(batch.checking.Done)
	defer checked()
	select {
	case <-batch.begun:
	case <-waiting.Done():
		return false, context.Cause(waiting)
	}
	if err := lastCheck(); err != nil {
		return false, err
	}
	checked()
	batch.checking.Wait()
	return true, q.provider.Remove(ctx, o.Group, o.Machine, o.Node)
}

// UnlessLeaving drops a refusal if an earlier leader has carried out the order.
func (q *Deletions) UnlessLeaving(ctx context.Context, o Order, refusal error) error {
	if leaving, err := q.provider.Check(ctx, o.Group, o.Machine, o.Node); err != nil || !leaving {
		return refusal
	}
	return q.provider.Remove(ctx, o.Group, o.Machine, o.Node)
}

func (q *Deletions) join(group string) *deletionBatch {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch := q.last[group]
	if batch == nil || closed(batch.begun) {
		previous := batch
		batch = &deletionBatch{begun: make(chan struct{})}
		q.last[group] = batch
		go q.beginAfter(previous, batch)
	}
	batch.checking.Add(1)
	batch.running.Add(1)
	return batch
}

func (q *Deletions) beginAfter(previous, batch *deletionBatch) {
	if previous != nil {
		previous.running.Wait()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	close(batch.begun)
}
