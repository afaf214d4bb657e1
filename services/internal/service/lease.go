package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// A lease only says when to take over; the claim keeps two writers apart. It
// lasts long enough to outlive the election of a new NATS leader.
const (
	leaseBucketName = "evenkeel-leases"
	leaseTTL        = 15 * time.Second
	leaseRenew      = 3 * time.Second
	leasePoll       = 500 * time.Millisecond
)

var errLeaseLost = errors.New("the lease is lost")

type lease struct {
	bucket      jetstream.KeyValue
	key, holder string
	revision    uint64
}

func (l Link) leaseBucket(ctx context.Context) (jetstream.KeyValue, error) {
	copies, err := l.copies()
	if err != nil {
		return nil, err
	}
	js := l.Bus.JetStream()
	bucket, err := js.KeyValue(ctx, leaseBucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: leaseBucketName, TTL: leaseTTL, Replicas: copies})
	}
	if err != nil {
		return nil, fmt.Errorf("open the JetStream bucket %s: %w", leaseBucketName, err)
	}
	return bucket, nil
}

// acquire waits for the lease. It watches for a release, and polls because expiry sends no event.
func (r role) acquire(ctx context.Context) (*lease, error) {
	bucket, err := r.leaseBucket(ctx)
	if err != nil {
		return nil, err
	}
	l := &lease{bucket: bucket, key: r.name + ".clusters." + r.Cluster, holder: r.Replica}
	var changes <-chan jetstream.KeyValueEntry
	for {
		if err := l.take(ctx); err == nil {
			return l, nil
		} else if !errors.Is(err, jetstream.ErrKeyExists) {
			return nil, fmt.Errorf("take the lease: %w", err)
		}
		if changes == nil {
			r.report(nil)
			r.progressed()
			r.wrote(nil) // the bus has just answered a write, and a standby makes no other
			r.Logger.Info("standing by: another replica holds the lease")
			watch, cancel := context.WithCancel(ctx)
			defer cancel()
			watcher, err := bucket.Watch(watch, l.key)
			if err != nil {
				return nil, fmt.Errorf("watch the lease: %w", err)
			}
			changes = watcher.Updates()
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(leasePoll):
		case _, open := <-changes:
			if !open {
				return nil, errors.New("the watch on the lease ended")
			}
		}
	}
}

func (l *lease) take(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseRenew)
	defer cancel()
	if l.revision, err = l.bucket.Create(ctx, l.key, []byte(l.holder)); !errors.Is(err, jetstream.ErrKeyExists) {
		return err
	}
	// After a partition, this process may hold the lease still.
	if entry, lookup := l.bucket.Get(ctx, l.key); lookup == nil && string(entry.Value()) == l.holder {
		l.revision, err = l.bucket.Update(ctx, l.key, []byte(l.holder), entry.Revision())
	}
	return err
}

// renew keeps the lease until ctx ends, or says that it is lost.
func (l *lease) renew(ctx context.Context) error {
	for renewed, pause := time.Now(), leaseRenew; async.Sleep(ctx, pause) == nil; {
		began := time.Now()
		switch err := l.extend(ctx); {
		case err == nil:
			renewed, pause = began, leaseRenew
		case errors.Is(err, errLeaseLost):
			return err
		case time.Since(renewed) > leaseTTL:
			return fmt.Errorf("%w: %w", errLeaseLost, err)
		default:
			pause = leasePoll
		}
	}
	return nil
}

func (l *lease) extend(ctx context.Context) error {
	// A write that is cut short leaves the revision unknown, and release needs it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseRenew/2)
	defer cancel()
	revision, err := l.bucket.Update(ctx, l.key, []byte(l.holder), l.revision)
	if err == nil {
		l.revision = revision
		return nil
	}
	// An earlier renewal may have been stored without an answer.
	switch entry, lookup := l.bucket.Get(ctx, l.key); {
	case errors.Is(lookup, jetstream.ErrKeyNotFound), lookup == nil && string(entry.Value()) != l.holder:
		return errLeaseLost
	case lookup == nil:
		l.revision = max(l.revision, entry.Revision())
	}
	return err
}

// release lets a standby take over at once. If it fails, the lease expires.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = l.bucket.Delete(ctx, l.key, jetstream.LastRevision(l.revision))
}
