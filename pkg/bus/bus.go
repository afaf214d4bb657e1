// Package bus publishes, follows and records evenkeel's logs on NATS JetStream.
//
// Each cluster has one stream. Its messages are CloudEvents in binary mode, on
// the subjects evenkeel.CLUSTER.SERVICE.KIND, with bodies from package events.
package bus

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"evenkeel.dev/evenkeel/pkg/events"
)

const streamPrefix = "evenkeel-"

var (
	// ErrNoLog says that a cluster has no stream: its watcher never ran, or the stream was deleted.
	ErrNoLog = errors.New("no log on the bus")
	// ErrFenced says that a Writer's claim is no longer the latest.
	ErrFenced = errors.New("the claim is lost")
	// ErrRewritten says that the log no longer holds what a reader was given.
	ErrRewritten = errors.New("the log was rewritten")

	dnsLabel = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
)

// CheckName says whether a cluster or a service can have this name.
func CheckName(name string) error {
	if !dnsLabel.MatchString(name) {
		return fmt.Errorf("%q is not a DNS label: use up to 63 lower-case letters, digits and inner hyphens", name)
	}
	return nil
}

// Subject is where a service publishes one kind of event. Any argument may be "*".
func Subject(cluster, service string, kind events.Kind) string {
	return "evenkeel." + cluster + "." + service + "." + string(kind)
}

// Conn is a connection to NATS. It is safe for concurrent use.
type Conn struct{ js jetstream.JetStream }

// Connect connects to one of the comma-separated URLs. Unless the options say
// otherwise, it fails if none answers, and from then on reconnects for ever.
func Connect(urls string, options ...nats.Option) (*Conn, error) {
	defaults := []nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.PingInterval(5 * time.Second)}
	nc, err := nats.Connect(urls, append(defaults, options...)...)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(nc)
	if err != nil {
		nc.Close()
		return nil, err
	}
	return &Conn{js: js}, nil
}

// CheckServer fails if the connected server is too old to write to. Before 2.11, NATS
// ignores the header by which a write names its claim, and would refuse or not fence it.
func (c *Conn) CheckServer() error { return checkServer(c.js.Conn()) }

func checkServer(conn *nats.Conn) error {
	var major, minor int
	version := conn.ConnectedServerVersion() // empty between two connections
	if n, _ := fmt.Sscanf(version, "%d.%d", &major, &minor); n == 2 && (major < 2 || major == 2 && minor < 11) {
		return fmt.Errorf("the NATS server is version %s, and evenkeel needs 2.11 or later", version)
	}
	return nil
}

// Close ends the connection.
func (c *Conn) Close() { c.js.Conn().Close() }

// JetStream gives access to all that this package leaves out.
func (c *Conn) JetStream() jetstream.JetStream { return c.js }

// Clusters lists the clusters that have a log, in order.
func (c *Conn) Clusters(ctx context.Context) ([]string, error) {
	var clusters []string
	names := c.js.StreamNames(ctx, jetstream.WithStreamListSubject(Subject("*", "*", "*")))
	for name := range names.Name() {
		if cluster, ok := strings.CutPrefix(name, streamPrefix); ok && CheckName(cluster) == nil {
			clusters = append(clusters, cluster)
		}
	}
	slices.Sort(clusters)
	return clusters, names.Err()
}

// Stream is one cluster's log. It is safe for concurrent use.
type Stream struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	cluster string
}

// Open returns a cluster's log, or ErrNoLog.
func (c *Conn) Open(ctx context.Context, cluster string) (*Stream, error) {
	if err := CheckName(cluster); err != nil {
		return nil, fmt.Errorf("cluster name: %w", err)
	}
	s := &Stream{js: c.js, cluster: cluster}
	var err error
	if s.stream, err = c.js.Stream(ctx, s.Name()); err != nil {
		return nil, s.wrap(err)
	}
	return s, nil
}

// Create returns a cluster's log, which it makes on that many servers if there is none.
func (c *Conn) Create(ctx context.Context, cluster string, replicas int) (*Stream, error) {
	if s, err := c.Open(ctx, cluster); !errors.Is(err, ErrNoLog) {
		return s, err
	}
	_, err := c.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:     streamPrefix + cluster,
		Subjects: []string{Subject(cluster, "*", "*")},
		Storage:  jetstream.FileStorage,
		Replicas: replicas,
		Discard:  jetstream.DiscardNew,
		// A stream that is made again must not repeat sequences: readers would
		// see no gap, and an old claim would be valid again.
		FirstSeq: uint64(time.Now().UnixMicro()),
	})
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil, fmt.Errorf("create the log of cluster %s: %w", cluster, err)
	}
	return c.Open(ctx, cluster)
}

// Name is the stream's name in JetStream.
func (s *Stream) Name() string { return streamPrefix + s.cluster }

// Info returns the stream's present state, with the number of messages on each subject.
func (s *Stream) Info(ctx context.Context) (*jetstream.StreamInfo, error) {
	// A handle caches its last answer without a lock, so each call takes its own.
	stream, err := s.js.Stream(ctx, s.Name())
	if err != nil {
		return nil, s.wrap(err)
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(">"))
	return info, s.wrap(err)
}

func (s *Stream) wrap(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, jetstream.ErrStreamNotFound):
		err = ErrNoLog
	case errors.Is(err, nats.ErrNoResponders):
		err = jetstream.ErrJetStreamNotEnabled
	}
	return fmt.Errorf("cluster %s: %w", s.cluster, err)
}
