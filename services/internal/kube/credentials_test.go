package kube

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func TestRequestsFollowTheKubeconfigsCredentials(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	kubeconfig := func(context, host, token string) string {
		return fmt.Sprintf(`{current-context: %s, clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}],
 contexts: [{name: first, context: {cluster: c, user: first}}, {name: other, context: {cluster: c, user: other}}],
 users: [{name: first, user: {token: %s}}, {name: other, user: {token: other}}]}`, context, host, token)
	}
	file := filepath.Join(t.TempDir(), "kubeconfig")
	write := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(kubeconfig("first", server.URL, "old"))
	config, err := Config(file)
	if err != nil {
		t.Fatal(err)
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct{ name, text, want string }{
		{"a new token", kubeconfig("first", server.URL, "new"), "new"},
		{"a half-written file", "{current-cont", "new"},
		{"another server", kubeconfig("first", "https://127.0.0.1:1", "foreign"), "new"},
		{"another current context", kubeconfig("other", server.URL, "newest"), "newest"},
	} {
		write(step.text)
		config.Transport.(*renewingTransport).readAt = time.Now().Add(-rereadAfter)
		response, err := client.Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if string(got) != "Bearer "+step.want {
			t.Errorf("after %s, the request has %q", step.name, got)
		}
	}
}
