// Package async holds the few ways in which goroutines wait for, and wake, each other.
package async

import (
	"context"
	"sync"
	"time"
)

// StopGrace is how long a stopping service spends on putting things back.
const StopGrace = 3 * time.Second

// Sleep returns nil after d, or the cause if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Start runs a task in the background. Stop ends the task's context, and waits for it.
func Start(ctx context.Context, task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { task(ctx) })
	return func() { cancel(); running.Wait() }
}

// Outlive returns a context that ends StopGrace after ctx.
func Outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(StopGrace, cancel) })
	return longer, func() { stop(); cancel() }
}

// Signal leaves a token in a channel with room for one, unless one is there.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Latest holds the last value of its only sender, who never waits.
type Latest[T any] chan T

// NewLatest returns one that is empty.
func NewLatest[T any]() Latest[T] { return make(chan T, 1) }

// Put replaces the value that has not been received, if there is one.
func (l Latest[T]) Put(value T) {
	l.Take()
	l <- value
}

// Take returns the value without waiting, or the zero one.
func (l Latest[T]) Take() (value T) {
	select {
	case value = <-l:
	default:
	}
	return value
}
