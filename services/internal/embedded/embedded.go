// Package embedded runs a NATS server inside the process.
package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"evenkeel.dev/evenkeel/pkg/bus"
)

const startTimeout = 2 * time.Minute // a large store is checked first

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

	server *server.Server
	lock   *flock.Flock
	temp   string
}

// Start locks the store and starts the server.
func Start(config Config) (*Server, error) {
	s := &Server{}
	if err := s.start(config); err != nil {
		return nil, errors.Join(fmt.Errorf("embedded NATS: %w", err), s.Close())
	}
	return s, nil
}

func (s *Server) start(config Config) error {
	dir, err := s.lockStore(config.Dir)
	if err != nil {
		return err
	}
	owner := &server.User{Username: "evenkeel", Password: rand.Text()}
	reader := &server.User{Username: "reader", Permissions: readOnly()}
	if config.Port == 0 {
		config.Port = server.RANDOM_PORT
	}
	s.server, err = server.NewServer(&server.Options{
		ServerName: "evenkeel", Host: "127.0.0.1", Port: config.Port, NoSigs: true,
		JetStream: true, StoreDir: dir, SyncAlways: true,
		Users: []*server.User{owner, reader}, NoAuthUser: reader.Username,
	})
	if err != nil {
		return err
	}
	log := &serverLog{Logger: config.Logger, fatal: make(chan error, 1)}
	s.server.SetLogger(log, false, false)
	s.server.Start()
	select {
	case err := <-log.fatal:
		return err
	default:
	}
	if !s.server.ReadyForConnections(startTimeout) {
		return fmt.Errorf("not ready after %s", startTimeout)
	}
	s.Bus, err = bus.Connect("", nats.InProcessServer(s.server), nats.UserInfo(owner.Username, owner.Password),
		nats.CustomInboxPrefix("_OWNER"))
	return err
}

func (s *Server) lockStore(dir string) (_ string, err error) {
	if dir == "" {
		if s.temp, err = os.MkdirTemp("", "evenkeel-"); err != nil {
			return "", err
		}
		dir = s.temp
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	s.lock = flock.New(filepath.Join(dir, "lock"))
	locked, err := s.lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("%s is %w", dir, ErrInUse)
	}
	return dir, err
}

// readOnly lets a client look at streams and run consumers on them.
func readOnly() *server.Permissions {
	return &server.Permissions{
		Publish: &server.SubjectPermission{Allow: []string{
			"$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.API.STREAM.INFO.*", "$JS.API.STREAM.MSG.GET.*",
			"$JS.API.CONSUMER.CREATE.>", "$JS.API.CONSUMER.DURABLE.CREATE.>", "$JS.API.CONSUMER.INFO.>",
			"$JS.API.CONSUMER.MSG.NEXT.>", "$JS.API.CONSUMER.DELETE.>", "$JS.ACK.>", "$JS.FC.>",
		}},
		Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>", "evenkeel.>"}},
	}
}

// URL is where other processes can read.
func (s *Server) URL() string { return s.server.ClientURL() }

// Close stops the server and unlocks its store.
func (s *Server) Close() error {
	if s.Bus != nil {
		s.Bus.Close()
	}
	if s.server != nil {
		s.server.Shutdown()
		s.server.WaitForShutdown()
	}
	var err error
	if s.lock != nil {
		err = s.lock.Unlock()
	}
	return errors.Join(err, os.RemoveAll(s.temp))
}

// serverLog passes on the server's complaints, and keeps the one that stopped it from starting.
type serverLog struct {
	*slog.Logger
	fatal chan error
}

func (l *serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.Error("embedded NATS", "message", fmt.Sprintf(format, args...))
}

func (l *serverLog) Warnf(format string, args ...any) {
	l.Debug("embedded NATS", "message", fmt.Sprintf(format, args...))
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}
