package bus

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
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
