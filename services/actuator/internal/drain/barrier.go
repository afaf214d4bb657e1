package drain

import (
	"context"
	"math"
	"sync"
)

// A drain's progress is untainted, tainted, and then the number of rounds of evictions that it has ended.
const untainted, tainted = -1, 0

// barrier keeps the drains of one plan in step until they are tainted, and those of one disruption through their rounds.
type barrier struct {
	mu       sync.Mutex
	progress map[*member]int
	// moved closes when a drain makes progress.
	moved chan struct{}
}

// member is one drain at a barrier.
type member struct {
	barrier    *barrier
	disruption string
}

func newBarrier() *barrier { return &barrier{progress: map[*member]int{}, moved: make(chan struct{})} }

// join adds a drain that has yet to taint its node.
func (b *barrier) join(disruption string) *member {
	m := &member{barrier: b, disruption: disruption}
	m.reach(untainted)
	return m
}

// behind returns what to wait for if a drain has not come so far, and otherwise nil.
func (b *barrier) behind(disruption string, progress int) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	for other, reached := range b.progress {
		if reached < tainted || reached < progress && other.disruption == disruption {
			return b.moved
		}
	}
	return nil
}

func (m *member) reach(progress int) {
	b := m.barrier
	b.mu.Lock()
	defer b.mu.Unlock()
	b.progress[m] = progress
	close(b.moved)
	b.moved = make(chan struct{})
}

// leave lets the others go on without the drain.
func (m *member) leave() { m.reach(math.MaxInt) }

// await returns once every drain that this one waits for has come so far.
func (m *member) await(ctx context.Context, progress int) error {
	for moved := m.barrier.behind(m.disruption, progress); moved != nil; moved = m.barrier.behind(m.disruption, progress) {
		select {
		case <-moved:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
