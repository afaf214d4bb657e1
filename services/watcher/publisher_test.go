package watcher

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

// publishing runs a publisher, and returns its store and a check of the kinds of event that come next.
func publishing(t *testing.T, interval time.Duration) (*store, func(...events.Kind)) {
	link, m := servicetest.Link(t), newMirror()
	store := m.newStore()
	store.put("first", converted("first", "web", "node"))
	servicetest.Go(t, func(ctx context.Context) error {
		return service.Announce(ctx, link, "watcher", func(ctx context.Context, log *service.Log) error {
			return (&publisher{mirror: m, log: log, logger: link.Logger, interval: interval}).run(ctx, nil)
		})
	})
	stream, err := link.Bus.Open(t.Context(), link.Cluster)
	if err != nil {
		t.Fatal(err)
	}
	var read uint64
	return store, func(want ...events.Kind) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), servicetest.Patience)
		defer cancel()
		var got []events.Kind
		for m, err := range stream.Read(ctx, bus.Query{From: read + 1, Follow: true}) {
			if got, read = append(got, m.Kind()), m.Sequence; err != nil || len(got) == len(want) {
				break
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the log goes on with %q, want %q", got, want)
		}
	}
}

func TestAQuietClusterGetsASnapshotEveryInterval(t *testing.T) {
	_, expect := publishing(t, 20*time.Millisecond)
	expect(events.KindClaim)
	for range 3 {
		expect(events.KindSnapshotChunk, events.KindSnapshotEnd)
	}
}

func TestASnapshotFollowsOnceTheChangesOutweighTheLast(t *testing.T) {
	store, expect := publishing(t, time.Hour)
	expect(events.KindClaim, events.KindSnapshotChunk, events.KindSnapshotEnd)
	moveAll := func(node string) {
		pods := map[string]kube.Converted{}
		for i := range minSnapshotWeight * 2 / 5 {
			pods[fmt.Sprint(i)] = converted(fmt.Sprint(i), "web", node)
		}
		store.replace(pods)
		expect(events.KindChanges)
	}
	for range 2 {
		moveAll("a")
		moveAll("b")
		moveAll("c")
		expect(events.KindSnapshotChunk, events.KindSnapshotEnd)
	}
}
