package faults_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
)

const clusterName = "test"

// natsServer is the real one, in this process. As a connection provider, it is a network without faults.
type natsServer struct {
	dir     string
	running atomic.Pointer[server.Server]
}

func (n *natsServer) start() {
	s := must(server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, JetStream: true, StoreDir: n.dir, JetStreamMaxStore: 1 << 30,
		// No seed decides when the server pings. It would take six minutes to give a client up, which no partition lasts.
		DisableShortFirstPing: true, PingInterval: 24 * time.Hour,
	}))
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		panic("the NATS server did not start")
	}
	n.running.Store(s)
}

func (n *natsServer) stop() {
	s := n.running.Swap(nil)
	check(s.ShutdownJetStream()) // or Shutdown would sleep with a mutex that requests need, and virtual time would stand still
	s.Shutdown()
	s.WaitForShutdown()
}

// limitStore sets how many bytes the streams may hold; -1 is any number.
func (n *natsServer) limitStore(size int64) {
	limits := server.JetStreamAccountLimits{MaxStore: size, MaxMemory: -1, MaxStreams: -1, MaxConsumers: -1, MaxAckPending: -1}
	check(n.running.Load().GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": limits}))
}

func (n *natsServer) InProcessConn() (net.Conn, error) {
	if s := n.running.Load(); s != nil {
		return s.InProcessConn()
	}
	return nil, syscall.ECONNREFUSED
}

func connect(to nats.InProcessConnProvider) *bus.Conn {
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	return must(bus.Connect("", nats.InProcessServer(to), nats.RetryOnFailedConnect(true), quiet))
}

// busClient is one process's way to NATS. It passes the protocol on frame by frame.
type busClient struct {
	*process
	*route
	server *natsServer
	watch  *leaseWatch
}

func (c busClient) InProcessConn() (net.Conn, error) {
	if c.dead.Load() || c.is(refusing) || c.is(silent) || c.is(oneWay) {
		return nil, syscall.ECONNREFUSED
	}
	far, err := c.server.InProcessConn()
	if err != nil {
		return nil, err
	}
	client, near := net.Pipe()
	// The client holds a mutex until it has its first PONG, and virtual time stands still while anyone waits for a mutex.
	var greeted atomic.Bool
	go c.relay(near, far, "out", &greeted, c.send)
	go c.relay(far, near, "in", &greeted, c.receive)
	return client, nil
}

// relay never keeps a sender waiting, for the same reason.
func (c busClient) relay(from, to net.Conn, way string, greeted *atomic.Bool, pass func(trip, frame, net.Conn) error) {
	frames := make(chan frame, 4096)
	go func() {
		defer close(frames)
		for in := bufio.NewReader(from); ; {
			f, err := readFrame(in)
			if err != nil {
				return
			}
			frames <- f
		}
	}()
	defer from.Close()
	defer to.Close()
	for f := range frames {
		if !greeted.Load() {
			greeted.Store(f.words[0] == "PONG")
			if f.write(to) != nil {
				return
			}
			continue
		}
		for waiting := []frame{f}; len(waiting) > 0; waiting = waiting[1:] {
			time.Sleep(time.Nanosecond) // for the other frames of this instant
			for range len(frames) {
				waiting = append(waiting, <-frames)
			}
			slices.SortStableFunc(waiting, compareFrames)
			if pass(c.begin(way), waiting[0], to) != nil {
				return
			}
		}
	}
	if greeted.Load() {
		c.begin(way).lag()
	}
}

func (c busClient) arrive(t trip, answer bool) error {
	if err := t.travel(context.Background(), answer); err != nil || c.dead.Load() || c.is(refusing) {
		return syscall.ECONNRESET
	}
	return nil
}

func (c busClient) send(t trip, f frame, to net.Conn) error {
	if err := c.arrive(t, false); err != nil {
		return err
	}
	if f.body == nil {
		return f.write(to)
	}
	c.watch.sending(f)
	f.body = c.clock.stamp(f.body, eventTime)
	switch c.fate(t, f.event()) {
	case dropped:
		return nil
	case repeated:
		return errors.Join(f.write(to), f.write(to))
	case late:
		time.AfterFunc(t.between(0, longestDelay), func() { c.server.inject(f) })
		return nil
	case unanswered:
		f.words[2] = "nowhere" // the reply subject, which every message of the services has
	}
	return f.write(to)
}

func (c busClient) receive(t trip, f frame, to net.Conn) error {
	if err := c.arrive(t, true); err != nil {
		return err
	}
	if f.body == nil {
		return f.write(to)
	}
	if c.service == "actuator" && f.words[1] == bus.Subject(clusterName, "planner", events.KindPlan) {
		f.body = c.clock.date(f.body)
	}
	var due []frame
	switch t.mishap(false) {
	case delivered:
		due = c.watch.inOrder(f)
	case repeated:
		due = append(c.watch.inOrder(f), c.watch.inOrder(f)...)
	}
	for _, f := range due {
		if err := f.write(to); err != nil {
			return err
		}
	}
	return nil
}

// leaseWatch keeps a watch's entries behind the answer that opens it, for which the client waits with a mutex that they need.
type leaseWatch struct {
	mu sync.Mutex
	// opening is the subject of the awaited answer.
	opening string
	held    []frame
}

func (w *leaseWatch) sending(f frame) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if strings.HasPrefix(f.words[1], "$JS.API.CONSUMER.CREATE.KV_") {
		w.opening, w.held = f.words[2], nil
	}
}

func (w *leaseWatch) inOrder(f frame) (due []frame) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch subject := f.words[1]; {
	case subject == w.opening:
		due, w.opening, w.held = w.held, "", nil
	case w.opening != "" && strings.HasPrefix(subject, "$KV."):
		w.held = append(w.held, f)
		return nil
	}
	return append([]frame{f}, due...)
}

// inject delivers a frame on a connection of its own, as if its sender's had lingered.
func (n *natsServer) inject(f frame) {
	conn, err := n.InProcessConn()
	if err != nil {
		return
	}
	go func() { _, _ = io.Copy(io.Discard, conn) }()
	_, _ = io.WriteString(conn, "CONNECT {\"headers\":true}\r\n") // if the server is stopping, the frame is lost
	_ = f.write(conn)
	time.AfterFunc(time.Second, func() { conn.Close() })
}

// frame is one operation of NATS's protocol. Only a message has a body, which holds its headers too.
type frame struct {
	words []string
	body  []byte
	sent  time.Time
}

// compareFrames keeps the order of a connection. Only the frames of one instant, which goroutines have raced to send, go by their lanes.
func compareFrames(a, b frame) int {
	if order := a.sent.Compare(b.sent); order != 0 {
		return order
	}
	return slices.Compare(a.lane(), b.lane())
}

// lane is the same for frames that must stay in order. A subscription comes before the messages that it may be meant for.
func (f frame) lane() []string {
	switch f.words[0] {
	case "SUB":
		return []string{"1", f.words[len(f.words)-1]}
	case "PUB", "HPUB":
		subject := strings.Split(f.words[1], ".")
		return append([]string{"2"}, subject[:min(len(subject), 4)]...) // what follows may be a consumer's random name
	case "MSG", "HMSG":
		return []string{"2", f.words[2]}
	}
	return append([]string{"3"}, f.words...)
}

func readFrame(in *bufio.Reader) (f frame, _ error) {
	line, err := in.ReadString('\n')
	if err != nil {
		return f, err
	}
	f.words, f.sent = strings.Fields(line), time.Now()
	if strings.HasSuffix(f.words[0], "PUB") || strings.HasSuffix(f.words[0], "MSG") {
		f.body = make([]byte, must(strconv.Atoi(f.words[len(f.words)-1]))+len("\r\n"))
		_, err = io.ReadFull(in, f.body)
	}
	return f, err
}

// write counts the sizes again, since a clock may have changed them.
func (f frame) write(to net.Conn) error {
	if last := len(f.words) - 1; f.body != nil {
		f.words[last] = strconv.Itoa(len(f.body) - len("\r\n"))
		if f.words[0][0] == 'H' {
			f.words[last-1] = strconv.Itoa(bytes.Index(f.body, []byte("\r\n\r\n")) + len("\r\n\r\n"))
		}
	}
	_, err := to.Write(append([]byte(strings.Join(f.words, " ")+"\r\n"), f.body...))
	return err
}

// event names what a message appends to the log, if that is more than a heartbeat.
func (f frame) event() string {
	kind := bus.Message{Subject: f.words[1]}.Kind()
	if !strings.HasPrefix(f.words[1], "evenkeel.") || kind == events.KindHeartbeat {
		return ""
	}
	return "publish " + string(kind)
}
