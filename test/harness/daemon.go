package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
)

// Daemon is a program that a test kills, pauses and starts again, from any
// goroutine. All its lives write to one file among the test's artifacts.
type Daemon struct {
	Name string

	c       *Cluster
	command []string

	mu     sync.Mutex
	child  *child
	pauses int
}

// Daemon starts a program that runs until the test ends. The test fails if it ends by itself.
func (c *Cluster) Daemon(name string, command ...string) *Daemon {
	d := &Daemon{Name: name, c: c, command: command}
	c.T.ArtifactDir() // made first, so that it is removed last
	c.T.Cleanup(func() { d.End(os.Kill) })
	d.Start()
	return d
}

// Start does nothing if the program runs.
func (d *Daemon) Start() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.child != nil {
		return
	}
	var err error
	if d.child, err = spawn(filepath.Join(d.c.T.ArtifactDir(), d.Name+".log"), nil, d.command[0], d.command[1:]...); err != nil {
		d.c.T.Errorf("start %s: %v", d.Name, err)
	}
	if d.pauses > 0 {
		d.signal(syscall.SIGSTOP)
	}
}

// End sends a signal, and waits until the program has ended.
func (d *Daemon) End(signal os.Signal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.child == nil {
		return
	}
	if d.child.exited() {
		d.c.T.Errorf("%s ended by itself:\n%s", d.Name, d.child.tail())
	}
	d.signal(signal)
	<-d.child.done
	d.child = nil
}

// Pause stops the program, also if it starts anew, until every caller has resumed it.
func (d *Daemon) Pause() (resume func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pauses++
	d.signal(syscall.SIGSTOP)
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.pauses--; d.pauses == 0 {
			d.signal(syscall.SIGCONT)
		}
	}
}

// PID is that of a program that runs.
func (d *Daemon) PID() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.child.cmd.Process.Pid
}

func (d *Daemon) signal(signal os.Signal) {
	if d.child != nil {
		_ = d.child.cmd.Process.Signal(signal) // End reports a program that is gone.
	}
}

// RestartAPIServer kills kube-apiserver, and returns once a new one is ready. The scheduler goes on with its
// stale caches. The controllers restart, or they would make no new pods for a minute or more.
func (c *Cluster) RestartAPIServer() error {
	startControllers := c.plane.kill("kube-controller-manager")
	startServer := c.plane.kill("kube-apiserver")
	if err := startServer(); err != nil {
		return err
	}
	if err := poll(Patience, func() error {
		return c.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(context.Background()).Error()
	}); err != nil {
		return fmt.Errorf("the API server did not come back: %w", err)
	}
	return startControllers()
}

// AddToPlane starts a program that outlives the test, and ends with the control plane.
func (c *Cluster) AddToPlane(name, program string, args ...string) error {
	c.plane.tools[name] = program
	return c.plane.launch(name, args...)
}

// KillInPlane ends one of the control plane's programs.
func (c *Cluster) KillInPlane(name string) (startAgain func() error) { return c.plane.kill(name) }

// PlaneOutput is all that one of the control plane's programs has printed.
func (c *Cluster) PlaneOutput(name string) string {
	return (&child{log: c.plane.path(name + ".log")}).output()
}

// PlanePath names a file that lasts as long as the control plane.
func (c *Cluster) PlanePath(name string) string { return c.plane.path(name) }

func (p *plane) kill(program string) (startAgain func() error) {
	i := slices.IndexFunc(p.children, func(c *child) bool { return c.cmd.Args[0] == p.tools[program] })
	if i < 0 {
		return func() error { return nil }
	}
	old := p.children[i]
	old.kill()
	return func() error {
		started, err := spawn(old.log, nil, old.cmd.Args[0], old.cmd.Args[1:]...)
		if err == nil {
			p.children[i] = started
		}
		return err
	}
}
