package bus

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"evenkeel.dev/evenkeel/pkg/events"
)

func TestARefusalIsRetriedOnlyIfItCanPass(t *testing.T) {
	for id, want := range map[server.ErrorIdentifier]bool{
		server.JSStreamDuplicateMessageConflict:     true,
		server.JSStreamWrongLastSequenceConstantErr: true,
		server.JSInsufficientResourcesErr:           true,
		server.JSClusterNotAvailErr:                 true,
		server.JSStreamSealedErr:                    false,
		server.JSStreamNotMatchErr:                  false,
	} {
		refusal := server.ApiErrors[id]
		if got := passing(&jetstream.APIError{Code: refusal.Code, ErrorCode: jetstream.ErrorCode(refusal.ErrCode)}); got != want {
			t.Errorf("%v: got %v", refusal, got)
		}
	}
}

func TestAWriteThatWaitsForAnotherEndsWithItsContext(t *testing.T) {
	w := &Writer{turn: make(chan struct{}, 1)}
	w.turn <- struct{}{}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := w.Publish(ctx, &events.Heartbeat{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
