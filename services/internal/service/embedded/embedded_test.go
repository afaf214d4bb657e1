package embedded_test

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service/embedded"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, dir string) *embedded.Server {
	server := must(embedded.Start(embedded.Config{Dir: dir, Logger: slog.Default()}))
	t.Cleanup(func() { _ = server.Close() })
	return server
}

func TestAStoreHasOneServerAtATimeAndOutlastsIt(t *testing.T) {
	dir := t.TempDir()
	first := start(t, dir)
	claim := must(must(first.Bus.Create(t.Context(), "c", 1)).Claim(t.Context(), "planner", "a"))
	if _, err := embedded.Start(embedded.Config{Dir: dir, Logger: slog.Default()}); err == nil ||
		!strings.Contains(err.Error(), dir+" is in use") {
		t.Errorf("a second server gave %v", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if got := must(must(start(t, dir).Bus.Open(t.Context(), "c")).Last(t.Context(), "*", "*")); got.Sequence != claim.Sequence() {
		t.Errorf("the log ends with %+v", got)
	}
}

func TestATemporaryStoreIsRemoved(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	if err := start(t, "").Close(); err != nil || len(must(os.ReadDir(dir))) > 0 {
		t.Errorf("error %v, and %v is left", err, must(os.ReadDir(dir)))
	}
}

func TestAPortInUseIsAnError(t *testing.T) {
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	_, err := embedded.Start(embedded.Config{Dir: t.TempDir(), Port: taken.Addr().(*net.TCPAddr).Port, Logger: slog.Default()})
	if err == nil || !strings.Contains(err.Error(), taken.Addr().String()) {
		t.Errorf("got %v", err)
	}
}

func TestOtherProcessesCanOnlyRead(t *testing.T) {
	server := start(t, t.TempDir())
	if !strings.HasPrefix(server.URL(), "nats://127.0.0.1:") {
		t.Errorf("it listens on %s", server.URL())
	}
	must(must(server.Bus.Create(t.Context(), "test", 1)).Claim(t.Context(), "planner", "a"))
	outsider := servicetest.Connect(t, server.URL(), "outsider")
	if got := must(must(outsider.Bus.Open(t.Context(), "test")).Last(t.Context(), "*", "*")); got.Kind() != events.KindClaim {
		t.Errorf("it read %+v", got)
	}
	for _, subject := range []string{
		"evenkeel.test.planner.plan", "$JS.API.STREAM.PURGE.evenkeel-test", "$JS.API.STREAM.DELETE.evenkeel-test",
		"$JS.API.STREAM.UPDATE.evenkeel-test", "$JS.API.STREAM.MSG.DELETE.evenkeel-test", "$JS.API.STREAM.CREATE.other",
	} {
		if servicetest.MayPublish(t, outsider.Bus, subject) {
			t.Errorf("it may publish on %s", subject)
		}
	}
}

func TestTheExampleSubscriberGoesOnWhereItStopped(t *testing.T) {
	program := filepath.Join(t.TempDir(), "subscriber")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program,
		"../../../../deploy/examples/subscriber").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	server := start(t, t.TempDir())
	planner := must(must(server.Bus.Create(t.Context(), "c", 1)).Claim(t.Context(), "planner", "a"))
	// One plan is large enough to be compressed.
	for group, filler := range map[string]int{"a": 0, "b": events.MaxBytes} {
		must(planner.Publish(t.Context(), &events.Plan{ID: strings.Repeat("x", filler), ScaleUp: []events.ScaleUp{{NodeGroup: group, To: 3}}}))
		ctx, stop := context.WithTimeout(t.Context(), servicetest.Patience)
		cmd := exec.CommandContext(ctx, program, server.URL(), "c")
		cmd.Stderr = t.Output()
		out := must(cmd.StdoutPipe())
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		if got, err := bufio.NewReader(out).ReadString('\n'); got != `"`+group+`" grows from 0 to 3`+"\n" {
			t.Errorf("for group %s it printed %q: %v", group, got, err)
		}
		servicetest.Eventually(t, "the plan is acknowledged", func() bool {
			return must(server.Bus.JetStream().Consumer(t.Context(), "evenkeel-c", "example")).CachedInfo().NumAckPending == 0
		})
		stop()
		if err := cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
			t.Errorf("it ended with %v", err)
		}
	}
}
