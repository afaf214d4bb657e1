package status

import (
	"context"
	"sync"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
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
	log     *service.Log
	history *history
	last    *overview
	made    time.Time
}

func (f *follower) run(ctx context.Context, retire func() bool) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tasks.Go(func() {
		if err := service.Follow(ctx, f.link, f.serve); err != nil {
			f.link.Logger.Warn("cannot show a cluster", "cluster", f.link.Cluster, "error", err)
		}
	})
	for ticks := time.Tick(f.period); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if retire() {
				return
			}
		}
	}
}

func (f *follower) serve(ctx context.Context, log *service.Log) error {
	v := &view{log: log, history: &history{}}
	return together(ctx,
		func(ctx context.Context) error { return v.history.follow(ctx, f.link) },
		func(ctx context.Context) error {
			for {
				select {
				case request := <-f.requests:
					request(v)
				default:
				}
				if _, err := log.Next(ctx, time.Now().Add(requestDelay)); err != nil {
					return err
				}
			}
		})
}

// together runs the second task on this goroutine, where the service recovers from its panics, until either fails.
func together(ctx context.Context, background, foreground func(context.Context) error) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	tasks.Go(func() { stop(background(ctx)) })
	stop(foreground(ctx))
	return context.Cause(ctx)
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

// overview is nil until there is a snapshot.
func (v *view) overview(now time.Time) *overview {
	if s := v.log.State(); s.Synced && now.Sub(v.made) > overviewAge {
		v.last, v.made = describe(s, v.history.past(), events.At(now)), now
	}
	return v.last
}
