package provider_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/services/internal/provider/clusterapi"
)

// resizesTwice is a proxy that loses the first answer to each resize, and tries again.
type resizesTwice struct{ http.RoundTripper }

func (p resizesTwice) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.HasSuffix(r.URL.Path, "/scale") {
		first := r.Clone(r.Context())
		first.Body = must(r.GetBody())
		answer, err := p.RoundTripper.RoundTrip(first)
		if err != nil {
			return nil, err
		}
		answer.Body.Close()
		time.Sleep(100 * time.Millisecond)
	}
	return p.RoundTripper.RoundTrip(r)
}

func TestADecrementThatIsSentTwiceRemovesOnlyItsMachine(t *testing.T) {
	on(t, []string{"clusterapi"}, []group{web("a", 3)}, func(s *stage) {
		management := &rest.Config{Host: s.api.Config().Host, QPS: -1, Transport: resizesTwice{http.DefaultTransport}}
		p, v, nodes := must(clusterapi.New(clusterapi.Config{Management: management, Logger: quiet})), s.watch(), s.nodes("weba")
		s.succeeds(p.Remove(s.Context(), s.id("weba"), v.machineOf(nodes[2]), nodes[2]))
		s.keeps("weba", nodes[:2])
	})
}
