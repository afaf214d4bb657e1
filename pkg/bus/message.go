package bus

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding/spec"
	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"

	"evenkeel.dev/evenkeel/pkg/events"
)

const headerPrefix = "ce-"

// Message is an event as the log stores it.
type Message struct {
	Sequence uint64
	Subject  string
	// Attributes are the CloudEvent's, by their names without "ce-".
	Attributes map[string]string
	Data       []byte
}

// Service is the publisher that the subject names.
func (m Message) Service() string { return m.token(2) }

// Kind is the kind that the subject names.
func (m Message) Kind() events.Kind { return events.Kind(m.token(3)) }

func (m Message) token(i int) string {
	if tokens := strings.Split(m.Subject, "."); i < len(tokens) {
		return tokens[i]
	}
	return ""
}

// Time is when the event was published, by its publisher's clock; zero if it does not say.
func (m Message) Time() time.Time {
	at, _ := time.Parse(time.RFC3339Nano, m.Attributes["time"])
	return at
}

// Event returns the message as a valid CloudEvent.
func (m Message) Event() (event.Event, error) {
	if version := m.Attributes["specversion"]; version != event.CloudEventsVersionV1 {
		return event.Event{}, fmt.Errorf("not a CloudEvent: specversion is %q", version)
	}
	e := event.New()
	for name, value := range m.Attributes {
		if name == "time" {
			e.SetTime(m.Time())
		} else if err := spec.VS.Version(event.CloudEventsVersionV1).SetAttribute(e.Context, name, value); err != nil {
			return e, fmt.Errorf("%s: %w", name, err)
		}
	}
	e.DataEncoded, e.DataBase64 = m.Data, e.DataMediaType() != events.ContentJSON
	return e, e.Validate()
}

// Body decodes the event. Skip the message if the error is events.ErrUnknownType.
func (m Message) Body() (events.Body, error) {
	e, err := m.Event()
	if err != nil {
		return nil, err
	}
	body, err := events.Decode(e)
	if err != nil {
		return nil, err
	}
	// Permissions are given by subject, so a body counts only on its own.
	if body.Kind() != m.Kind() {
		return nil, fmt.Errorf("a %s event on subject %s", body.Kind(), m.Subject)
	}
	if checkpoint, ok := body.(*events.Checkpoint); ok && checkpoint.Service != m.Service() {
		return nil, fmt.Errorf("the checkpoint of %q on subject %s", checkpoint.Service, m.Subject)
	}
	return body, nil
}

func received(sequence uint64, subject string, header nats.Header, data []byte) Message {
	m := Message{Sequence: sequence, Subject: subject, Attributes: map[string]string{}, Data: data}
	for key := range header {
		if name, ok := strings.CutPrefix(key, headerPrefix); ok {
			// A value that is not percent-encoded counts as missing.
			if value, err := url.PathUnescape(header.Get(key)); err == nil {
				m.Attributes[name] = value
			}
		}
	}
	return m
}

func attributes(e event.Event) map[string]string {
	return map[string]string{
		"specversion":     e.SpecVersion(),
		"id":              e.ID(),
		"source":          e.Source(),
		"type":            e.Type(),
		"time":            e.Time().UTC().Format(time.RFC3339Nano),
		"datacontenttype": e.DataContentType(),
	}
}

func (m Message) toNATS() *nats.Msg {
	out := &nats.Msg{Subject: m.Subject, Header: nats.Header{}, Data: m.Data}
	for name, value := range m.Attributes {
		out.Header.Set(headerPrefix+name, percentEncode(value))
	}
	return out
}

// percentEncode escapes exactly what the CloudEvents binding lists. The escapes
// of net/url would also hide the slashes of a content type from plain clients.
func percentEncode(value string) string {
	var out strings.Builder
	for _, c := range []byte(value) {
		if c <= ' ' || c > '~' || c == '"' || c == '%' {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}
