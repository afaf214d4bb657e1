package providertest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"
)

// Gate stands before an API, and spoils its requests. The zero value lets all pass.
type Gate struct {
	// Requests counts all, and Throttled those that were turned away.
	Requests, Throttled atomic.Int64

	throttledUntil atomic.Int64
	onlyWrites     atomic.Bool
	next           atomic.Pointer[Mishap]
}

// Mishap is what happens to a write.
type Mishap int

// The mishaps.
const (
	// LoseAnswer carries the write out, and answers with a gateway's time-out.
	LoseAnswer Mishap = iota
	// Hang carries it out, and never answers.
	Hang
	// Drop answers with a time-out, and does nothing.
	Drop
)

// Throttle turns requests away for a second, and says so in Retry-After.
func (g *Gate) Throttle(onlyWrites bool) {
	g.onlyWrites.Store(onlyWrites)
	g.throttledUntil.Store(-1) // the second starts with the first of them
}

// Spoil gives the next write a mishap.
func (g *Gate) Spoil(mishap Mishap) { g.next.Store(&mishap) }

// Spoiled says whether that write has come.
func (g *Gate) Spoiled() bool { return g.next.Load() == nil }

// Guard puts the gate before an API, whose answer when it throttles is given.
func (g *Gate) Guard(api http.Handler, status int, body string) http.Handler {
	writes := func(r *http.Request) bool {
		return r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/listManagedInstances") && !strings.HasSuffix(r.URL.Path, "/wait")
	}
	return g.GuardBy(api, writes, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1")
		answer(w, status, body)
	})
}

// GuardBy is Guard for an API with ways of its own to write and to throttle.
func (g *Gate) GuardBy(api http.Handler, writes func(*http.Request) bool, throttle http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.Requests.Add(1)
		write := writes(r)
		if write || !g.onlyWrites.Load() {
			g.throttledUntil.CompareAndSwap(-1, time.Now().Add(time.Second).UnixNano())
			if time.Now().UnixNano() < g.throttledUntil.Load() {
				g.Throttled.Add(1)
				throttle(w, r)
				return
			}
		}
		mishap := g.next.Load()
		if !write || mishap == nil {
			api.ServeHTTP(w, r)
			return
		}
		if *mishap != Drop {
			api.ServeHTTP(httptest.NewRecorder(), r)
		}
		if g.next.Store(nil); *mishap == Hang {
			<-r.Context().Done()
		}
		http.Error(w, "upstream timed out", http.StatusGatewayTimeout)
	})
}

func answer(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(body)) // the client may have left
}
