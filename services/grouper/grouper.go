// Package grouper publishes what each group's next node will look like, and
// which groups are alike.
package grouper

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
)

// restFactor keeps grouping to a tenth of a core while nodes keep changing.
const restFactor = 10

// nodesRest spaces the groupings that only nodes call for, since those change in crowds and seldom move a template.
const nodesRest = 500 * time.Millisecond

// Config is what the grouper needs. The cluster's settings come from the log.
type Config struct{ Link service.Link }

// Run groups one cluster until ctx ends.
func Run(ctx context.Context, c Config) error {
	return service.Lead(ctx, c.Link.Holding(service.ResidentPods), "grouper", work)
}

func work(ctx context.Context, log *service.Log) error {
	outdated, rested := true, time.Time{}
	var patient time.Time
	var cause trace.SpanContext
	for {
		var entries []service.Entry
		var err error
		switch began := time.Now(); {
		case !outdated || !log.State().Synced:
			entries, err = log.Next(ctx, time.Time{})
		case began.Before(rested):
			entries, err = log.Next(ctx, rested)
		case began.Before(patient):
			entries, err = log.Next(ctx, patient)
		default:
			entries, err = log.Step(func() ([]service.Entry, error) { return regroup(trace.ContextWithRemoteSpanContext(ctx, cause), log) })
			outdated, rested, patient = false, began.Add(restFactor*time.Since(began)), began.Add(nodesRest)
		}
		if err != nil {
			return err
		}
		for _, e := range entries {
			when := regroupAfter(log.State(), e.Body)
			if when != state.NoRegroup {
				outdated, cause = true, e.Span
			}
			if when == state.RegroupNow {
				patient = time.Time{}
			}
		}
	}
}

// regroup publishes a grouping if it differs from the last, and returns what was folded meanwhile.
func regroup(ctx context.Context, log *service.Log) ([]service.Entry, error) {
	ctx, span := otel.Tracer("evenkeel.dev/grouper").Start(ctx, "group")
	defer span.End()
	now := events.At(time.Now())
	grouping := groups.Compute(log.State(), now)
	if last := log.State().Grouping; last != nil { // when it was made is no difference
		grouping.Time, grouping.InputSequence = last.Time, last.InputSequence
	}
	// JSON sorts maps, and does not tell an empty list from none.
	next, errNext := json.Marshal(grouping)
	last, errLast := json.Marshal(log.State().Grouping)
	if err := errors.Join(errNext, errLast); err != nil || bytes.Equal(next, last) {
		return nil, err
	}
	grouping.Time, grouping.InputSequence = now, log.Input().Sequence
	if _, err := log.Publish(ctx, grouping); err != nil {
		return nil, err
	}
	return log.Sync(ctx)
}

// regroupAfter says when an event calls for a new grouping. Of the pods, only those that come with a node do.
func regroupAfter(s *state.State, body events.Body) state.Regroup {
	switch b := body.(type) {
	case *events.SnapshotEnd:
		return state.RegroupNow
	case *events.Changes:
		if slices.ContainsFunc(b.Pods, func(p events.Pod) bool { return (p.Daemon || p.Mirror) && s.Nodes[p.Node] != nil }) {
			return max(state.RegroupAfter(b), state.RegroupSoon)
		}
		return state.RegroupAfter(b)
	}
	return state.NoRegroup
}
