// Package memapi is a Kubernetes control plane in memory: just enough of the
// API for real clients, with a simple scheduler and Deployment controller. It
// has no authentication, validation, admission or disruption budgets.
package memapi

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// Server is a running control plane.
type Server struct {
	address string
	http    *http.Server
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start serves an empty cluster on a loopback port until Close.
func Start() (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	objects := newStore()
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{address: listener.Addr().String(), stop: stop, http: &http.Server{Handler: api{objects}, ReadHeaderTimeout: time.Minute}}
	s.running.Go(func() { _ = s.http.Serve(listener) }) // It ends with Close; clients report anything else.
	s.running.Go(func() { control(ctx, objects) })
	return s, nil
}

// Config returns a new configuration for a client.
func (s *Server) Config() *rest.Config { return &rest.Config{Host: "http://" + s.address, QPS: -1} }

// Close ends every request, and forgets the cluster.
func (s *Server) Close() error {
	s.stop()
	err := s.http.Close()
	s.running.Wait()
	return err
}
