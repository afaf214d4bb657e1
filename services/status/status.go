// Package status serves a read-only page of what a cluster's log says. It reads
// a log only while somebody is looking at it.
package status

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/telemetry"
)

const listPeriod = 5 * time.Second

var (
	//go:embed assets
	assets embed.FS
	//go:embed *.html
	sources   embed.FS
	templates = template.Must(template.New("").Funcs(functions).ParseFS(sources, "*.html"))
)

// Config says what to show, and where.
type Config struct {
	Link     service.Link
	Listener net.Listener
	// Fleet offers every cluster on the bus, with Link's as the first choice.
	Fleet bool
	// Linger is how long a log is still read after the last request; a minute unless given.
	Linger time.Duration
}

type server struct {
	Config
	following sync.WaitGroup
	// follow reads a cluster's log in the background, for as long as the server runs at most.
	follow func(*follower)

	mu        sync.Mutex
	followers map[string]*follower
	clusters  []string
	listed    time.Time
}

// Run serves the page until ctx ends.
func Run(ctx context.Context, config Config) error {
	config.Linger = cmp.Or(config.Linger, time.Minute)
	config.Link.Logger = cmp.Or(config.Link.Logger, slog.Default())
	config.Link.Health = nil // a viewer must not make the process unready
	s := &server{Config: config, followers: map[string]*follower{}}
	ctx, stop := context.WithCancel(ctx)
	s.follow = func(f *follower) {
		if ctx.Err() == nil {
			s.following.Go(func() { f.run(ctx, func() bool { return s.retire(f) }) })
		}
	}
	defer func() {
		s.mu.Lock()
		stop()
		s.mu.Unlock()
		s.following.Wait()
	}()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.overview)
	mux.HandleFunc("GET /decisions", s.decisions)
	mux.HandleFunc("GET /explain", s.explain)
	mux.HandleFunc("GET /{other}", s.missing)
	mux.Handle("GET /assets/", http.FileServerFS(assets))
	return telemetry.Serve(ctx, config.Listener, s.guard(mux))
}

// guard keeps other sites out. One whose name resolves to loopback could otherwise read the page through a browser.
func (s *server) guard(next http.Handler) http.Handler {
	address, _ := s.Listener.Addr().(*net.TCPAddr)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = strings.Trim(r.Host, "[]")
		}
		if address != nil && address.IP.IsLoopback() && host != "localhost" && net.ParseIP(host) == nil {
			http.Error(w, "on loopback, the page answers only to localhost or an IP address", http.StatusMisdirectedRequest)
			return
		}
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		next.ServeHTTP(w, r)
	})
}

// open returns the follower of the cluster that a request names, or a page that says why there is none.
func (s *server) open(r *http.Request) (*page, *follower) {
	p := &page{Clusters: s.list(r.Context()), Cluster: r.FormValue("cluster"), Offline: !s.Link.Bus.JetStream().Conn().IsConnected()}
	if p.Cluster == "" && len(p.Clusters) > 0 {
		p.Cluster = p.Clusters[max(slices.Index(p.Clusters, s.Link.Cluster), 0)]
	}
	if !slices.Contains(p.Clusters, p.Cluster) {
		if p.Message = fmt.Sprintf("There is no cluster %q here.", p.Cluster); p.Cluster == "" {
			p.Message = "No cluster has a log on this bus yet."
		}
		p.Cluster = "" // so that its links lead to one that exists
		return p, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.followers[p.Cluster]
	if f == nil {
		f = &follower{link: s.Link, requests: make(chan func(*view)), period: s.Linger / 4}
		f.link.Cluster, s.followers[p.Cluster] = p.Cluster, f
		s.follow(f)
	}
	f.wanted = time.Now()
	return p, f
}

// retire drops a follower that nobody has wanted lately.
func (s *server) retire(f *follower) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	idle := time.Since(f.wanted) > s.Linger
	if idle {
		delete(s.followers, f.link.Cluster)
	}
	return idle
}

// list keeps to the last list while the bus does not answer.
func (s *server) list(ctx context.Context) []string {
	if !s.Fleet {
		return []string{s.Link.Cluster}
	}
	s.mu.Lock()
	clusters, fresh := s.clusters, time.Since(s.listed) < listPeriod
	s.mu.Unlock()
	if fresh && len(clusters) > 0 {
		return clusters
	}
	ctx, cancel := context.WithTimeout(ctx, pagePatience)
	defer cancel()
	clusters, err := s.Link.Bus.Clusters(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listed = time.Now(); err == nil {
		s.clusters = clusters
	} else {
		s.Link.Logger.Warn("cannot list the clusters", "error", err)
	}
	return s.clusters
}

func (s *server) write(w http.ResponseWriter, r *http.Request, status int, p *page) {
	var body bytes.Buffer
	if err := templates.ExecuteTemplate(&body, "page.html", p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if status != http.StatusOK {
		w.WriteHeader(status)
		_, _ = body.WriteTo(w) // the viewer has gone
		return
	}
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(body.Bytes())))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body.Bytes()))
}
