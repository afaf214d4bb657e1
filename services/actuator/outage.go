package actuator

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"
)

// outages knows when the API server was last out of reach. The scheduler then loses its watches too, and
// until it has them back it can bind pods to a node that it has not seen tainted.
type outages struct {
	mu   sync.Mutex
	last time.Time
}

func (o *outages) note() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last = time.Now()
}

// left is how long it is until there has been no outage for the delay.
func (o *outages) left(delay time.Duration) time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	return time.Until(o.last.Add(delay))
}

// await returns once there has been no outage for the delay.
func (o *outages) await(ctx context.Context, delay time.Duration) error {
	for left := o.left(delay); left > 0; left = o.left(delay) {
		if err := sleep(ctx, left); err != nil {
			return err
		}
	}
	return nil
}

// observe notes the requests of a transport that do not reach an API server.
func (o *outages) observe(next http.RoundTripper) http.RoundTripper {
	return observedTransport{next, o}
}

type observedTransport struct {
	next    http.RoundTripper
	outages *outages
}

func (t observedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	unanswered := err != nil && !errors.Is(request.Context().Err(), context.Canceled)
	// A load balancer answers in place of a server that is down.
	if unanswered || err == nil && (response.StatusCode == http.StatusBadGateway || response.StatusCode == http.StatusServiceUnavailable) {
		t.outages.note()
	}
	return response, err
}
