// Package memapi is an API server in memory, for the providers' tests: just enough of it for real clients.
// It only stores objects. It has no authentication, validation, admission, controllers or scheduler.
package memapi

import (
	"net/http/httptest"

	"k8s.io/client-go/rest"
)

// Server is a running API server.
type Server struct{ http *httptest.Server }

// Start serves an empty cluster on a loopback port until Close.
func Start() (*Server, error) { return &Server{httptest.NewServer(api{newStore()})}, nil }

// Config returns a new configuration for a client.
func (s *Server) Config() *rest.Config { return &rest.Config{Host: s.http.URL, QPS: -1} }

// Close ends every request, and forgets the cluster.
func (s *Server) Close() error { return s.http.Config.Close() }
