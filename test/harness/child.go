package harness

import (
	"os"
	"os/exec"
	"strings"
)

// child is a running program whose output goes to a file.
type child struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

func spawn(log string, env []string, program string, args ...string) (*child, error) {
	output, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }() // The child has its own descriptor.
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr, cmd.Env, cmd.SysProcAttr = output, output, append(os.Environ(), env...), dieWithParent()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &child{cmd: cmd, log: log, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The result is in cmd.ProcessState.
		close(c.done)
	}()
	return c, nil
}

func (c *child) exited() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill() // It may have ended already.
	<-c.done
}

func (c *child) output() string {
	data, err := os.ReadFile(c.log)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

func (c *child) tail() string {
	lines := strings.Split(c.output(), "\n")
	return strings.Join(lines[max(len(lines)-60, 0):], "\n")
}
