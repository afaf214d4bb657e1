package watcher_test

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

// forward relays connections from one loopback address to another, until the result is called.
// They are then closed, or else hang: they stay open, and nothing arrives.
func forward(c *harness.Cluster, from, to string, hang bool) (cut func()) {
	ctx, cancel := context.WithCancel(c.T.Context())
	closing := ctx
	if hang {
		closing = c.T.Context()
	}
	listener, err := net.Listen("tcp", from)
	c.Must(err)
	relay := func(to, from net.Conn) {
		context.AfterFunc(ctx, func() { _ = from.SetReadDeadline(time.Now()) })
		context.AfterFunc(closing, func() { _ = to.Close() })
		_, _ = io.Copy(to, from) // It ends with the relay or with either side.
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
	t.Run("closed", func(t *testing.T) {
		if output := outage(t, false); strings.Count(output, "WARN") != 1 {
			t.Error("want one warning in\n", output)
		}
	})
	t.Run("hanging", func(t *testing.T) {
		// client-go gives up on a silent connection after 45 s. This is still later than the watcher's own probe.
		t.Setenv("HTTP2_READ_IDLE_TIMEOUT_SECONDS", "16")
		t.Setenv("HTTP2_PING_TIMEOUT_SECONDS", "2")
		outage(t, true)
	})
}

// outage returns the watcher's output.
func outage(t *testing.T, hang bool) string {
	c := harness.Bare(t)
	c.Create(harness.Node("old", "1", "1Gi", nil))
	server, address := strings.TrimPrefix(c.REST.Host, "https://"), c.FreeAddress()
	direct, err := os.ReadFile(c.Kubeconfig)
	c.Must(err)
	relayed := filepath.Join(t.TempDir(), "kubeconfig")
	c.Must(os.WriteFile(relayed, []byte(strings.ReplaceAll(string(direct), server, address)), 0o600))

	cut := forward(c, address, server, hang)
	watcher := c.Service("watcher", "--kubeconfig", relayed, "--cloud-config", c.Kubeconfig)
	l := follow(c)
	l.snapshot()
	cut()
	l.await("the outage", stopsScaleDown("APIServer"))
	c.Delete(harness.Node("old", "1", "1Gi", nil))
	c.Create(harness.Node("new", "1", "1Gi", nil))

	defer forward(c, address, server, false)()
	l.awaitRemoval("nodes", "old")
	l.await("the new node", func(c events.Changes) bool { return len(c.Nodes) == 1 && c.Nodes[0].Name == "new" })
	l.awaitRemoval("problems", "APIServer")
	return watcher.Output()
}
