package faults_test

import (
	"context"
	"fmt"
	"hash/fnv"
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
	// longestLag is how long a message takes on a sound route.
	longestLag = 250 * time.Microsecond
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

func (d *dice) seed() uint64       { return uint64(d.below(1 << 62)) }
func (d *dice) fork() *dice        { return newDice(d.seed(), 0) }
func (d *dice) oneIn(n int64) bool { return d.below(n) == 0 }

func (d *dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.below(int64(most-least)))
}

func pick[T any](d *dice, among ...T) T { return among[d.below(int64(len(among)))] }

// route is the network between one replica and one peer.
type route struct {
	seed  uint64
	mu    sync.Mutex
	until map[condition]time.Time
	// copies counts the equal messages of the instant lastSent.
	lastSent time.Time
	copies   map[string]int
}

func newRoute(d *dice) *route { return &route{seed: d.seed(), until: map[condition]time.Time{}} }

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

// trip is the way of one message, with its answer, or of one watch. It has dice of its own, so that what becomes of it
// depends on what it is and when it is sent, and not on which goroutine ran first.
type trip struct {
	*route
	*dice
}

func (r *route) begin(message string) trip {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); !now.Equal(r.lastSent) {
		r.lastSent, r.copies = now, map[string]int{}
	}
	r.copies[message]++
	key := fnv.New64a()
	fmt.Fprint(key, r.lastSent.UnixNano(), message, r.copies[message])
	return trip{r, newDice(r.seed, key.Sum64())}
}

// strikes picks the messages that a condition harms.
func (t trip) strikes(c condition) bool { return t.is(c) && t.oneIn(3) }

// lag gives what follows an instant of its own. Go would order the events of one instant, and this way the seed does.
func (t trip) lag() { time.Sleep(t.between(time.Nanosecond, longestLag)) }

// travel takes the time that a message is on its way: only a lag, unless the route is slow or partitioned.
func (t trip) travel(ctx context.Context, answer bool) error {
	defer t.lag()
	var delay time.Duration
	if t.strikes(slow) {
		delay = t.between(0, 3*time.Second)
	}
	for {
		if delay = max(delay, t.left(silent)); answer {
			delay = max(delay, t.left(oneWay))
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

func (t trip) mishap(write bool) mishap {
	switch {
	case t.strikes(dropping):
		return pick(t.dice, dropped, unanswered)
	case t.strikes(repeating):
		return repeated
	case write && t.strikes(reordered):
		return late
	}
	return delivered
}
