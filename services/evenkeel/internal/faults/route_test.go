package faults_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// peer is what a service talks to.
type peer string

const (
	theBus peer = "NATS"
	theAPI peer = "the API server"
	// theCloud is Cluster API's management cluster. It has the same store as theAPI, and its own routes.
	theCloud peer = "the cloud"
)

// condition is what is wrong with a route for a time.
type condition string

const (
	refusing  condition = "connections refused"
	silent    condition = "nothing arrives"
	oneWay    condition = "no answer arrives"
	slow      condition = "messages delayed"
	dropping  condition = "messages dropped"
	repeating condition = "messages repeated"
	reordered condition = "writes overtaken"
)

const (
	// longestDelay is how late a write can arrive.
	longestDelay = 20 * time.Second
	// longestGrowthDelay is what evenkeel allows for between the end of a scale-up's last attempt and buying the nodes elsewhere.
	longestGrowthDelay = 7 * time.Second
)

// dice are seeded, and safe for concurrent use.
type dice struct {
	mu     sync.Mutex
	random *rand.Rand
}

func newDice(seed, stream uint64) *dice { return &dice{random: rand.New(rand.NewPCG(seed, stream))} }

func (d *dice) below(n int64) int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.random.Int64N(n)
}

func (d *dice) fork() *dice        { return newDice(uint64(d.below(1<<62)), 0) }
func (d *dice) oneIn(n int64) bool { return d.below(n) == 0 }

func (d *dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.below(int64(most-least)))
}

func pick[T any](d *dice, among ...T) T { return among[d.below(int64(len(among)))] }

// route is the network between one replica and one peer.
type route struct {
	*dice
	mu    sync.Mutex
	until map[condition]time.Time
}

func (r *route) impose(c condition, length time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if end := time.Now().Add(length); end.After(r.until[c]) {
		r.until[c] = end
	}
}

func (r *route) left(c condition) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(time.Until(r.until[c]), 0)
}

func (r *route) is(c condition) bool { return r.left(c) > 0 }

// strikes picks the messages that a condition harms.
func (r *route) strikes(c condition) bool { return r.is(c) && r.oneIn(3) }

// travel takes the time that a message is on its way: none, unless the route is slow or partitioned.
func (r *route) travel(ctx context.Context, answer bool) error {
	var delay time.Duration
	if r.strikes(slow) {
		delay = r.between(0, 3*time.Second)
	}
	for {
		if delay = max(delay, r.left(silent)); answer {
			delay = max(delay, r.left(oneWay))
		}
		if delay == 0 {
			return ctx.Err()
		}
		if err := async.Sleep(ctx, delay); err != nil {
			return err
		}
		delay = 0
	}
}

// mishap is what happens to one message.
type mishap int

const (
	delivered mishap = iota
	dropped
	repeated
	// late arrives after later ones, and even if its sender has died.
	late
	unanswered
)

func (r *route) mishap(write bool) mishap {
	switch {
	case r.strikes(dropping):
		return pick(r.dice, dropped, unanswered)
	case r.strikes(repeating):
		return repeated
	case write && r.strikes(reordered):
		return late
	}
	return delivered
}
