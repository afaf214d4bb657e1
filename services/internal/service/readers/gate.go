// Package readers lets untrusted clients read the logs from a NATS account of their own.
//
// The account keeps their reply subjects away from the services. But permissions cannot see into a
// request for a consumer, which may name any subject to deliver to, so those requests pass a gate.
package readers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"evenkeel.dev/evenkeel/pkg/bus"
)

const (
	// MaxConsumers on one log is where readers get no more, well short of NATS's own limit.
	MaxConsumers = 256

	apiPrefix = "$JS.API."
	// gatePrefix replaces apiPrefix in the requests that reach the gate.
	gatePrefix = "evenkeel-readers."
	// readersMark is in the metadata of each consumer that the gate has made.
	readersMark = "evenkeel.dev/reader"

	maxSubjectBytes = 1024
	maxWaiting      = 64
	requestTimeout  = 5 * time.Second
)

// longestName is JetStream's limit, in bytes.
const longestName = 255

var (
	gatedRequest = regexp.MustCompile(`^CONSUMER\.(CREATE|DURABLE\.CREATE|DELETE)\.(evenkeel-[a-z0-9-]+)(?:\.([^.]+))?(?:\.|$)`)
	consumerName = regexp.MustCompile(`^[^\s.*>/\\]*$`)
)

// refusal is an answer for the reader. Other errors are the bus's, and the reader tries again.
type refusal string

func (r refusal) Error() string { return string(r) }

// creation is encoded anew for the server, which so gets no field that was not checked.
type creation struct {
	Stream string                   `json:"stream_name"`
	Config jetstream.ConsumerConfig `json:"config"`
	Action string                   `json:"action,omitempty"`
}

type gate struct{ js jetstream.JetStream }

// Serve makes and deletes readers' consumers until conn is closed. Any number of
// processes may. It needs a connection of its own, since a reader can flood it.
func Serve(conn *bus.Conn) error {
	g := gate{conn.JetStream()}
	requests, err := g.js.Conn().QueueSubscribe(gatePrefix+">", "gate", g.answer)
	if err != nil {
		return fmt.Errorf("serve readers: %w", err)
	}
	return requests.SetPendingLimits(maxWaiting, 1<<20)
}

func (g gate) answer(request *nats.Msg) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	response, err := g.forward(ctx, strings.TrimPrefix(request.Subject, gatePrefix), request.Data)
	if err != nil {
		failure := &jetstream.APIError{Code: 503, Description: err.Error()}
		if _, refused := errors.AsType[refusal](err); refused {
			failure.Code = 403
		}
		if fromServer, ok := errors.AsType[*jetstream.APIError](err); ok {
			failure = fromServer
		}
		response, _ = json.Marshal(map[string]*jetstream.APIError{"error": failure}) // it always encodes
	}
	_ = request.Respond(response) // the reader has gone, or tries again
}

func (g gate) forward(ctx context.Context, api string, body []byte) ([]byte, error) {
	parts := gatedRequest.FindStringSubmatch(api)
	if parts == nil || len(api) > maxSubjectBytes {
		return nil, refusal("a reader may only have consumers on a cluster's log")
	}
	verb, name := parts[1], parts[3]
	log, err := g.js.Stream(ctx, parts[2])
	if err != nil {
		return nil, err
	}
	var checked []byte
	if verb == "DELETE" {
		_, err = g.findOwn(ctx, log, name)
	} else {
		checked, err = g.checkCreation(ctx, log, name, body)
	}
	if err != nil {
		return nil, err
	}
	response, err := g.js.Conn().RequestWithContext(ctx, apiPrefix+api, checked)
	if err != nil {
		return nil, err
	}
	return response.Data, nil
}

func (g gate) checkCreation(ctx context.Context, log jetstream.Stream, name string, body []byte) ([]byte, error) {
	var c creation
	if err := json.Unmarshal(body, &c); err != nil {
		return nil, refusal("the request cannot be read: " + err.Error())
	}
	if to := c.Config.DeliverSubject; to != "" && !strings.HasPrefix(to, nats.InboxPrefix) {
		return nil, refusal("a reader's deliver subject must begin with " + nats.InboxPrefix)
	}
	exists, err := g.findOwn(ctx, log, cmp.Or(name, c.Config.Durable, c.Config.Name))
	if err != nil {
		return nil, err
	}
	info, most := log.CachedInfo(), MaxConsumers
	if info.Config.MaxConsumers > 0 {
		most = min(most, info.Config.MaxConsumers/2)
	}
	if !exists && info.State.Consumers >= most {
		return nil, refusal(fmt.Sprintf("the log has %d consumers, and the rest are kept for evenkeel", most))
	}
	if c.Config.Metadata == nil {
		c.Config.Metadata = map[string]string{}
	}
	c.Config.Metadata[readersMark] = "true"
	return json.Marshal(c)
}

// findOwn says whether a consumer exists, and refuses one of a service. No service has a durable one.
func (g gate) findOwn(ctx context.Context, log jetstream.Stream, name string) (exists bool, err error) {
	if !consumerName.MatchString(name) || len(name) > longestName {
		return false, refusal("that is no name for a consumer")
	}
	if name == "" {
		return false, nil
	}
	// The client has one call for pull consumers and another for push consumers, so ask the server.
	response, err := g.js.Conn().RequestWithContext(ctx, apiPrefix+"CONSUMER.INFO."+log.CachedInfo().Config.Name+"."+name, nil)
	if err != nil {
		return false, err
	}
	var found struct {
		Config jetstream.ConsumerConfig `json:"config"`
		Error  *jetstream.APIError      `json:"error"`
	}
	switch err := json.Unmarshal(response.Data, &found); {
	case err != nil:
		return false, err
	case found.Error != nil && found.Error.ErrorCode == jetstream.JSErrCodeConsumerNotFound:
		return false, nil
	case found.Error != nil:
		return false, found.Error
	case found.Config.Durable == "" && found.Config.Metadata[readersMark] == "":
		return true, refusal("that consumer is a service's")
	}
	return true, nil
}
