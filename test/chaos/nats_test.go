package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/test/harness"
)

const (
	logName     = "evenkeel-default"
	ballastName = "ballast"
	natsConfig  = `server_name: %s
listen: %q
jetstream { store_dir: %q, sync_interval: always, max_file_store: 16MB }
cluster { name: chaos, listen: %q, routes: [%s] }
`
)

// natsCluster is three nats-server processes.
type natsCluster struct {
	url     string
	servers map[string]*harness.Daemon
	conn    *bus.Conn
	js      jetstream.JetStream
}

func startNATS(c *harness.Cluster) *natsCluster {
	program := c.Build("nats-server", "github.com/nats-io/nats-server/v2")
	var clients, peers, routes []string
	for range 3 {
		clients, peers = append(clients, c.FreeAddress()), append(peers, c.FreeAddress())
		routes = append(routes, fmt.Sprintf("%q", "nats://"+peers[len(peers)-1]))
	}
	n := &natsCluster{url: "nats://" + strings.Join(clients, ",nats://"), servers: map[string]*harness.Daemon{}}
	for i := range clients {
		name, dir := fmt.Sprint("nats-", i), c.T.TempDir()
		config := filepath.Join(dir, "nats.conf")
		c.Must(os.WriteFile(config, fmt.Appendf(nil, natsConfig, name, clients[i], dir, peers[i], strings.Join(routes, ",")), 0o600))
		n.servers[name] = c.Daemon(name, program, "--config", config)
	}
	c.Eventually("NATS answers", func() (err error) {
		n.conn, err = bus.Connect(n.url, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		return err
	})
	c.T.Cleanup(n.conn.Close)
	n.js = n.conn.JetStream()
	return n
}

// leader returns the server that leads the log, once all three hold it.
func (n *natsCluster) leader(ctx context.Context) (leader *harness.Daemon, err error) {
	err = insist(ctx, "the log has a leader and two current copies", func(ctx context.Context) error {
		stream, err := n.js.Stream(ctx, logName)
		if err != nil {
			return err
		}
		raft := stream.CachedInfo().Cluster
		if leader = n.servers[raft.Leader]; leader == nil || len(raft.Replicas) != 2 {
			return fmt.Errorf("it has %+v", raft)
		}
		for _, replica := range raft.Replicas {
			if !replica.Current {
				return fmt.Errorf("%s is behind", replica.Name)
			}
		}
		return nil
	})
	return leader, err
}

func (n *natsCluster) deleteStream(ctx context.Context, name string) error {
	return insist(ctx, "the stream "+name+" is deleted", func(ctx context.Context) error {
		if err := n.js.DeleteStream(ctx, name); !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		return nil
	})
}

// fill writes to another stream until the servers refuse for lack of room.
func (n *natsCluster) fill(ctx context.Context) error {
	const insufficientResources jetstream.ErrorCode = 10023
	return insist(ctx, "the store is full", func(ctx context.Context) error {
		_, err := n.js.CreateStream(ctx, jetstream.StreamConfig{Name: ballastName, Replicas: 3})
		for err == nil {
			_, err = n.js.Publish(ctx, ballastName, make([]byte, 900<<10))
		}
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == insufficientResources {
			return nil
		}
		return err
	})
}

// insist repeats a step, which other faults may be in the way of, until it succeeds.
func insist(ctx context.Context, what string, step func(context.Context) error) error {
	for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		try, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := step(try)
		cancel()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil || time.Since(began) > harness.Patience {
			return fmt.Errorf("waited until %s: %w", what, err)
		}
	}
}
