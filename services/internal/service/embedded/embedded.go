// Package embedded runs a NATS server inside the process.
package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/services/internal/service/async"
	"evenkeel.dev/evenkeel/services/internal/service/readers"
	"evenkeel.dev/evenkeel/services/internal/service/store"
)

const (
	startTimeout = 2 * time.Minute // a large store is checked first
	owner        = "evenkeel"
)

// ErrInUse says that another server has locked the store.
var ErrInUse = errors.New("in use by another process")

// Config says where the server keeps its data and listens.
type Config struct {
	// Dir is the store. If it is empty, a temporary folder is made and removed again.
	Dir string
	// Port is on loopback; 0 picks a free one.
	Port   int
	Logger *slog.Logger
}

// Server is a running server, which lets other processes read and nothing more.
type Server struct {
	// Bus is the process's own connection, and the only one that can write.
	Bus *bus.Conn

	config   Config
	password string
	server   atomic.Pointer[server.Server]
	gate     *bus.Conn
	lock     *flock.Flock
	temp     string

	stopWatching func()
}

// Start locks the store, repairs it if need be, and starts the server.
func Start(config Config) (*Server, error) {
	s := &Server{config: config, password: rand.Text(), stopWatching: func() {}}
	if err := s.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("embedded NATS: %w", err), s.Close())
	}
	s.stopWatching = async.Start(context.Background(), s.watch)
	return s, nil
}

func (s *Server) start() (err error) {
	if err := s.lockStore(); err != nil {
		return err
	}
	if err := s.launch(""); err != nil {
		return err
	}
	s.config.Port = s.server.Load().Addr().(*net.TCPAddr).Port
	// Errors of the gate's connection are a reader's doing, and must not fill the output.
	if s.gate, err = s.connect(nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})); err != nil {
		return err
	}
	if err := errors.Join(readers.Serve(s.gate), s.gate.JetStream().Conn().Flush()); err != nil {
		return err
	}
	s.Bus, err = s.connect()
	return err
}

func (s *Server) connect(options ...nats.Option) (*bus.Conn, error) {
	return bus.Connect("", append(options, nats.InProcessServer(s), nats.UserInfo(owner, s.password), nats.CustomInboxPrefix("_OWNER"))...)
}

// InProcessConn implements nats.InProcessConnProvider, so that connections outlive a restart.
func (s *Server) InProcessConn() (net.Conn, error) {
	running := s.server.Load()
	if running == nil {
		return nil, nats.ErrNoServers
	}
	return running.InProcessConn()
}

func (s *Server) lockStore() (err error) {
	if s.config.Dir == "" {
		if s.temp, err = os.MkdirTemp("", "evenkeel-"); err != nil {
			return err
		}
		s.config.Dir = s.temp
	}
	if err := os.MkdirAll(s.config.Dir, 0o700); err != nil {
		return err
	}
	s.lock = flock.New(filepath.Join(s.config.Dir, "lock"))
	locked, err := s.lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("%s is %w", s.config.Dir, ErrInUse)
	}
	return err
}

// launch leaves no server running if it fails. The outage, if there was one, goes into the log.
func (s *Server) launch(outage string) error {
	if err := checkRoom(s.config.Dir); err != nil {
		return err
	}
	if err := store.Repair(s.config.Dir, outage, s.config.Logger); err != nil {
		return err
	}
	next, err := s.newServer()
	if err != nil {
		return err
	}
	if err := s.open(next); err != nil {
		shutDown(next)
		return err
	}
	s.server.Store(next)
	return nil
}

func (s *Server) newServer() (*server.Server, error) {
	limit, err := maxStore(s.config.Dir)
	if err != nil {
		return nil, err
	}
	outsiders := server.NewAccount("readers")
	reader := &server.User{Username: "reader", Account: outsiders, Permissions: readers.Permissions()}
	next, err := server.NewServer(&server.Options{
		ServerName: "evenkeel", Host: "127.0.0.1", Port: cmp.Or(s.config.Port, server.RANDOM_PORT), NoSigs: true,
		JetStream: true, StoreDir: s.config.Dir, SyncAlways: true, JetStreamMaxStore: limit,
		Accounts: []*server.Account{outsiders}, Users: []*server.User{{Username: owner, Password: s.password}, reader},
		NoAuthUser: reader.Username, NoFastProducerStall: true,
	})
	if err != nil {
		return nil, err
	}
	if outsiders, err = next.LookupAccount(outsiders.Name); err != nil { // the server has a copy
		return nil, err
	}
	return next, readers.Join(outsiders, next.GlobalAccount())
}

func (s *Server) open(next *server.Server) error {
	log := &serverLog{Logger: s.config.Logger, fatal: make(chan error, 1)}
	next.SetLogger(log, false, false)
	next.Start()
	select {
	case err := <-log.fatal:
		return err
	default:
	}
	if !next.ReadyForConnections(startTimeout) {
		return fmt.Errorf("not ready after %s", startTimeout)
	}
	// The logs are stored under the global account, which beside another gets no JetStream by itself.
	if err := next.GlobalAccount().EnableJetStream(nil, nil); err != nil {
		return err
	}
	// A log that did not open would be erased by making it again.
	if health := next.Healthz(nil); health.Error != "" {
		return errors.New(health.Error)
	}
	return nil
}

func shutDown(running *server.Server) {
	if running != nil {
		running.Shutdown()
		running.WaitForShutdown()
	}
}

// URL is where other processes can read.
func (s *Server) URL() string { return fmt.Sprint("nats://127.0.0.1:", s.config.Port) }

// Close stops the server and unlocks its store.
func (s *Server) Close() error {
	s.stopWatching()
	for _, conn := range []*bus.Conn{s.Bus, s.gate} {
		if conn != nil {
			conn.Close()
		}
	}
	shutDown(s.server.Swap(nil))
	var err error
	if s.lock != nil {
		err = s.lock.Unlock()
	}
	return errors.Join(err, os.RemoveAll(s.temp))
}
