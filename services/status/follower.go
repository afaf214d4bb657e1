package status

import (
	"cmp"
	"context"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const (
	// requestDelay is the longest that a request waits for the fold to turn to it.
	requestDelay = 50 * time.Millisecond
	// overviewAge lets all viewers share one overview.
	overviewAge = 500 * time.Millisecond
)

// follower folds one cluster's log, and runs requests between its events.
type follower struct {
	link     service.Link
	requests chan func(*view)
	// period is how often it asks whether it is still wanted.
	period time.Duration
	wanted time.Time // guarded by the server's lock
}

// view belongs to the goroutine that folds.
type view struct {
	log *service.Log
	// past is the history as of the request that is running.
	past    past
	planner plannerWatch
	last    *overview
	made    time.Time
}

func (f *follower) run(ctx context.Context, retire func() bool) {
	defer async.Start(ctx, func(ctx context.Context) {
		if err := service.Follow(ctx, f.link, f.serve); err != nil {
			f.link.Logger.Warn("cannot show a cluster", "cluster", f.link.Cluster, "error", err)
		}
	})()
	for async.Sleep(ctx, f.period) == nil {
		if retire() {
			return
		}
	}
}

// serve runs requests on this goroutine, where the service recovers from their panics.
func (f *follower) serve(ctx context.Context, log *service.Log) error {
	v, orders := &view{log: log}, &history{}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer async.Start(ctx, func(ctx context.Context) { fail(orders.follow(ctx, f.link)) })()
	for {
		select {
		case request := <-f.requests:
			v.past = orders.past()
			request(v)
		default:
		}
		if _, err := log.Next(ctx, time.Now().Add(requestDelay)); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
}

// do says whether the fold took the request up before ctx ended. If so, it has run.
func (f *follower) do(ctx context.Context, request func(*view)) bool {
	done := make(chan struct{})
	select {
	case f.requests <- func(v *view) { defer close(done); request(v) }:
		<-done
		return true
	case <-ctx.Done():
		return false
	}
}

func (v *view) overview(now time.Time) *overview {
	if s := v.log.State(); now.Sub(v.made) > overviewAge {
		v.last, v.made = describe(s, v.past, events.At(now)), now
	}
	return v.last
}
