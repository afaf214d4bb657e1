package harness

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// WithoutAnswers returns a kubeconfig like the given one, through which each write is made and never answered.
// Its method and path are sent on the channel. Dry runs, and the writes that spared says so of, are answered.
func (c *Cluster) WithoutAnswers(kubeconfig string, spared func(*http.Request) bool) (path string, writes <-chan string) {
	c.T.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	c.Must(err)
	target, err := url.Parse(config.Host)
	c.Must(err)
	upstream, made := httputil.NewSingleHostReverseProxy(target), make(chan string, 100)
	upstream.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	upstream.Transport, err = rest.TransportFor(config)
	c.Must(err)
	upstream.ModifyResponse = func(answer *http.Response) error {
		if r := answer.Request; r.Method != http.MethodGet && answer.StatusCode < 300 && !r.URL.Query().Has("dryRun") && !spared(r) {
			made <- r.Method + " " + r.URL.Path
			<-r.Context().Done()
		}
		return nil
	}
	server := httptest.NewServer(upstream)
	c.T.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	path = filepath.Join(c.T.TempDir(), "kubeconfig")
	const form = "{current-context: p, contexts: [{name: p, context: {cluster: p}}], clusters: [{name: p, cluster: {server: %q}}]}"
	c.Must(os.WriteFile(path, fmt.Appendf(nil, form, server.URL), 0o600))
	return path, made
}
