package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
)

const (
	window = 6 * time.Hour
	// mostOrders bounds the memory of a busy cluster, whose history then starts later.
	mostOrders = 20000
)

// past is what the plans and outcomes of the window say.
type past struct {
	orders []order // the oldest first
	// since is when it begins, or zero while it is still being read.
	since events.Time
	// whole is the last plan that looked at scale-down.
	whole *events.Plan
}

// history reads a log's decisions alone, which is cheap however many pods there are.
type history struct {
	mu   sync.Mutex
	seen past
	// shared is a copy of seen that requests read, or nil if seen has changed since.
	shared *past
}

// past returns what has been read so far, which the caller must not change.
func (h *history) past() past {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.shared == nil {
		h.shared = &past{slices.Clone(h.seen.orders), h.seen.since, h.seen.whole}
	}
	return *h.shared
}

func (h *history) follow(ctx context.Context, link service.Link) error {
	stream, err := link.Bus.Open(ctx, link.Cluster)
	if err != nil {
		return err
	}
	info, err := stream.Info(ctx)
	if err != nil {
		return err
	}
	query := bus.Query{Since: time.Now().Add(-window), Kinds: []events.Kind{events.KindPlan, events.KindOutcome}}
	since := max(events.At(query.Since), events.At(info.State.FirstTime))
	for ; ; query.Follow = true {
		for m, err := range stream.Read(ctx, query) {
			if err != nil {
				return fmt.Errorf("read the plans: %w", err)
			}
			body, _ := m.Body() // the fold reports what cannot be decoded
			h.add(body)
			query.From = m.Sequence + 1
		}
		if err := h.caughtUp(ctx, stream, since); err != nil || query.Follow {
			return cmp.Or(err, ctx.Err())
		}
	}
}

// wholeSearch bounds how many plans from before the window are searched for one that looked at scale-down.
const wholeSearch = 50

// caughtUp finishes the first reading. A cluster at rest may have published no plan for days.
func (h *history) caughtUp(ctx context.Context, stream *bus.Stream, since events.Time) error {
	whole := h.past().whole
	m, err := stream.Last(ctx, "planner", events.KindPlan)
	for tries := 0; whole == nil && err == nil && m.Sequence > 0 && tries < wholeSearch; tries++ {
		body, _ := m.Body()
		if plan, ok := body.(*events.Plan); ok && !plan.ScaleUpOnly {
			whole = plan
		} else {
			m, err = stream.Before(ctx, "planner", events.KindPlan, m.Sequence)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.seen.since, h.seen.whole, h.shared = max(h.seen.since, since), whole, nil
	return err
}

func (h *history) add(body events.Body) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.shared = nil
	switch body := body.(type) {
	case *events.Plan:
		h.seen.addPlan(body)
	case *events.Outcome:
		for i := range slices.Backward(h.seen.orders) {
			if o := &h.seen.orders[i]; o.ID == body.Order {
				o.Result, o.Message = body.Result, cmp.Or(body.Message, o.Message)
				break
			}
		}
	}
}
