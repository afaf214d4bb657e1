// Playcloud plays a cloud, with its sign-in and its kubelets, for the tests on a real control plane.
//
//	playcloud aks|gke|aws|externalgrpc KUBECONFIG FOLDER GROUPS
//
// GROUPS is JSON. It writes its certificate to FOLDER/ca.pem and its address to FOLDER/url, and serves its state at /world.
// The last two are served without TLS. What else a test can ask of it is in control.go.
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
		log.Fatal("usage: playcloud aks|gke|aws|externalgrpc KUBECONFIG FOLDER GROUPS")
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
	world, api := choose(cloud, groups)
	server := httptest.NewUnstartedServer(controls(world, api))
	var certificate []byte
	if cloud == "aks" || cloud == "gke" {
		server.StartTLS()
		certificate = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	} else {
		server.Config.Protocols = new(http.Protocols)
		server.Config.Protocols.SetHTTP1(true)
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		server.Start()
	}
	save := func(name string, data []byte) error { return os.WriteFile(filepath.Join(folder, name), data, 0o600) }
	if err := errors.Join(save("ca.pem", certificate), save("url", []byte(server.URL))); err != nil {
		return err
	}
	log.Print("playing ", cloud)
	world.Kubelets(context.Background(), kubernetes.NewForConfigOrDie(config))
	return nil
}

func choose(cloud string, groups []providertest.Group) (*providertest.World, http.Handler) {
	switch cloud {
	case "aks":
		azure := providertest.NewAzure(groups...)
		return &azure.World, withTokens(azure.Handler())
	case "gke":
		google := providertest.NewGoogle(groups...)
		return &google.World, withTokens(google.Handler())
	case "aws":
		account := providertest.NewAWS(groups...)
		return &account.World, withRoles(account)
	}
	server := providertest.NewGRPC(groups...)
	return &server.World, server.Handler()
}

// withRoles gives out made-up keys as STS does for IRSA, and as the agent of EKS Pod Identity does.
func withRoles(account *providertest.AWS) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", account.Handler())
	mux.HandleFunc("POST /sts", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<Response><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>made-up</AccessKeyId>",
			"<SecretAccessKey>made-up</SecretAccessKey><SessionToken>made-up</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>",
			"</Credentials></AssumeRoleWithWebIdentityResult></Response>")
	})
	mux.HandleFunc("GET /pod-identity", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"AccessKeyId":"made-up","SecretAccessKey":"made-up","Token":"made-up"}`)
	})
	mux.HandleFunc("POST /allow", func(_ http.ResponseWriter, r *http.Request) {
		actions := r.URL.Query()["action"]
		if len(actions) == 0 {
			actions = providertest.AutoscalerActions
		}
		account.AllowOnly(actions)
	})
	return mux
}

// withTokens signs in as Azure and Google do.
func withTokens(api http.Handler) http.Handler {
	mux := http.NewServeMux()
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
