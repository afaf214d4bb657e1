package faults_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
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
	s := must(server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: n.dir, JetStreamMaxStore: 1 << 30}))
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
	go c.relay(near, far, &greeted, c.send)
	go c.relay(far, near, &greeted, c.receive)
	return client, nil
}

// relay never keeps a sender waiting, for the same reason.
func (c busClient) relay(from, to net.Conn, greeted *atomic.Bool, pass func(frame, net.Conn) error) {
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
		var err error
		if greeted.Load() {
			err = pass(f, to)
		} else {
			greeted.Store(f.words[0] == "PONG")
			err = f.write(to)
		}
		if err != nil {
			return
		}
	}
}

func (c busClient) arrive(answer bool) error {
	if err := c.travel(context.Background(), answer); err != nil || c.dead.Load() || c.is(refusing) {
		return syscall.ECONNRESET
	}
	return nil
}

func (c busClient) send(f frame, to net.Conn) error {
	if err := c.arrive(false); err != nil {
		return err
	}
	if f.body == nil {
		return f.write(to)
	}
	c.watch.sending(f)
	f.body = c.clock.stamp(f.body, eventTime)
	switch c.fate(c.route, f.event()) {
	case dropped:
		return nil
	case repeated:
		return errors.Join(f.write(to), f.write(to))
	case late:
		time.AfterFunc(c.between(0, longestDelay), func() { c.server.inject(f) })
		return nil
	case unanswered:
		f.words[2] = "nowhere" // the reply subject, which every message of the services has
	}
	return f.write(to)
}

func (c busClient) receive(f frame, to net.Conn) error {
	if err := c.arrive(true); err != nil {
		return err
	}
	if f.body == nil {
		return f.write(to)
	}
	if c.service == "actuator" && f.words[1] == bus.Subject(clusterName, "planner", events.KindPlan) {
		f.body = c.clock.date(f.body)
	}
	var due []frame
	switch c.mishap(false) {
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
}

func readFrame(in *bufio.Reader) (f frame, _ error) {
	line, err := in.ReadString('\n')
	if err != nil {
		return f, err
	}
	f.words = strings.Fields(line)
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
