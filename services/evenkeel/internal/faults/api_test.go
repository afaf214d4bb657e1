package faults_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/services/internal/provider/providertest/memapi"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// apiServer is memapi, with a clock and a disk that can go wrong. As a transport, it answers at once, and serves no watch.
type apiServer struct {
	handler http.Handler
	clock   clock
	full    level
}

func newAPIServer(observe func(before, after *unstructured.Unstructured)) *apiServer {
	a := new(apiServer)
	a.handler = memapi.Handler(func() time.Time { return time.Now().Add(a.clock.offset()) }, observe)
	return a
}

func configOf(transport http.RoundTripper) *rest.Config {
	config := &rest.Config{Host: "http://api.invalid", Transport: transport, QPS: -1}
	config.ContentType = "application/json"
	return config
}

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }
func isWrite(r *http.Request) bool { return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") }

func bodyOf(r *http.Request) []byte {
	if r.Body == nil {
		return nil
	}
	defer r.Body.Close()
	return must(io.ReadAll(r.Body))
}

// identify leaves out the timeout of a watch, which client-go draws at random.
func identify(r *http.Request, body []byte) string {
	query := r.URL.Query()
	query.Del("timeout")
	query.Del("timeoutSeconds")
	return fmt.Sprintf("%s %s?%s %s", r.Method, r.URL.Path, query.Encode(), body)
}

func (a *apiServer) RoundTrip(r *http.Request) (*http.Response, error) {
	return a.answer(r, bodyOf(r)).Result(), nil
}

func (a *apiServer) answer(r *http.Request, body []byte) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	if isWrite(r) && a.full.held() {
		http.Error(answer, "etcdserver: mvcc: database space exceeded", http.StatusInternalServerError)
		return answer
	}
	r = r.WithContext(r.Context())
	r.Body = io.NopCloser(bytes.NewReader(body))
	a.handler.ServeHTTP(answer, r)
	return answer
}

// watch asks carry how many copies of each event arrive. An error breaks the connection.
func (a *apiServer) watch(r *http.Request, carry func(context.Context) (copies int, _ error)) *http.Response {
	ctx, cancel := context.WithCancel(r.Context())
	r = r.WithContext(ctx)
	r.Body = http.NoBody
	out, in := io.Pipe()
	context.AfterFunc(ctx, func() { in.CloseWithError(context.Cause(ctx)) })
	stream := &watchStream{ResponseRecorder: httptest.NewRecorder(), begun: make(chan struct{}), send: func(event []byte) error {
		copies, err := carry(ctx)
		if err == nil {
			_, err = in.Write(bytes.Repeat(event, copies))
		}
		if err != nil {
			in.CloseWithError(err)
			cancel()
		}
		return err
	}}
	go func() {
		defer cancel()
		defer in.Close()
		a.handler.ServeHTTP(stream, r)
	}()
	<-stream.begun
	return &http.Response{StatusCode: stream.Code, Header: stream.Header(), Body: watchBody{out, cancel}}
}

// watchStream is given one event in each write.
type watchStream struct {
	*httptest.ResponseRecorder
	once  sync.Once
	begun chan struct{}
	send  func(event []byte) error
}

func (s *watchStream) Flush() { s.once.Do(func() { close(s.begun) }) }

func (s *watchStream) Write(event []byte) (int, error) {
	s.Flush()
	return len(event), s.send(event)
}

type watchBody struct {
	io.Reader
	cancel func()
}

func (b watchBody) Close() error {
	b.cancel()
	return nil
}

// sandboxClient is the sandbox's way to the API server, which no fault harms.
type sandboxClient struct {
	*route
	server *apiServer
}

func (c sandboxClient) RoundTrip(r *http.Request) (*http.Response, error) {
	body := bodyOf(r)
	t := c.begin(identify(r, body))
	t.lag()
	if isWatch(r) {
		return c.server.watch(r, func(ctx context.Context) (int, error) { return 1, t.travel(ctx, true) }), nil
	}
	defer t.lag()
	if r.Method == http.MethodPost && path.Base(r.URL.Path) == "nodes" { // the kubelets' clocks go with the API server's
		body = c.server.clock.stamp(body, readyTime)
	}
	return c.server.answer(r, body).Result(), nil
}

// apiClient is one process's way to the API server or to the cloud.
type apiClient struct {
	*process
	*route
	server *apiServer
}

// resourcePath captures the resource and the subresource.
var resourcePath = regexp.MustCompile(`/v1\w*(?:/namespaces/[^/]+)?/([^/]+)(?:/[^/]+(/[^/]+)?)?$`)

// writeOf names a request that changes the cluster, and is empty for any other, such as a report or the renewal of a Lease.
func writeOf(r *http.Request) string {
	if !isWrite(r) {
		return ""
	}
	parts := resourcePath.FindStringSubmatch(r.URL.Path)
	if slices.Contains([]string{"leases", "events", "configmaps"}, parts[1]) {
		return ""
	}
	return fmt.Sprint(r.Method, " ", parts[1], parts[2])
}

func (c apiClient) RoundTrip(r *http.Request) (*http.Response, error) {
	body := bodyOf(r)
	call := apiCall{c.process, c.begin(identify(r, body)), c.server}
	// A request whose context ends at this very instant is not sent, whichever of the two Go runs first.
	if err := async.Sleep(r.Context(), time.Nanosecond); err != nil {
		return nil, err
	}
	return call.make(r, body)
}

// apiCall is one request of an apiClient.
type apiCall struct {
	*process
	trip
	server *apiServer
}

func (c apiCall) make(r *http.Request, body []byte) (*http.Response, error) {
	if err := c.arrive(r.Context(), false); err != nil {
		return nil, err
	}
	if isWatch(r) {
		return c.server.watch(r, c.carry), nil
	}
	var answer *httptest.ResponseRecorder
	switch c.fate(c.trip, writeOf(r)) {
	case delivered:
		answer = c.server.answer(r, body)
	case dropped:
	case unanswered:
		c.server.answer(r, body)
	case repeated: // as by a proxy that has lost the first answer
		c.server.answer(r, body)
		answer = c.server.answer(r, body)
	case late:
		limit := longestDelay
		if path.Base(r.URL.Path) == "scale" && r.Header.Get("Content-Type") == string(types.JSONPatchType) {
			limit = longestGrowthDelay
		}
		time.AfterFunc(c.between(0, limit), func() { c.server.answer(r, body) })
	}
	if answer == nil {
		return nil, c.noAnswer(r.Context())
	}
	if err := c.arrive(r.Context(), true); err != nil {
		return nil, err
	}
	return answer.Result(), nil
}

func (c apiCall) arrive(ctx context.Context, answer bool) error {
	if err := c.travel(ctx, answer); err != nil {
		return err
	}
	switch cut := c.dead.Load() || c.is(refusing); {
	case cut && answer:
		return syscall.ECONNRESET
	case cut:
		return syscall.ECONNREFUSED
	}
	return nil
}

// noAnswer breaks the connection, or lets the sender wait in vain.
func (c apiCall) noAnswer(ctx context.Context) error {
	defer c.lag()
	if _, bounded := ctx.Deadline(); !bounded || c.oneIn(2) {
		return syscall.ECONNRESET
	}
	<-ctx.Done()
	return ctx.Err()
}

// carry passes on a watch's event. TCP drops one only with the whole connection.
func (c apiCall) carry(ctx context.Context) (copies int, _ error) {
	switch c.mishap(false) {
	case dropped, unanswered:
		c.lag()
		return 0, syscall.ECONNRESET
	case repeated:
		return 2, c.arrive(ctx, true)
	}
	return 1, c.arrive(ctx, true)
}
