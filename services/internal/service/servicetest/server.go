package servicetest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// Patience is how long a test waits for something that must happen.
const Patience = time.Minute

// Server is a NATS server on loopback that can be stopped and started again.
type Server struct {
	*server.Server
	// Options are what the next Start uses.
	Options *server.Options
	t       testing.TB
}

// NewServer starts a server with JetStream, and with these options otherwise.
func NewServer(t testing.TB, options *server.Options) *Server {
	t.Helper()
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	options.JetStream, options.StoreDir = true, t.TempDir()
	s := &Server{Options: options, t: t}
	s.Start()
	s.Options.Port = s.Addr().(*net.TCPAddr).Port
	t.Cleanup(s.Stop)
	return s
}

// Start starts a stopped server on its old port and store.
func (s *Server) Start() {
	s.t.Helper()
	var err error
	if s.Server, err = server.NewServer(s.Options.Clone()); err != nil {
		s.t.Fatal(err)
	}
	s.Server.Start()
	if !s.ReadyForConnections(Patience) {
		s.t.Fatal("the NATS server did not start")
	}
}

// Stop stops the server and waits for it.
func (s *Server) Stop() {
	s.Shutdown()
	s.WaitForShutdown()
}

// ThreeServers starts three servers that form a cluster, and returns their URLs too.
func ThreeServers(t testing.TB) (servers []*Server, urls string) {
	t.Helper()
	ports := []int{FreePort(t), FreePort(t), FreePort(t)}
	var routes []*url.URL
	for _, port := range ports {
		routes = append(routes, &url.URL{Scheme: "nats", Host: fmt.Sprintf("127.0.0.1:%d", port)})
	}
	var clients []string
	for i, port := range ports {
		s := NewServer(t, &server.Options{
			ServerName: fmt.Sprint("n", i), Routes: routes, Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port},
		})
		servers, clients = append(servers, s), append(clients, s.ClientURL())
	}
	Eventually(t, "the NATS cluster has a leader", func() bool {
		return len(servers[0].JetStreamClusterPeers())+len(servers[1].JetStreamClusterPeers())+len(servers[2].JetStreamClusterPeers()) == 3
	})
	return servers, strings.Join(clients, ",")
}

// FreePort returns a loopback port that was free a moment ago.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// Connect returns one replica's link to cluster "test" on a running server.
func Connect(t testing.TB, urls, replica string, options ...nats.Option) service.Link {
	t.Helper()
	conn, err := bus.Connect(urls, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	logger := slog.New(slog.NewTextHandler(t.Output(), nil)).With("replica", replica)
	return service.Link{Bus: conn, Cluster: "test", Replica: replica, Logger: logger}
}

// Go runs a service until the test ends or stop is called, which waits for it.
func Go(t testing.TB, run func(context.Context) error) (stop func()) {
	stop = async.Start(t.Context(), func(ctx context.Context) {
		if err := run(ctx); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// Eventually waits for a condition, and fails the test if it does not come about.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// MayPublish sends an empty message, and says whether the server's permissions let it through.
func MayPublish(t testing.TB, conn *bus.Conn, subject string) bool {
	t.Helper()
	nc := conn.JetStream().Conn()
	before := nc.LastError()
	nc.SetErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	if err := errors.Join(nc.Publish(subject, nil), nc.FlushTimeout(Patience)); err != nil {
		t.Fatal(err)
	}
	after := nc.LastError()
	return after == before || !errors.Is(after, nats.ErrPermissionViolation) //nolint:errorlint // The very same error is an old one.
}
