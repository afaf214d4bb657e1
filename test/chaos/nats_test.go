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
cluster { name: chaos, listen: %q, advertise: %q, routes: [%s], no_advertise: %t }
`
)

// natsCluster is three nats-server processes.
type natsCluster struct {
	clients []string
	url     string
	servers map[string]*harness.Daemon
	conn    *bus.Conn
	js      jetstream.JetStream
}

func startNATS(c *harness.Cluster, between *network) *natsCluster {
	program := c.Build("nats-server", "github.com/nats-io/nats-server/v2")
	var clients, peers, advertised, routes []string
	for i := range 3 {
		clients, peers = append(clients, c.FreeAddress()), append(peers, c.FreeAddress())
		advertised = append(advertised, between.via(fmt.Sprint("nats-", i, toPeers), peers[i]))
		routes = append(routes, fmt.Sprintf("%q", "nats://"+advertised[i]))
	}
	n := &natsCluster{clients: clients, url: natsURL(clients), servers: map[string]*harness.Daemon{}}
	for i := range clients {
		name, dir := fmt.Sprint("nats-", i), c.T.TempDir()
		config := filepath.Join(dir, "nats.conf")
		// A client that was told the servers' own addresses would get round a partition.
		text := fmt.Appendf(nil, natsConfig, name, clients[i], dir, peers[i], advertised[i], strings.Join(routes, ","), *partitions)
		c.Must(os.WriteFile(config, text, 0o600))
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

func natsURL(addresses []string) string { return "nats://" + strings.Join(addresses, ",nats://") }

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
