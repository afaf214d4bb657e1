package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Process is one command, usually of evenkeel. It is killed when the test ends, and its
// output is printed if the test failed.
type Process struct {
	c     *Cluster
	path  string
	env   []string
	args  []string
	child *child
}

// Binary is the path of the evenkeel under test.
func (c *Cluster) Binary() string {
	c.T.Helper()
	path, err := binary()
	c.Must(err)
	return path
}

// Start runs evenkeel with exactly these arguments.
func (c *Cluster) Start(args ...string) *Process {
	c.T.Helper()
	return c.StartWithEnv(nil, args...)
}

// StartWithEnv is Start with more environment variables, as NAME=value.
func (c *Cluster) StartWithEnv(env []string, args ...string) *Process {
	c.T.Helper()
	return c.Exec(env, c.Binary(), args...)
}

// Exec is StartWithEnv for any program.
func (c *Cluster) Exec(env []string, program string, args ...string) *Process {
	c.T.Helper()
	p := &Process{c: c, path: program, env: env, args: args}
	p.Restart()
	return p
}

// Run starts `evenkeel run` on the test's NATS server and cluster. A later
// --kubeconfig among the flags wins.
func (c *Cluster) Run(flags ...string) *Process {
	c.T.Helper()
	return c.Service("run", flags...)
}

// Service starts one command on the test's NATS server and, if it talks to Kubernetes, cluster.
func (c *Cluster) Service(name string, flags ...string) *Process {
	c.T.Helper()
	args := []string{name, "--nats-url", c.NATSURL(), "--address", "127.0.0.1:0"}
	if name != "grouper" && name != "planner" {
		args = append(args, "--kubeconfig", c.Kubeconfig)
	}
	return c.Start(append(args, flags...)...)
}

// Pipeline is the four services as processes of their own.
type Pipeline struct{ Watcher, Grouper, Planner, Actuator *Process }

// All lists the processes.
func (p Pipeline) All() []*Process { return []*Process{p.Watcher, p.Grouper, p.Planner, p.Actuator} }

// Services starts the pipeline. The flags are the cluster's settings, which the watcher takes.
func (c *Cluster) Services(settings ...string) Pipeline {
	c.T.Helper()
	return Pipeline{c.Service("watcher", settings...), c.Service("grouper"), c.Service("planner"), c.Service("actuator")}
}

// Restart kills the process if it still runs, and starts the same command again.
func (p *Process) Restart() {
	t := p.c.T
	t.Helper()
	if p.child != nil {
		p.child.kill()
	}
	// What a killed process leaves behind goes with the test's folder.
	dir := t.TempDir()
	env := slices.Concat([]string{"TMPDIR=" + dir, "XDG_STATE_HOME=" + dir}, p.env)
	started, err := spawn(filepath.Join(dir, "output"), env, p.path, p.args...)
	p.c.Must(err)
	p.child = started
	t.Cleanup(func() {
		started.kill()
		if t.Failed() {
			t.Logf("%s %s\n%s", filepath.Base(p.path), strings.Join(p.args, " "), started.tail())
		}
	})
}

// Signal sends a signal and returns at once.
func (p *Process) Signal(signal os.Signal) {
	p.c.T.Helper()
	p.c.Must(p.child.cmd.Process.Signal(signal))
}

// Kill ends the process as a crash would.
func (p *Process) Kill() { p.child.kill() }

// Stop sends SIGTERM, and fails the test unless the process exits with 0.
func (p *Process) Stop() {
	p.c.T.Helper()
	p.Signal(syscall.SIGTERM)
	if code := p.Wait(); code != 0 {
		p.c.T.Fatalf("evenkeel %s exited with %d after SIGTERM", p.args[0], code)
	}
}

// Wait returns the exit code once the process has ended.
func (p *Process) Wait() int {
	p.c.T.Helper()
	select {
	case <-p.child.done:
	case <-time.After(Patience):
		p.c.T.Fatalf("evenkeel %s still runs after %s", p.args[0], Patience)
	}
	return p.child.cmd.ProcessState.ExitCode()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool { return p.child.exited() }

// PID is the process's ID.
func (p *Process) PID() int { return p.child.cmd.Process.Pid }

// CPUTime is what a process that has ended used.
func (p *Process) CPUTime() time.Duration {
	return p.child.cmd.ProcessState.UserTime() + p.child.cmd.ProcessState.SystemTime()
}

// Output is all that the process has printed since it last started.
func (p *Process) Output() string { return p.child.output() }

// Said reports whether the output holds text.
func (p *Process) Said(text string) bool { return strings.Contains(p.Output(), text) }

// WaitFor waits until the output holds text.
func (p *Process) WaitFor(text string) {
	p.c.T.Helper()
	p.c.Eventually(fmt.Sprintf("evenkeel %s says %q", p.args[0], text), func() error {
		exited := p.Exited()
		if p.Said(text) {
			return nil
		}
		if exited {
			p.c.T.Fatalf("evenkeel %s ended without saying %q", p.args[0], text)
		}
		return errors.New("it has not")
	})
}
