package watcher_test

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

// forward relays connections from one loopback address to another, until the result is called.
func forward(c *harness.Cluster, from, to string) (cut func()) {
	ctx, cancel := context.WithCancel(c.T.Context())
	listener, err := net.Listen("tcp", from)
	c.Must(err)
	relay := func(to, from net.Conn) {
		context.AfterFunc(ctx, func() { _ = to.Close() })
		_, _ = io.Copy(to, from) // It ends when either side is closed.
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", to); err == nil {
				go relay(server, client)
				go relay(client, server)
			}
		}
	}()
	return func() {
		_ = listener.Close()
		cancel()
	}
}

func TestAnOutageStopsScaleDownAndWhatWasMissedArrivesAfterIt(t *testing.T) {
	c := harness.Bare(t)
	c.Create(harness.Node("old", "1", "1Gi", nil))
	server, address := strings.TrimPrefix(c.REST.Host, "https://"), c.FreeAddress()
	direct, err := os.ReadFile(c.Kubeconfig)
	c.Must(err)
	relayed := filepath.Join(t.TempDir(), "kubeconfig")
	c.Must(os.WriteFile(relayed, []byte(strings.ReplaceAll(string(direct), server, address)), 0o600))

	cut := forward(c, address, server)
	watcher := c.Service("watcher", "--kubeconfig", relayed, "--cloud-config", c.Kubeconfig)
	l := follow(c)
	l.snapshot()
	cut()
	l.await("the outage", stopsScaleDown("APIServer"))
	c.Delete(harness.Node("old", "1", "1Gi", nil))
	c.Create(harness.Node("new", "1", "1Gi", nil))

	defer forward(c, address, server)()
	l.awaitRemoval("nodes", "old")
	l.await("the new node", func(c events.Changes) bool { return len(c.Nodes) == 1 && c.Nodes[0].Name == "new" })
	l.awaitRemoval("problems", "APIServer")
	c.Must(harness.Equal(strings.Count(watcher.Output(), "WARN"), 1))
}
