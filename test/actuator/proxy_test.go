package actuator_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"evenkeel.dev/evenkeel/test/harness"
)

// proxy passes requests to the test's API server, and can hold a write for the test to deal with.
type proxy struct {
	kubeconfig string
	upstream   http.Handler

	// down makes it answer the next request to the workload cluster as a load balancer without an API server does.
	down atomic.Bool

	mu     sync.Mutex
	writes []string
	holds  func(write string) bool
	held   chan *heldWrite
}

// heldWrite is a request that waits for the test.
type heldWrite struct {
	proxy   *proxy
	request *http.Request
	verdict chan bool
}

func newProxy(c *harness.Cluster, kubeconfig string) *proxy {
	p := &proxy{upstream: c.Upstream(kubeconfig), held: make(chan *heldWrite, 1)}
	p.kubeconfig = c.ServeAPI(p)
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !strings.Contains(r.URL.Path, "x-k8s.io") && p.down.CompareAndSwap(true, false) {
		http.Error(w, "no upstream", http.StatusBadGateway)
		return
	}
	if harness.IsWrite(r) && p.note(r.Method+" "+r.URL.Path) {
		// The body is read first, so that the write can outlive its sender.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		h := &heldWrite{proxy: p, request: r.Clone(context.Background()), verdict: make(chan bool, 1)}
		p.held <- h
		select {
		case pass := <-h.verdict:
			if !pass {
				http.Error(w, "no answer", http.StatusGatewayTimeout)
				return
			}
		case <-r.Context().Done():
			return
		}
	}
	p.upstream.ServeHTTP(w, r)
}

func (p *proxy) note(write string) (hold bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writes = append(p.writes, write)
	if hold = p.holds != nil && p.holds(write); hold {
		p.holds = nil
	}
	return hold
}

func (p *proxy) intercept(holds func(write string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holds = holds
}

// holdNext holds the next write whose method and path contain the text.
func (p *proxy) holdNext(text string) {
	p.intercept(func(write string) bool { return strings.Contains(write, text) })
}

// written returns the writes so far that contain the text.
func (p *proxy) written(text string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.writes), func(write string) bool { return !strings.Contains(write, text) })
}

func (s *stage) heldWrite() *heldWrite {
	s.T.Helper()
	select {
	case h := <-s.proxy.held:
		return h
	case <-time.After(harness.Patience):
		s.T.Fatal("the actuator did not make the write")
		return nil
	}
}

// pass lets the write go on.
func (h *heldWrite) pass() { h.verdict <- true }

// deliver gives the write to the API server, and keeps the answer from its sender.
func (h *heldWrite) deliver() { h.proxy.upstream.ServeHTTP(httptest.NewRecorder(), h.request) }

// timeOut tells the sender that there was no answer.
func (h *heldWrite) timeOut() { h.verdict <- false }
