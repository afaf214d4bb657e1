package externalgrpc

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"

	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

const (
	throttlePause = 2 * time.Second
	// longestRedial is gRPC's wait between attempts to connect, which would otherwise grow to two minutes.
	longestRedial = 5 * time.Second
)

// client makes one attempt at each call.
type client struct {
	conn    *grpc.ClientConn
	timeout time.Duration
	// reading lets one read through at a time, as the servers are used to from Cluster Autoscaler's loop.
	reading *semaphore.Weighted
	// silent fails reads at once after one got no answer, or each group would wait in its turn. A listing clears it.
	silent atomic.Pointer[error]
}

func dial(c Connection) (*client, error) {
	creds, err := c.credentials()
	if err != nil {
		return nil, err
	}
	redial := backoff.DefaultConfig
	redial.MaxDelay = longestRedial
	// The dialer looks the name up anew each time, and no record in DNS can switch retries on.
	conn, err := grpc.NewClient("passthrough:///"+c.Address, grpc.WithTransportCredentials(creds), grpc.WithUserAgent("evenkeel"),
		grpc.WithDisableRetry(), grpc.WithConnectParams(grpc.ConnectParams{Backoff: redial, MinConnectTimeout: c.timeout()}))
	if err != nil {
		return nil, fmt.Errorf("address: %w", err)
	}
	return &client{conn: conn, timeout: c.timeout(), reading: semaphore.NewWeighted(1)}, nil
}

func (c *client) read(ctx context.Context, method string, request, response protoadapt.MessageV1) error {
	if err := c.reading.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("%s: %w: %w", method, managed.ErrUnreachable, err)
	}
	defer c.reading.Release(1)
	if earlier := c.silent.Load(); earlier != nil {
		return *earlier
	}
	call, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	err := classify(method, c.conn.Invoke(call, service+method, request, response))
	if errors.Is(err, managed.ErrUnreachable) && ctx.Err() == nil {
		c.silent.Store(&err)
	}
	return err
}

// write waits for as long as ctx allows: to give up on a slow one would only leave it in doubt.
func (c *client) write(ctx context.Context, method string, request protoadapt.MessageV1) error {
	var reached peer.Peer
	err := c.conn.Invoke(ctx, service+method, request, &empty{}, grpc.Peer(&reached))
	if err != nil && reached.Addr == nil {
		return &managed.ThrottledError{After: throttlePause, Err: fmt.Errorf("%s was not sent: %s", method, status.Convert(err).Message())}
	}
	return classify(method, err)
}

// classify says what an error means for the request. Most servers give all their cloud's errors the code Unknown.
func classify(method string, err error) error {
	if err == nil {
		return nil
	}
	answer := status.Convert(err)
	text := fmt.Sprintf("%s: %s: %.1000s", method, answer.Code(), answer.Message())
	switch code := answer.Code(); {
	case code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Canceled:
		return fmt.Errorf("%w: %s", managed.ErrUnreachable, text)
	case code == codes.Unimplemented:
		return fmt.Errorf("%w: %s: %w", managed.ErrRejected, method, errors.ErrUnsupported)
	case code == codes.ResourceExhausted && !provider.IsShortage(text) && !provider.IsLimit(text):
		return &managed.ThrottledError{After: throttlePause, Err: errors.New(text)}
	case code == codes.Unknown || code == codes.Internal || code == codes.DataLoss || code == codes.Aborted:
		return fmt.Errorf("%w: %s", managed.ErrFailed, text)
	}
	return fmt.Errorf("%w: %s", managed.ErrRejected, text)
}

// answered says whether the server has had its say on a call, good or bad.
func answered(err error) bool {
	return err == nil || errors.Is(err, managed.ErrFailed) || errors.Is(err, managed.ErrRejected)
}
