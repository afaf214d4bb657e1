package service

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const (
	maintainEvery = 2 * time.Second
	expireEvery   = 10 * time.Minute
)

var (
	errSnapshotLost  = errors.New("part of the log since the last snapshot was removed, so readers need a new one")
	errSnapshotStale = errors.New("the log cannot be trimmed to its size cap without a new snapshot")
)

// keeper trims the log, and notices when readers need a new snapshot.
type keeper struct {
	role     role
	stream   *bus.Stream
	snapshot atomic.Uint64 // the first sequence of this replica's last whole snapshot
	wake     chan struct{}

	absent   uint64 // sequences without a message when the snapshot was last seen whole
	searched uint64 // the log's last sequence when it was last searched for a repair
	expired  time.Time
	stuck    uint64 // the log's size when trimming last fell short
}

func newKeeper(r role, stream *bus.Stream) *keeper {
	return &keeper{role: r, stream: stream, wake: make(chan struct{}, 1)}
}

func (k *keeper) snapshotAt(sequence uint64) {
	k.snapshot.Store(sequence)
	async.Signal(k.wake)
}

func (k *keeper) run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-k.wake:
		case <-time.After(maintainEvery):
		}
		if err := k.maintain(ctx); err != nil {
			return err
		}
	}
}

// maintain returns only the errors that a new snapshot mends. The rest wait for the next try.
func (k *keeper) maintain(ctx context.Context) error {
	err := k.trim(ctx)
	if errors.Is(err, errSnapshotLost) || errors.Is(err, errSnapshotStale) || errors.Is(err, bus.ErrNoLog) {
		return err
	}
	if err != nil && ctx.Err() == nil {
		k.role.Logger.Warn("cannot trim the log", "error", err)
	}
	return nil
}

func (k *keeper) trim(ctx context.Context) error {
	snapshot := k.snapshot.Load()
	handle, err := k.role.Bus.JetStream().Stream(ctx, k.stream.Name())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return bus.ErrNoLog
	} else if err != nil {
		return err
	}
	info := handle.CachedInfo()
	logSize.Record(ctx, int64(info.State.Bytes), k.role.labels())
	if info.State.LastSeq != k.searched {
		if err := k.showRepair(ctx); err != nil {
			return err
		}
		k.searched = info.State.LastSeq
	}
	if absent := info.State.LastSeq - info.State.Msgs; snapshot > 0 && absent != k.absent {
		if err := k.checkWhole(ctx, handle, snapshot); err != nil {
			return err
		}
	}
	t := trimmer{Retention: k.role.Retention, stream: k.stream, handle: handle}
	if time.Since(k.expired) > min(expireEvery, t.State/2) {
		if err := t.expire(ctx, time.Now()); err != nil {
			return err
		}
		k.expired = time.Now()
	}
	return k.capSize(ctx, t, snapshot)
}

func (k *keeper) showRepair(ctx context.Context) error {
	m, err := k.stream.Last(ctx, "*", events.KindRepair)
	if err != nil {
		return err
	}
	var at, lost int64
	body, _ := m.Body() // there is usually none
	if repair, ok := body.(*events.Repair); ok {
		at, lost = m.Time().Unix(), int64(repair.LostEvents())
	}
	repaired.Record(ctx, at, k.role.labels())
	lostEvents.Record(ctx, lost, k.role.labels())
	return nil
}

// capSize asks for a snapshot if what cannot be trimmed has grown by a tenth of the cap since the last one.
func (k *keeper) capSize(ctx context.Context, t trimmer, snapshot uint64) error {
	size, limit, err := t.shrink(ctx)
	switch {
	case err != nil:
		return err
	case size <= limit || snapshot == 0:
		k.stuck = 0
	case k.stuck == 0 || size < k.stuck:
		k.stuck = size
	case size > k.stuck+limit/10:
		return errSnapshotStale
	}
	return nil
}

// checkWhole counts the messages since the snapshot, which a consumer does without reading them.
func (k *keeper) checkWhole(ctx context.Context, handle jetstream.Stream, snapshot uint64) error {
	before := handle.CachedInfo().State
	consumer, err := handle.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: snapshot,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Second,
	})
	if err != nil {
		return err
	}
	if before.FirstSeq > snapshot || snapshot+consumer.CachedInfo().NumPending <= before.LastSeq {
		return errSnapshotLost
	}
	// A message that came meanwhile could make up for a lost one; then count again next time.
	after, err := handle.Info(ctx)
	if err == nil && after.State.LastSeq == before.LastSeq {
		k.absent = before.LastSeq - before.Msgs
	}
	return err
}
