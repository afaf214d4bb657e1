package actuator

import (
	"context"
	"sync"
)

// deletionQueue gives each group's deletions to the provider one batch at a time. A provider queues them
// too, but one that waits there can no longer be called off, nor notice a pod that lands meanwhile.
type deletionQueue struct {
	mu sync.Mutex
	// last holds each group's newest batch.
	last map[string]*deletionBatch
}

type deletionBatch struct {
	// begun closes once the batch before has ended. From then on it takes no more members.
	begun             chan struct{}
	checking, running sync.WaitGroup
}

// do waits for the group's turn, unless waiting ends first. It then calls lastCheck and, once the
// batch's other members have had theirs, remove.
func (q *deletionQueue) do(waiting context.Context, group string, lastCheck, remove func() error) error {
	batch := q.join(group)
	defer batch.running.Done()
	checked := sync.OnceFunc(batch.checking.Done)
	defer checked()
	select {
	case <-batch.begun:
	case <-waiting.Done():
		return context.Cause(waiting)
	}
	if err := lastCheck(); err != nil {
		return err
	}
	checked()
	batch.checking.Wait()
	return remove()
}

func (q *deletionQueue) join(group string) *deletionBatch {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch := q.last[group]
	if batch == nil || batch.hasBegun() {
		previous := batch
		batch = &deletionBatch{begun: make(chan struct{})}
		q.last[group] = batch
		go q.beginAfter(previous, batch)
	}
	batch.checking.Add(1)
	batch.running.Add(1)
	return batch
}

func (q *deletionQueue) beginAfter(previous, batch *deletionBatch) {
	if previous != nil {
		previous.running.Wait()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	close(batch.begun)
}

func (b *deletionBatch) hasBegun() bool {
	select {
	case <-b.begun:
		return true
	default:
		return false
	}
}
