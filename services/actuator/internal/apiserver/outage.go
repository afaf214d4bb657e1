package apiserver

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// Outages knows when the API server was last out of reach. The scheduler then loses its watches too, and
// until it has them back it can bind pods to a node that it has not seen tainted.
type Outages struct{ last atomic.Pointer[time.Time] }

// Left is how long it is until there has been no outage for the delay.
func (o *Outages) Left(delay time.Duration) time.Duration {
	return time.Until(ptr.Deref(o.last.Load(), time.Time{}).Add(delay))
}

// Await returns once there has been no outage for the delay.
func (o *Outages) Await(ctx context.Context, delay time.Duration) error {
	for left := o.Left(delay); left > 0; left = o.Left(delay) {
		if err := async.Sleep(ctx, left); err != nil {
			return err
		}
	}
	return nil
}

// Observe notes the requests of a transport that do not reach an API server.
func (o *Outages) Observe(next http.RoundTripper) http.RoundTripper {
	return observedTransport{next, o}
}

type observedTransport struct {
	next    http.RoundTripper
	outages *Outages
}

func (t observedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	unanswered := err != nil && !errors.Is(request.Context().Err(), context.Canceled)
	// A load balancer answers in place of a server that is down.
	if unanswered || err == nil && (response.StatusCode == http.StatusBadGateway || response.StatusCode == http.StatusServiceUnavailable) {
		t.outages.last.Store(new(time.Now()))
	}
	return response, err
}
