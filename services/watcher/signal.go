package watcher

import "sync"

// signal leaves a token in a channel of one, unless one is there.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// latch is a channel that may be closed many times.
type latch struct {
	opened chan struct{}
	open   func()
}

func newLatch() *latch {
	opened := make(chan struct{})
	return &latch{opened, sync.OnceFunc(func() { close(opened) })}
}
