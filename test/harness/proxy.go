package harness

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Upstream passes requests to the API server of a kubeconfig, as that one's user.
func (c *Cluster) Upstream(kubeconfig string) *httputil.ReverseProxy {
	c.T.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	c.Must(err)
	target, err := url.Parse(config.Host)
	c.Must(err)
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	upstream.Transport, err = rest.TransportFor(config)
	c.Must(err)
	return upstream
}

// ServeAPI serves a handler in place of the API server until the test ends, and returns the path of its kubeconfig.
func (c *Cluster) ServeAPI(handler http.Handler) (kubeconfig string) {
	c.T.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.BaseContext = func(net.Listener) context.Context { return c.T.Context() }
	server.Start()
	c.T.Cleanup(server.Close)
	kubeconfig = filepath.Join(c.T.TempDir(), "kubeconfig")
	const form = "{current-context: p, contexts: [{name: p, context: {cluster: p}}], clusters: [{name: p, cluster: {server: %q}}]}"
	c.Must(os.WriteFile(kubeconfig, fmt.Appendf(nil, form, server.URL), 0o600))
	return kubeconfig
}

// IsWrite says that a request may change something.
func IsWrite(r *http.Request) bool { return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") }

// WithoutAnswers returns a kubeconfig like the given one, through which each write is made and never answered.
// Its method and path are sent on the channel. Dry runs, and the writes that spared says so of, are answered.
func (c *Cluster) WithoutAnswers(kubeconfig string, spared func(*http.Request) bool) (path string, writes <-chan string) {
	c.T.Helper()
	upstream, made := c.Upstream(kubeconfig), make(chan string, 100)
	upstream.ModifyResponse = func(answer *http.Response) error {
		if r := answer.Request; IsWrite(r) && answer.StatusCode < 300 && !spared(r) {
			made <- r.Method + " " + r.URL.Path
			<-r.Context().Done()
		}
		return nil
	}
	return c.ServeAPI(upstream), made
}
