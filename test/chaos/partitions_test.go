package chaos_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"evenkeel.dev/evenkeel/test/harness"
)

// partitionFaults are those of -partitions.
func partitionFaults() []fault {
	faults := []fault{
		{name: "cut the actuator off from NATS between a resize and its outcome", inject: (*world).cutMidCall, waits: true},
		{name: "cut the log's NATS leader off from its peers", inject: (*world).cutNATSLeader},
		{name: "cut the watcher off from the API server", inject: cutActive("watcher", toAPI)},
		{name: "cut the actuator off from the API server", inject: cutActive("actuator", toAPI)},
		{name: "cut the watcher off from NATS", inject: cutActive("watcher", toNATS)},
		{name: "cut the planner off from NATS", inject: cutActive("planner", toNATS)},
	}
	if _, err := exec.LookPath("prlimit"); err == nil {
		faults = append(faults, fault{name: "fill the disk of the log's NATS leader", inject: (*world).fillDisk})
	}
	return faults
}

// A link is named by one process and one of these.
const toAPI, toNATS, toPeers = " to the API server", " to NATS", " to its peers"

func cutActive(service, to string) func(*world, context.Context, time.Duration) error {
	return func(w *world, _ context.Context, length time.Duration) error {
		active, _ := w.pair(service)
		defer w.network.cut(active.Name + to)()
		time.Sleep(pastLease * length)
		return nil
	}
}

func (w *world) cutMidCall(_ context.Context, length time.Duration) error {
	_, err := w.trap(func(r *replica) { w.later(pastLease*length, w.network.cut(r.Name+toNATS)) })
	return err
}

// cutNATSLeader leaves it its clients, to whom it may go on answering as the leader.
func (w *world) cutNATSLeader(ctx context.Context, length time.Duration) error {
	return onLeader(func(leader *harness.Daemon, length time.Duration) {
		defer w.network.cut(leader.Name + toPeers)()
		time.Sleep(pastLease * length)
	})(w, ctx, length)
}

// fillDisk makes every write to a file fail, by a limit on the files' size, which unlike a small disk takes no privilege.
// NATS never writes to a stream again once that has failed, so the server is then restarted, as an operator would.
func (w *world) fillDisk(ctx context.Context, length time.Duration) (err error) {
	if failure := onLeader(func(leader *harness.Daemon, length time.Duration) {
		err = exec.CommandContext(ctx, "prlimit", fmt.Sprint("--pid=", leader.PID()), "--fsize=0").Run()
		time.Sleep(pastLease * length)
		leader.End(os.Kill)
		leader.Start()
	})(w, ctx, length); failure != nil {
		return failure
	}
	return err
}

// network passes TCP on, and like a partition holds back all that is sent on a link while that is cut.
type network struct {
	c    *harness.Cluster
	mu   sync.Mutex
	cuts []string
}

func (n *network) cut(link string) (mend func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts = append(n.cuts, link)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		at := slices.Index(n.cuts, link)
		n.cuts = slices.Delete(n.cuts, at, at+1)
	}
}

func (n *network) isCut(links ...string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.ContainsFunc(links, func(link string) bool { return slices.Contains(n.cuts, link) })
}

// via returns the address at which a link reaches a target. Without -partitions, that is the target's own.
func (n *network) via(link, target string) string {
	if !*partitions {
		return target
	}
	listener, err := new(net.ListenConfig).Listen(n.c.T.Context(), "tcp", "127.0.0.1:0")
	n.c.Must(err)
	n.c.T.Cleanup(func() { listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go n.join(near, link, target)
		}
	}()
	return listener.Addr().String()
}

// dialler is how a NATS server names itself to a peer. All peers reach a server at one address, so only this tells their links apart.
var dialler = regexp.MustCompile(`"server_name":"([^"]+)"`)

func (n *network) join(near net.Conn, link, target string) {
	defer near.Close()
	far, err := new(net.Dialer).DialContext(n.c.T.Context(), "tcp", target)
	if err != nil {
		return
	}
	var diallersLink atomic.Pointer[string]
	diallersLink.Store(&link)
	pass := func(from, to net.Conn) {
		defer to.Close()
		for data := make([]byte, 32<<10); ; {
			size, err := from.Read(data)
			if from == near && diallersLink.Load() == &link {
				if name := dialler.FindSubmatch(data[:size]); name != nil {
					diallersLink.Store(new(string(name[1]) + toPeers))
				}
			}
			for n.isCut(link, *diallersLink.Load()) {
				time.Sleep(50 * time.Millisecond)
			}
			if _, failure := to.Write(data[:size]); err != nil || failure != nil {
				return
			}
		}
	}
	go pass(near, far)
	pass(far, near)
}
