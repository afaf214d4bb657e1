// Package memapi is an API server in memory, for tests: just enough of it for real clients.
// It stores objects and evicts pods. It has no authentication, validation, admission, controllers or scheduler.
package memapi

import (
	"net/http"
	"net/http/httptest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
)

// Server is a running API server.
type Server struct{ http *httptest.Server }

// Start serves an empty cluster on a loopback port until Close.
func Start() (*Server, error) {
	return &Server{httptest.NewServer(Handler(time.Now, func(_, _ *object) {}))}, nil
}

// Handler is an empty cluster, for a test that brings its own network. It shows each change to observe, in order and before any
// client can see it, with nil for the side on which the object does not exist. Observe must alter neither, and make no request.
func Handler(clock func() time.Time, observe func(before, after *unstructured.Unstructured)) http.Handler {
	return api{newStore(clock, observe)}
}

// Config returns a new configuration for a client.
func (s *Server) Config() *rest.Config { return &rest.Config{Host: s.http.URL, QPS: -1} }

// Close ends every request, and forgets the cluster.
func (s *Server) Close() error { return s.http.Config.Close() }
