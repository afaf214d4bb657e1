package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/embedded"
	"evenkeel.dev/evenkeel/services/internal/service/readers"
)

const defaultCluster = "default"

// busFlags say how to reach a cluster's log. Every command that uses the bus
// calls declare; the other declare methods add what only some need.
type busFlags struct {
	url, cluster           string
	credentials            string
	tlsCA, tlsCert, tlsKey string
	inbox                  string
	// waits makes a bus that is down at the start an outage like any other, and no error.
	waits bool

	copies    int
	retention service.Retention

	embeds  bool
	dataDir string
	// stateDir stands in for a dataDir that was not given. Without either, the store is temporary.
	stateDir string
	port     int
}

func (b *busFlags) declare(f *pflag.FlagSet) {
	f.StringVar(&b.url, "nats-url", "", "NATS servers, separated by commas; $NATS_URL if not given")
	f.StringVar(&b.cluster, "cluster-name", defaultCluster, "the cluster's name on the bus, a DNS label")
	f.StringVar(&b.credentials, "nats-creds", "", "NATS credentials file, with a user's JWT and seed")
	f.StringVar(&b.tlsCA, "nats-tls-ca", "", "file of the authorities that sign the NATS servers' certificates")
	f.StringVar(&b.tlsCert, "nats-tls-cert", "", "client certificate file for NATS")
	f.StringVar(&b.tlsKey, "nats-tls-key", "", "key file of --nats-tls-cert")
	f.StringVar(&b.inbox, "nats-inbox-prefix", "_INBOX", "prefix of the subjects on which NATS replies")
}

// declareCopies is for the commands that may create a stream or the bucket of leases.
func (b *busFlags) declareCopies(f *pflag.FlagSet) {
	f.IntVar(&b.copies, "nats-replicas", 0, "servers that hold a new stream; 0 is three in a NATS cluster, else one")
}

// declareRetention is for the commands that run a watcher, which trims the log.
func (b *busFlags) declareRetention(f *pflag.FlagSet) {
	b.retention = service.DefaultRetention
	f.DurationVar(&b.retention.State, "state-retention", b.retention.State, "time for which the log can be replayed")
	f.DurationVar(&b.retention.Decisions, "plan-retention", b.retention.Decisions, "time for which plans and outcomes are kept")
	f.Var((*byteSize)(&b.retention.MaxBytes), "max-log-size", "size near which the oldest state, and then the oldest plans, are removed")
}

// declareEmbedded is for the commands that run their own server unless they are given one.
func (b *busFlags) declareEmbedded(f *pflag.FlagSet) {
	b.embeds = true
	f.Lookup("nats-url").Usage = "NATS servers, separated by commas; without it, one runs inside this process"
	f.StringVar(&b.dataDir, "data-dir", "", "folder of the embedded server's log; else the cluster's own in ~/.local/state/evenkeel")
	f.IntVar(&b.port, "nats-port", 0, "loopback port on which the embedded server lets clients read; 0 picks a free one")
}

func (b *busFlags) check() error {
	if err := bus.CheckName(b.cluster); err != nil {
		return fmt.Errorf("--cluster-name: %w", err)
	}
	switch r := b.retention; {
	case b.url != "" && (b.dataDir != "" || b.port != 0):
		return errors.New("--data-dir and --nats-port are for the embedded server, and cannot be given with --nats-url")
	case (b.tlsCert == "") != (b.tlsKey == ""):
		return errors.New("--nats-tls-cert and --nats-tls-key must be given together")
	case b.copies < 0 || b.copies > 5:
		return errors.New("--nats-replicas must be between 0 and 5")
	case r != service.Retention{} && (r.State <= 0 || r.Decisions < r.State):
		return errors.New("--state-retention must be positive, and no longer than --plan-retention")
	}
	return nil
}

// openBus is a link to the log, and the server behind it if that is embedded.
type openBus struct {
	service.Link
	// URL is where other processes can reach the bus.
	URL    string
	server *embedded.Server
	// forReaders answers the requests of readers for consumers.
	forReaders *bus.Conn
}

// open connects, or starts the embedded server. The caller must call close.
func (b *busFlags) open(logger *slog.Logger) (*openBus, error) {
	if err := b.check(); err != nil {
		return nil, err
	}
	o := &openBus{URL: b.url, Link: service.Link{
		Cluster: b.cluster, Logger: logger, Copies: b.copies, Retention: b.retention, Health: new(service.Health),
	}}
	var err error
	if o.URL == "" && b.embeds {
		if o.server, err = b.embed(logger); err != nil {
			return nil, err
		}
		o.Bus, o.URL, o.Sole = o.server.Bus, o.server.URL(), true
		return o, nil
	}
	o.URL = cmp.Or(o.URL, os.Getenv("NATS_URL"))
	if o.URL == "" {
		return nil, errors.New("no bus to talk to: give --nats-url, or set NATS_URL")
	}
	o.Bus, err = bus.Connect(o.URL, b.options(logger)...)
	// A proxy with no server behind it, such as a mesh's sidecar, accepts and then hangs up.
	_, unreachable := errors.AsType[net.Error](err)
	if b.waits && (unreachable || errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF)) {
		logger.Warn("cannot connect to NATS; retrying", "nats", redacted(o.URL), "error", err)
		o.Bus, err = bus.Connect(o.URL, append(b.options(logger), nats.RetryOnFailedConnect(true))...)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to NATS at %s: %w", redacted(o.URL), err)
	}
	return o, nil
}

// embed starts the embedded server. A second `run` of one cluster, such as a standby, gets a state folder of its own.
func (b *busFlags) embed(logger *slog.Logger) (*embedded.Server, error) {
	config := embedded.Config{Dir: cmp.Or(b.dataDir, b.stateDir), Port: b.port, Logger: logger}
	for n := 2; ; n++ {
		server, err := embedded.Start(config)
		if b.stateDir != "" && errors.Is(err, embedded.ErrInUse) {
			logger.Warn("another process keeps its log in the state folder; taking the next", "folder", config.Dir)
			config.Dir = fmt.Sprintf("%s-%d", b.stateDir, n)
			continue
		}
		if err == nil && config.Dir != "" {
			logger.Info("keeping the log", "folder", config.Dir)
		}
		return server, err
	}
}

func (b *busFlags) options(logger *slog.Logger) []nats.Option {
	options := []nats.Option{
		nats.Name("evenkeel"), nats.Timeout(5 * time.Second), nats.IgnoreAuthErrorAbort(),
		// A missing permission reaches only this handler; the request itself times out.
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { logger.Error("NATS", "error", err) }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				logger.Warn("lost the connection to NATS; reconnecting", "error", err)
			}
		}),
		nats.ReconnectHandler(func(nc *nats.Conn) { logger.Info("connected to NATS again", "server", nc.ConnectedAddr()) }),
	}
	if b.inbox != "" {
		options = append(options, nats.CustomInboxPrefix(b.inbox))
	}
	if b.credentials != "" {
		options = append(options, nats.UserCredentials(b.credentials))
	}
	if b.tlsCA != "" {
		options = append(options, nats.RootCAs(b.tlsCA))
	}
	if b.tlsCert != "" {
		options = append(options, nats.ClientCert(b.tlsCert, b.tlsKey))
	}
	return options
}

// serveReaders makes the consumers of readers in another account. The embedded server does so by itself.
func (b *busFlags) serveReaders(o *openBus) (err error) {
	if o.server != nil {
		return nil
	}
	// The main connection reports outages, and a reader must not be able to fill the log.
	quiet := slog.New(slog.DiscardHandler)
	if o.forReaders, err = bus.Connect(o.URL, append(b.options(quiet), nats.RetryOnFailedConnect(true))...); err != nil {
		return fmt.Errorf("connect to NATS at %s: %w", redacted(o.URL), err)
	}
	return readers.Serve(o.forReaders)
}

func (o *openBus) close() {
	if o.forReaders != nil {
		o.forReaders.Close()
	}
	if o.server == nil {
		o.Bus.Close()
	} else if err := o.server.Close(); err != nil {
		o.Logger.Warn("cannot clean up after the embedded server", "error", err)
	}
}

var userInfo = regexp.MustCompile(`[^/,]*@`)

// redacted leaves out the passwords and tokens that a list of URLs may hold.
func redacted(urls string) string { return userInfo.ReplaceAllString(urls, "") }

// byteSize is a flag in Kubernetes' notation, such as 512Mi.
type byteSize int64

func (*byteSize) Type() string { return "size" }
func (s *byteSize) String() string {
	return resource.NewQuantity(int64(*s), resource.BinarySI).String()
}

func (s *byteSize) Set(text string) error {
	quantity, err := resource.ParseQuantity(text)
	if err != nil || quantity.Value() < 1<<20 {
		return errors.New("want a size of 1Mi or more, such as 512Mi or 2Gi")
	}
	*s = byteSize(quantity.Value())
	return nil
}
