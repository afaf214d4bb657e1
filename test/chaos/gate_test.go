package chaos_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/test/harness"
)

// gate is the services' only way to the API server. It shows the witness every
// resize and eviction, and is where the API's faults come from.
type gate struct {
	c        *harness.Cluster
	upstream *httputil.ReverseProxy
	witness  *witness

	// conflicts and throttles count down; every other request is refused meanwhile.
	conflicts, throttles atomic.Int64
	refused              atomic.Int64
	// hung is held while no request is passed on.
	hung sync.RWMutex
	// traps are offered to each resize that has been made, before its sender is told.
	traps chan func(sender string)
	// groupTraps are the same for the writes that create or delete a group or its template, by method.
	groupTraps map[string]chan func(sender string)
}

func newGate(c *harness.Cluster, w *witness) *gate {
	target, err := url.Parse(c.REST.Host)
	c.Must(err)
	g := &gate{c: c, upstream: httputil.NewSingleHostReverseProxy(target), witness: w, traps: make(chan func(string))}
	g.groupTraps = map[string]chan func(string){http.MethodPost: make(chan func(string)), http.MethodDelete: make(chan func(string))}
	g.upstream.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	// Without an API server, a request gets no answer at all.
	g.upstream.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	g.upstream.Transport, err = rest.TransportFor(c.REST)
	c.Must(err)
	return g
}

// kubeconfig opens a port for one process, so that its requests can be told from the others'.
func (g *gate) kubeconfig(sender string, between *network) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.serve(sender, w, r) }))
	server.Config.BaseContext = func(net.Listener) context.Context { return g.c.T.Context() }
	server.Start()
	g.c.T.Cleanup(server.Close)
	address := "http://" + between.via(sender+toAPI, server.Listener.Addr().String())
	file := filepath.Join(g.c.T.TempDir(), "kubeconfig")
	g.c.Must(os.WriteFile(file, fmt.Appendf(nil,
		"{current-context: g, contexts: [{name: g, context: {cluster: g}}], clusters: [{name: g, cluster: {server: %q}}]}", address), 0o600))
	return file
}

func (g *gate) serve(sender string, w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	g.hung.RLock()
	g.hung.RUnlock() //nolint:staticcheck // It only waits for a hang to end.
	writes, action := r.Method != http.MethodGet, path.Base(r.URL.Path)
	switch {
	case r.Context().Err() != nil:
	case writes && action != "eviction" && r.Method != http.MethodPost && takeTurn(&g.conflicts):
		g.refuse(w, apierrors.NewConflict(schema.GroupResource{}, action, fmt.Errorf("the object has been modified")))
	case takeTurn(&g.throttles):
		w.Header().Set("Retry-After", "1")
		g.refuse(w, apierrors.NewTooManyRequests("too many requests", 1))
	case writes && action == "scale" && !r.URL.Query().Has("dryRun"):
		g.resize(sender, w, r)
	case g.groupTraps[r.Method] != nil && strings.Contains(r.URL.Path, "cluster.x-k8s.io/"):
		g.changeGroup(sender, w, r, body)
	case writes && action == "eviction":
		answer := g.pass(r)
		if answer.Code < http.StatusMultipleChoices {
			g.witness.evicted(strings.Split(r.URL.Path, "/")[6])
		}
		reply(w, answer)
	default:
		g.upstream.ServeHTTP(w, r)
	}
}

func takeTurn(left *atomic.Int64) bool { return left.Load() > 0 && left.Add(-1)%2 == 1 }

func (g *gate) refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	g.refused.Add(1)
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // The sender may be dead.
}

func (g *gate) resize(sender string, w http.ResponseWriter, r *http.Request) {
	var answer *httptest.ResponseRecorder
	if err := g.witness.around(func() { answer = g.pass(r) }); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	if answer.Code == http.StatusOK {
		spring(g.traps, sender)
	}
	reply(w, answer)
}

func spring(traps chan func(string), sender string) {
	select {
	case trap := <-traps:
		trap(sender)
	default:
	}
}

func (g *gate) changeGroup(sender string, w http.ResponseWriter, r *http.Request, body []byte) {
	var object metav1.PartialObjectMetadata
	_ = json.Unmarshal(body, &object) // a deletion has its name in the path
	name := cmp.Or(object.Name, path.Base(r.URL.Path))
	machines, err := g.c.ClusterAPI("Machine").List(r.Context(), metav1.ListOptions{LabelSelector: harness.CreatedLabel + "=" + name})
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	answer := g.pass(r)
	if answer.Code < http.StatusMultipleChoices {
		if strings.Contains(r.URL.Path, "/machinedeployments") {
			g.witness.changed(name, r.Method == http.MethodDelete, len(machines.Items))
		}
		spring(g.groupTraps[r.Method], sender)
	}
	reply(w, answer)
}

// pass makes a write whether or not its sender still waits, as an API server would.
func (g *gate) pass(r *http.Request) *httptest.ResponseRecorder {
	ctx, cancel := context.WithTimeout(g.c.T.Context(), 10*time.Second)
	defer cancel()
	answer := httptest.NewRecorder()
	g.upstream.ServeHTTP(answer, r.WithContext(ctx))
	return answer
}

func reply(w http.ResponseWriter, answer *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes()) // The sender may be dead.
}
