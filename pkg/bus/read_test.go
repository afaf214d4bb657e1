package bus_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
)

func TestASlowReaderIsSentNoMoreThanItHasRoomFor(t *testing.T) {
	conn, log := newLog(t)
	writer := must(log.Claim(t.Context(), "watcher", "a"))
	want := []uint64{writer.Sequence()}
	for range 600 {
		want = append(want, must(writer.Publish(t.Context(), &events.Heartbeat{})))
	}
	var got []uint64
	for m, err := range log.Read(t.Context(), bus.Query{}) {
		// Falling behind at these points lets a whole batch arrive, and the status that ends it.
		if got = append(got, must(m, err).Sequence); len(got)%128 <= 2 {
			time.Sleep(20 * time.Millisecond)
		}
	}
	if err := conn.JetStream().Conn().LastError(); err != nil || !slices.Equal(got, want) {
		t.Errorf("read %d of %d messages, and the client said: %v", len(got), len(want), err)
	}
}

func TestReadingEndsWithItsContext(t *testing.T) {
	_, log := newLog(t)
	must(log.Claim(t.Context(), "watcher", "a"))
	ctx, cancel := context.WithCancel(t.Context())
	var last error
	for _, last = range log.Read(ctx, bus.Query{Follow: true}) {
		cancel()
	}
	if cancel(); !errors.Is(last, context.Canceled) {
		t.Errorf("it ended with %v", last)
	}
}
