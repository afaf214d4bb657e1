package embedded_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service/embedded"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

// onSmallDisk runs the test again in a mount namespace of its own, and there returns a folder on a disk of 8 MiB.
func onSmallDisk(t *testing.T) (dir string, inside bool) {
	const variable = "EVENKEEL_TEST_DISK"
	if dir = os.Getenv(variable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=8m"); err != nil {
			t.Skip("cannot mount a small disk: ", err)
		}
		return dir, true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	switch out, err := cmd.CombinedOutput(); {
	case errors.As(err, new(*exec.ExitError)):
		t.Errorf("%s", out)
	case err != nil || strings.Contains(string(out), "--- SKIP"):
		t.Skipf("this system allows no mount namespace: %v %s", err, out)
	}
	return "", false
}

func TestWritesGoOnOnceAFullDiskHasRoom(t *testing.T) {
	t.Parallel()
	disk, inside := onSmallDisk(t)
	if !inside {
		return
	}
	dir, filler := filepath.Join(disk, "store"), filepath.Join(disk, "filler")
	server := start(t, dir)
	log := must(server.Bus.Create(t.Context(), "c", 1))
	writer := must(log.Claim(t.Context(), "planner", "a"))
	reader := must(servicetest.Connect(t, server.URL(), "reader").Bus.Open(t.Context(), "c"))
	fill := func() {
		if err := os.WriteFile(filler, make([]byte, 8<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk gave %v", err)
		}
	}
	var stored []uint64
	publish := func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		sequence, err := writer.Publish(ctx, &events.Plan{ID: strings.Repeat("x", 1000)})
		if err == nil {
			stored = append(stored, sequence)
		}
		return err == nil
	}
	publish()
	fill()
	servicetest.Eventually(t, "a write fails", func() bool { return !publish() })
	must(0, os.Remove(filler))
	servicetest.Eventually(t, "a write succeeds", publish)

	var read []uint64
	for m, err := range reader.Read(t.Context(), bus.Query{Kinds: []events.Kind{events.KindPlan}}) {
		read = append(read, must(m, err).Sequence)
	}
	repair := must(must(log.Last(t.Context(), "*", events.KindRepair)).Body()).(*events.Repair)
	if !slices.Equal(read, stored) || !strings.Contains(repair.Message, "no space left") || len(repair.Lost) > 0 {
		t.Errorf("stored %v, and read %v and %+v", stored, read, repair)
	}

	must(0, server.Close())
	fill()
	if _, err := embedded.Start(embedded.Config{Dir: dir, Logger: slog.Default()}); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a start on a full disk gave %v", err)
	}
	must(0, os.Remove(filler))
	if got := open(t, dir); len(got.sequences) != len(stored)+1 || len(got.repairs) != 1 {
		t.Errorf("after that start, the log has %+v", got)
	}
}
