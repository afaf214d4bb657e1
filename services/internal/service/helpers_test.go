package service_test

import (
	"context"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(servicetest.Patience):
		t.Fatal("nothing arrived")
	}
	return value
}

// script writes a log as the services would.
type script struct {
	t       *testing.T
	stream  *bus.Stream
	writers map[string]*bus.Writer
	last    uint64
}

func newScript(t *testing.T, link service.Link) *script {
	return &script{t: t, stream: must(link.Create(t.Context())), writers: map[string]*bus.Writer{}}
}

func (s *script) say(name string, body events.Body) uint64 {
	if s.writers[name] == nil {
		s.writers[name] = must(s.stream.Claim(s.t.Context(), name, "script"))
	}
	s.last = must(s.writers[name].Publish(s.t.Context(), body))
	return s.last
}

func (s *script) snapshot(names ...string) uint64 {
	first := s.say("watcher", &events.SnapshotChunk{Objects: *nodes(names...)})
	s.say("watcher", &events.SnapshotEnd{FirstSequence: first, Chunks: 1})
	return first
}

func (s *script) await(orders ...string) uint64 {
	var memory state.Memory
	for _, order := range orders {
		memory.ScaleUps = append(memory.ScaleUps, state.ScaleUp{Order: order})
	}
	return s.say("planner", must(memory.Checkpoint()))
}

func nodes(names ...string) *events.Changes {
	changes := new(events.Changes)
	for _, name := range names {
		changes.Nodes = append(changes.Nodes, events.Node{Name: name})
	}
	return changes
}

func snapshot(ctx context.Context, log *service.Log, objects *events.Changes) error {
	first, err := log.Publish(ctx, &events.SnapshotChunk{Objects: *objects})
	if err == nil {
		_, err = log.Publish(ctx, &events.SnapshotEnd{FirstSequence: first, Chunks: 1})
	}
	return err
}

// idle is work that hands its log to the test, each time it starts.
func idle(logs chan<- *service.Log) service.Work {
	return func(ctx context.Context, log *service.Log) error {
		select {
		case logs <- log:
		case <-ctx.Done():
		}
		<-ctx.Done()
		return ctx.Err()
	}
}

type electedBy = func(context.Context, service.Link, string, service.Work) error

func start(t *testing.T, role electedBy, link service.Link, name string) (logs <-chan *service.Log, stop func()) {
	started := make(chan *service.Log, 16)
	return started, servicetest.Go(t, func(ctx context.Context) error { return role(ctx, link, name, idle(started)) })
}

func following(ctx context.Context, link service.Link, _ string, work service.Work) error {
	return service.Follow(ctx, link, work)
}

func follow(t *testing.T, link service.Link) *service.Log {
	t.Helper()
	logs, _ := start(t, following, link, "")
	return receive(t, logs)
}

func foldUntil(t *testing.T, log *service.Log, holds func() bool) (entries []service.Entry) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), servicetest.Patience)
	defer cancel()
	for !holds() {
		more, err := log.Next(ctx, time.Time{})
		if err != nil {
			t.Fatalf("at sequence %d: %v", log.Input().Sequence, err)
		}
		entries = append(entries, more...)
	}
	return entries
}

func foldTo(t *testing.T, log *service.Log, sequence uint64) []service.Entry {
	t.Helper()
	return foldUntil(t, log, func() bool { return log.Input().Sequence >= sequence })
}

func difference(a, b *service.Log) string {
	all := cmp.Exporter(func(reflect.Type) bool { return true })
	return cmp.Diff(a.Input(), b.Input()) + cmp.Diff(a.State(), b.State(), all)
}

// roster knows which replica is at work on each cluster.
type roster struct {
	mu     sync.Mutex
	active map[string]string
}

func (r *roster) serve(ctx context.Context, link service.Link) error {
	return service.Lead(ctx, link, "grouper", func(ctx context.Context, _ *service.Log) error {
		r.mu.Lock()
		r.active[link.Cluster] = link.Replica
		r.mu.Unlock()
		<-ctx.Done()
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.active[link.Cluster] == link.Replica {
			delete(r.active, link.Cluster)
		}
		return ctx.Err()
	})
}

func (r *roster) await(t *testing.T, want map[string]int) {
	t.Helper()
	servicetest.Eventually(t, "the clusters are shared out", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		got := map[string]int{}
		for _, replica := range r.active {
			got[replica]++
		}
		return cmp.Equal(got, want)
	})
}
