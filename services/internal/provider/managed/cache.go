package managed

import (
	"errors"
	"maps"
	"sync"
	"time"
)

const (
	// refusalKept is the longest that a Cache repeats the cloud's refusal without asking.
	refusalKept = time.Minute
	// unusedKept is how long a Cache keeps what nobody asks for.
	unusedKept = time.Hour
)

// Cache keeps what is read of a cloud and seldom changes. The zero value is ready.
type Cache[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*cached[V]
}

type cached[V any] struct {
	used time.Time // guarded by the Cache

	mu    sync.Mutex
	read  time.Time
	value V
	err   error
}

// Get reads again if the value is older than maxAge. Beside an error, it returns the last good value.
func (c *Cache[K, V]) Get(key K, maxAge time.Duration, read func() (V, error)) (V, error) {
	e := c.entry(key)
	e.mu.Lock()
	defer e.mu.Unlock()
	if errors.Is(e.err, ErrRejected) || errors.Is(e.err, ErrFailed) {
		maxAge = min(maxAge, refusalKept)
	} else if e.err != nil {
		maxAge = 0
	}
	if time.Since(e.read) >= maxAge {
		e.read = time.Now()
		var value V
		if value, e.err = read(); e.err == nil {
			e.value = value
		}
	}
	return e.value, e.err
}

// Forget makes the next Get read.
func (c *Cache[K, V]) Forget(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}

func (c *Cache[K, V]) entry(key K) *cached[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[K]*cached[V]{}
	}
	if c.entries[key] == nil {
		maps.DeleteFunc(c.entries, func(_ K, e *cached[V]) bool { return time.Since(e.used) > unusedKept })
		c.entries[key] = &cached[V]{}
	}
	c.entries[key].used = time.Now()
	return c.entries[key]
}
