// Playcloud plays AKS or GKE, with its sign-in and its kubelets, for the tests on a real control plane.
//
//	playcloud aks|gke KUBECONFIG FOLDER GROUPS
//
// GROUPS is JSON. It writes its certificate to FOLDER/ca.pem and its address to FOLDER/url, and serves its state at /world.
// After /hang it leaves the next write unanswered, and /hung says whether that has come. After /prices-down its price list refuses.
package main

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"evenkeel.dev/evenkeel/services/internal/provider/providertest"
)

const token = "made-up-token"

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: playcloud aks|gke KUBECONFIG FOLDER GROUPS")
	}
	log.Fatal(play(os.Args[1], os.Args[2], os.Args[3], os.Args[4]))
}

func play(cloud, kubeconfig, folder, groupsJSON string) error {
	var groups []providertest.Group
	if err := json.Unmarshal([]byte(groupsJSON), &groups); err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	azure, google := providertest.NewAzure(groups...), providertest.NewGoogle(groups...)
	world, api := &azure.World, azure.Handler()
	if cloud == "gke" {
		world, api = &google.World, google.Handler()
	}
	server := httptest.NewTLSServer(routes(world, api))
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	save := func(name string, data []byte) error { return os.WriteFile(filepath.Join(folder, name), data, 0o600) }
	if err := errors.Join(save("ca.pem", certificate), save("url", []byte(server.URL))); err != nil {
		return err
	}
	log.Print("playing ", cloud)
	world.Kubelets(context.Background(), kubernetes.NewForConfigOrDie(config))
	return nil
}

func routes(world *providertest.World, api http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /world", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(world.Groups()) // the test sees a short answer
	})
	mux.HandleFunc("GET /hang", func(http.ResponseWriter, *http.Request) { world.Spoil(providertest.Hang) })
	mux.HandleFunc("GET /hung", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, world.Spoiled()) })
	mux.HandleFunc("GET /prices-down", func(http.ResponseWriter, *http.Request) { world.PricesDown.Store(true) })
	mux.HandleFunc("GET /tenant/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"issuer":"https://%[1]s/tenant/v2.0","authorization_endpoint":"https://%[1]s/tenant/authorize",`+
			`"token_endpoint":"https://%[1]s/token"}`, r.Host)
	})
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, token)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token && r.URL.Path != "/api/retail/prices" {
			http.Error(w, "not signed in", http.StatusUnauthorized)
			return
		}
		api.ServeHTTP(w, r)
	})
	return mux
}
