package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

type bus struct {
	server *server.Server
	client jetstream.JetStream
	read   map[string][]*jetstream.RawStreamMsg // by kind
}

// NATSURL is the address of the test's own NATS server, which starts on first use.
func (c *Cluster) NATSURL() string {
	c.T.Helper()
	if c.bus != nil {
		return c.bus.server.ClientURL()
	}
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: c.T.TempDir(), NoLog: true, NoSigs: true,
	})
	c.Must(err)
	s.Start()
	c.T.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(Patience) {
		c.T.Fatal("the NATS server did not start")
	}
	conn, err := nats.Connect(s.ClientURL())
	c.Must(err)
	c.T.Cleanup(conn.Close)
	client, err := jetstream.New(conn)
	c.Must(err)
	c.bus = &bus{server: s, client: client, read: map[string][]*jetstream.RawStreamMsg{}}
	return s.ClientURL()
}

// Messages returns every event of one kind, such as "plan", that the log of the cluster "default" has had.
func (c *Cluster) Messages(kind string) []*jetstream.RawStreamMsg {
	c.T.Helper()
	c.NATSURL()
	ctx, subject := c.T.Context(), "evenkeel.default.*."+kind
	name, err := c.bus.client.StreamNameBySubject(ctx, subject)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	c.Must(err)
	stream, err := c.bus.client.Stream(ctx, name)
	c.Must(err)
	for {
		read, next := c.bus.read[kind], uint64(1)
		if len(read) > 0 {
			next = read[len(read)-1].Sequence + 1
		}
		message, err := stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return slices.Clone(read)
		}
		c.Must(err)
		c.bus.read[kind] = append(read, message)
	}
}

// Decoded returns the JSON events of one kind.
func Decoded[T any](c *Cluster, kind string) []T {
	c.T.Helper()
	messages := c.Messages(kind)
	bodies := make([]T, len(messages))
	for i, message := range messages {
		c.Must(json.Unmarshal(message.Data, &bodies[i]))
	}
	return bodies
}

// Plans returns every plan so far.
func (c *Cluster) Plans() []Plan {
	c.T.Helper()
	return Decoded[Plan](c, "plan")
}

// Outcomes returns every outcome so far.
func (c *Cluster) Outcomes() []Outcome {
	c.T.Helper()
	return Decoded[Outcome](c, "outcome")
}

// ScaleUps returns every order to grow so far.
func (c *Cluster) ScaleUps() (orders []Order) {
	c.T.Helper()
	for _, plan := range c.Plans() {
		orders = append(orders, plan.ScaleUp...)
	}
	return orders
}

// WaitPlan returns the first plan that matches, waiting for one if need be.
func (c *Cluster) WaitPlan(what string, matches func(Plan) bool) Plan {
	c.T.Helper()
	return waitEvent(c, "a plan "+what, c.Plans, matches)
}

// WaitOutcome returns the first outcome that matches, waiting for one if need be.
func (c *Cluster) WaitOutcome(what string, matches func(Outcome) bool) Outcome {
	c.T.Helper()
	return waitEvent(c, "an outcome "+what, c.Outcomes, matches)
}

func waitEvent[T any](c *Cluster, what string, read func() []T, matches func(T) bool) (found T) {
	c.T.Helper()
	c.Eventually(what, func() error {
		all := read()
		if i := slices.IndexFunc(all, matches); i >= 0 {
			found = all[i]
			return nil
		}
		return fmt.Errorf("none of %d does; the last are %+v", len(all), all[max(len(all)-2, 0):])
	})
	return found
}

// Plan is a plan as an outside reader decodes it.
type Plan struct {
	ID                                  string
	Time                                int64 // in Unix milliseconds
	ScaleUp, ScaleDown, Cancel, Release []Order
	Unplaced                            []struct {
		Owner   string
		Count   int
		Reasons []Reason
	}
	Unneeded []string
	Staying  []struct {
		Node     string
		Blockers []Reason
	}
	SimilarSets []struct{ NodeGroups []string }
	Backoffs    []Reason
	Warnings    []Reason
	Problems    []struct{ Object, Message string }
}

// At is when the plan was made.
func (p Plan) At() time.Time { return time.UnixMilli(p.Time) }

// Order has the fields of every kind of order.
type Order struct {
	Order, NodeGroup, Node, Machine string
	From, To, Replica               int
	HourlyPrice                     float64
	Evictions                       []string
	Reason                          Reason
	Reasons                         []Reason
}

// Reason is why something was decided.
type Reason struct {
	NodeGroup, Code, Message string
	Until                    int64
}

// Outcome is the actuator's word on an order.
type Outcome struct{ Plan, Order, NodeGroup, Node, Result, Message string }
