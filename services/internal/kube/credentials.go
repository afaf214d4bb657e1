package kube

import (
	"log/slog"
	"net/http"
	"reflect"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// rereadAfter is how long credentials are used before the kubeconfig is read again.
const rereadAfter = time.Second

// renewingTransport signs each request with what the kubeconfig holds now, since those that Cluster API writes expire.
type renewingTransport struct {
	load func() (*rest.Config, error)

	mu        sync.Mutex
	config    *rest.Config
	transport http.RoundTripper
	readAt    time.Time
	complaint string
}

// credentials are the parts of a configuration that say who talks to whom.
type credentials struct {
	tls                                  rest.TLSClientConfig
	token, tokenFile, username, password string
	exec                                 *clientcmdapi.ExecConfig
	provider                             *clientcmdapi.AuthProviderConfig
	impersonate                          rest.ImpersonationConfig
}

func credentialsOf(c *rest.Config) credentials {
	return credentials{
		c.TLSClientConfig, c.BearerToken, c.BearerTokenFile, c.Username, c.Password, c.ExecProvider, c.AuthProvider, c.Impersonate,
	}
}

func (t *renewingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.current().RoundTrip(request)
}

// current keeps the last good credentials while the file is missing, half written, or for another server.
func (t *renewingTransport) current() http.RoundTripper {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.readAt) < rereadAfter {
		return t.transport
	}
	t.readAt = time.Now()
	complaint := t.renew()
	if complaint != "" && complaint != t.complaint {
		slog.Warn("the kubeconfig has changed and cannot be used; keeping the earlier credentials", "server", t.config.Host, "error", complaint)
	}
	t.complaint = complaint
	return t.transport
}

func (t *renewingTransport) renew() (complaint string) {
	config, err := t.load()
	switch {
	case err != nil:
		return err.Error()
	case config.Host != t.config.Host:
		return "it names the server " + config.Host + ", which takes a restart"
	case reflect.DeepEqual(credentialsOf(config), credentialsOf(t.config)):
		return ""
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return err.Error()
	}
	t.config, t.transport = config, transport
	slog.Info("the kubeconfig has new credentials", "server", config.Host)
	return ""
}
