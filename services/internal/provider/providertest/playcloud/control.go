package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"evenkeel.dev/evenkeel/services/internal/provider/providertest"
)

// controls let a test see the truth, and spoil the API.
func controls(world *providertest.World, api http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", api)
	mux.HandleFunc("GET /world", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(world.Groups()) // the test sees a short answer
	})
	mux.HandleFunc("POST /lag/{length}", func(w http.ResponseWriter, r *http.Request) {
		length, err := time.ParseDuration(r.PathValue("length"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		world.Lag(length)
	})
	mux.HandleFunc("POST /lose-answer", func(http.ResponseWriter, *http.Request) { world.Spoil(providertest.LoseAnswer) })
	mux.HandleFunc("POST /drop", func(http.ResponseWriter, *http.Request) { world.Spoil(providertest.Drop) })
	mux.HandleFunc("POST /throttle", func(http.ResponseWriter, *http.Request) { world.Throttle(false) })
	// After /hang the next write gets no answer, and /hung says whether it has come.
	mux.HandleFunc("GET /hang", func(http.ResponseWriter, *http.Request) { world.Spoil(providertest.Hang) })
	mux.HandleFunc("GET /hung", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, world.Spoiled()) })
	mux.HandleFunc("GET /prices-down", func(http.ResponseWriter, *http.Request) { world.PricesDown.Store(true) })
	return mux
}
