package lifecycle_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"evenkeel.dev/evenkeel/test/harness"
)

// proxy passes the actuator's requests to the test's API server, but for one write that it keeps for the test to deliver.
type proxy struct {
	c          *harness.Cluster
	kubeconfig string
	upstream   http.Handler
	wanted     atomic.Pointer[write]
	kept       chan *http.Request
}

// write is text in a request's method and path, and in its body.
type write struct{ request, body string }

func newProxy(c *harness.Cluster) *proxy {
	p := &proxy{c: c, upstream: c.Upstream(c.Kubeconfig), kept: make(chan *http.Request, 1)}
	p.kubeconfig = c.ServeAPI(p)
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	wanted := p.wanted.Load()
	matches := harness.IsWrite(r) && wanted != nil && strings.Contains(r.Method+" "+r.URL.Path, wanted.request) &&
		bytes.Contains(body, []byte(wanted.body))
	if matches && p.wanted.CompareAndSwap(wanted, nil) {
		p.kept <- r.Clone(context.Background())
		<-r.Context().Done()
		return
	}
	p.upstream.ServeHTTP(w, r)
}

func (p *proxy) hold(request, body string) { p.wanted.Store(&write{request, body}) }

// held waits for the write, and returns what gives it to the API server.
func (p *proxy) held(name string) (deliver func()) {
	p.c.T.Helper()
	select {
	case r := <-p.kept:
		return func() {
			answer := httptest.NewRecorder()
			p.upstream.ServeHTTP(answer, r)
			p.c.T.Logf("%s: %s %s: %d", name, r.Method, r.URL.Path, answer.Code)
		}
	case <-time.After(harness.Patience):
		p.c.T.Fatalf("the actuator never came to the step %q", name)
		return nil
	}
}
