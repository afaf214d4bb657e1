package harness

import "syscall"

// dieWithParent leaves nothing running after a test binary panics.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
