package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// These ports are below those that the kernel hands out, so no connection takes one while its process is down.
const (
	firstPort = 11000
	portCount = 21000
)

var (
	// portOffset keeps apart the suites that run at once.
	portOffset = rand.Int64N(portCount)
	portsTried atomic.Int64
)

// FreeAddress returns a loopback address on which nothing listens.
func (c *Cluster) FreeAddress() string {
	c.T.Helper()
	addresses, err := freeAddresses(1)
	c.Must(err)
	return addresses[0]
}

func freeAddresses(n int) (addresses []string, err error) {
	for range portCount {
		var listener net.Listener
		if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", firstPort+(portOffset+portsTried.Add(1))%portCount)); err != nil {
			continue
		}
		addresses = append(addresses, listener.Addr().String())
		if err = listener.Close(); err != nil || len(addresses) == n {
			return addresses, err
		}
	}
	return nil, fmt.Errorf("no free port: %w", err)
}
