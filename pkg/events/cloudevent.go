package events

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
)

// Limits of one event's body. Encode and Decode refuse anything past them.
const (
	// MaxBytes is the size on the wire.
	MaxBytes = 512 << 10
	// MaxDecodedBytes is the size after decompression.
	MaxDecodedBytes = 16 << 20
	// MaxItems bounds the items of all lists together in MessagePack, and the objects in JSON.
	MaxItems = 500_000
)

// The content types of a body. State is ContentMsgpackZstd, with the field names
// of the JSON form. Plans, outcomes, workload changes, claims and repairs are
// ContentJSON, or ContentJSONZstd if they would pass MaxBytes.
const (
	ContentJSON        = "application/json"
	ContentJSONZstd    = "application/json+zstd"
	ContentMsgpackZstd = "application/msgpack+zstd"
)

var (
	// ErrTooLarge says that a body is past a limit. A publisher can cut it and try again.
	ErrTooLarge = errors.New("event too large")
	// ErrUnknownType marks an event of a later release, which a reader should skip.
	ErrUnknownType = errors.New("unknown event type")
)

// Bodies returns an empty body of every kind.
func Bodies() []Body {
	return []Body{
		new(Changes), new(SnapshotChunk), new(SnapshotEnd), new(Heartbeat), new(Grouping),
		new(Plan), new(Outcome), new(WorkloadChange), new(Checkpoint), new(Claim), new(Repair),
	}
}

// Type is the CloudEvents type of the kind's events.
func (k Kind) Type() string { return "dev.evenkeel." + string(k) + ".v1" }

// ContentType is the usual content type of the kind's events.
func (k Kind) ContentType() string {
	if k == KindPlan || k == KindOutcome || k == KindWorkload || k == KindClaim || k == KindRepair {
		return ContentJSON
	}
	return ContentMsgpackZstd
}

// Encode wraps a body in a valid CloudEvent.
func Encode(body Body, id, source string, at time.Time) (event.Event, error) {
	data, contentType, err := marshal(body)
	if err != nil {
		return event.Event{}, fmt.Errorf("encode %s: %w", body.Kind(), err)
	}
	e := event.New()
	e.SetID(id)
	e.SetSource(source)
	e.SetType(body.Kind().Type())
	e.SetTime(at)
	e.SetDataContentType(contentType)
	e.DataEncoded, e.DataBase64 = data, contentType != ContentJSON
	return e, e.Validate()
}

// Decode validates a CloudEvent and returns its body, ignoring unknown fields.
func Decode(e event.Event) (Body, error) {
	if err := e.Validate(); err != nil {
		return nil, fmt.Errorf("not a CloudEvent: %w", err)
	}
	bodyType, known := bodyTypes[e.Type()]
	if !known {
		return nil, fmt.Errorf("%w %q", ErrUnknownType, e.Type())
	}
	body, _ := reflect.TypeAssert[Body](reflect.New(bodyType)) // it is the type of one
	if err := unmarshal(e.Data(), e.DataMediaType(), body); err != nil {
		return nil, fmt.Errorf("decode %s: %w", body.Kind(), err)
	}
	return body, nil
}

// bodyTypes is by CloudEvents type.
var bodyTypes = func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, body := range Bodies() {
		types[body.Kind().Type()] = reflect.TypeOf(body).Elem()
	}
	return types
}()
