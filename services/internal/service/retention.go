package service

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
)

// Retention says how much of a log to keep. The last whole snapshot and all after it always stay.
type Retention struct {
	// Decisions are plans, outcomes, workload changes and repairs; State is the rest.
	State, Decisions time.Duration
	MaxBytes         int64
}

// DefaultRetention holds unless flags say otherwise.
var DefaultRetention = Retention{State: 7 * 24 * time.Hour, Decisions: 30 * 24 * time.Hour, MaxBytes: 1 << 30}

// trimmer removes the log's oldest part. It cuts state only at the start of a
// snapshot and spares that snapshot's prelude, so what stays can be replayed.
// JetStream's own limits would cut anywhere, and take checkpoints too.
type trimmer struct {
	Retention
	stream *bus.Stream
	handle jetstream.Stream
}

func isDecision(kind events.Kind) bool {
	return kind == events.KindPlan || kind == events.KindOutcome || kind == events.KindWorkload || kind == events.KindRepair
}

func isState(kind events.Kind) bool { return !isDecision(kind) }

// expire removes what is older than its retention.
func (t trimmer) expire(ctx context.Context, now time.Time) error {
	keep, err := t.stream.SnapshotAt(ctx, now.Add(-t.State))
	if err != nil || keep == 0 {
		return err
	}
	if err := t.cut(ctx, isState, keep, keep); err != nil {
		return err
	}
	young := keep
	for m, err := range t.stream.Read(ctx, bus.Query{Since: now.Add(-t.Decisions)}) {
		if err != nil {
			return err
		}
		young = min(young, m.Sequence)
		break
	}
	return t.cut(ctx, isDecision, young, keep)
}

// shrink removes the oldest state, and then the oldest decisions, while the log is near its cap.
func (t trimmer) shrink(ctx context.Context) (size, limit uint64, err error) {
	info := t.handle.CachedInfo()
	limit = uint64(t.MaxBytes)
	if hard := info.Config.MaxBytes; hard > 0 {
		limit = min(limit, uint64(hard))
	}
	limit -= limit / 5 // the rest is room for a snapshot, and for what comes between two trims
	if info.State.Bytes <= limit {
		return info.State.Bytes, limit, nil
	}
	fits := func(failure error) bool {
		if err = failure; err == nil {
			if info, err = t.handle.Info(ctx); err == nil {
				size = info.State.Bytes
			}
		}
		return err != nil || size <= limit
	}
	size = info.State.Bytes
	var keep uint64
	for start, failure := range t.stream.Snapshots(ctx) {
		if failure == nil {
			keep, failure = start.Sequence, t.cut(ctx, isState, start.Sequence, start.Sequence)
		}
		if fits(failure) {
			return size, limit, err
		}
	}
	// Decisions go in steps of an eighth of the stretch that they cover.
	first := info.State.FirstSeq
	for step := uint64(1); step <= 8 && keep > first; step++ {
		if fits(t.cut(ctx, isDecision, first+(keep-first)*step/8, keep)) {
			break
		}
	}
	return size, limit, err
}

// cut removes the chosen kinds before a sequence, but for the prelude of the snapshot at keep.
func (t trimmer) cut(ctx context.Context, chosen func(events.Kind) bool, before, keep uint64) error {
	prelude, err := t.stream.Prelude(ctx, keep)
	if err != nil {
		return err
	}
	info, err := t.stream.Info(ctx)
	if err != nil {
		return err
	}
	for subject := range info.State.Subjects {
		upTo := before
		for _, m := range prelude {
			if m.Subject == subject {
				upTo = min(upTo, m.Sequence)
			}
		}
		// To JetStream a purge up to sequence 1 means all, and up to the first there is nothing.
		if !chosen(bus.Message{Subject: subject}.Kind()) || upTo <= info.State.FirstSeq {
			continue
		}
		if err := t.handle.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(upTo)); err != nil {
			return err
		}
	}
	return nil
}
