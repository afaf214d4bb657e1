package main

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// BenchmarkPlannerStart starts a planner process, with one core, on a log that holds a
// snapshot of a generated cluster. It reads the process's memory from /proc.
func BenchmarkPlannerStart(b *testing.B) {
	binary := build(b)
	scenario.EachSize(b, func(b *testing.B, size scenario.Size) { measureStarts(b, binary, size.Generate(b)) })
}

func BenchmarkLargestStart(b *testing.B) { measureStarts(b, build(b), scenario.Largest.Generate(b)) }

func measureStarts(b *testing.B, binary string, cluster *scenario.Cluster) {
	sums := map[string]float64{}
	for b.Loop() {
		for unit, value := range startPlanner(b, binary, cluster) {
			sums[unit] += value
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, sum := range sums {
		b.ReportMetric(sum/float64(b.N), unit)
	}
}

func startPlanner(b *testing.B, binary string, cluster *scenario.Cluster) map[string]float64 {
	url := servicetest.NewServer(b, &server.Options{SyncAlways: true}).ClientURL()
	log, chunks := must(servicetest.Connect(b, url, "benchmark").Create(b.Context())), cluster.Snapshot()
	must(must(log.Claim(b.Context(), "grouper", "benchmark")).Publish(b.Context(), cluster.Grouping))
	publishSnapshot(b, log, chunks)
	address := fmt.Sprint("127.0.0.1:", servicetest.FreePort(b))
	cmd := exec.CommandContext(b.Context(), binary, "planner", "--nats-url", url, "--cluster-name=test", "--address", address)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1")
	began := time.Now()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	servicetest.Eventually(b, "the planner is ready", func() bool {
		response, err := http.Get("http://" + address + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	figures := map[string]float64{"ready-s": time.Since(began).Seconds(), "ready-cpu-s": total("process_cpu_seconds_total", address)}
	servicetest.Eventually(b, "there is a plan", func() bool {
		return must(log.Last(b.Context(), "planner", events.KindPlan)).Sequence > 0
	})
	figures["first-plan-s"] = time.Since(began).Seconds()
	figures["rss-MiB"] = total("process_resident_memory_bytes", address) / (1 << 20)
	// Memory is at its peak when the next snapshot replaces the state.
	publishSnapshot(b, log, chunks)
	pending := events.Pod{Name: "default/pending", Shape: "large", Refused: true}
	last := must(must(log.Claim(b.Context(), "watcher", "benchmark")).Publish(b.Context(), &events.Changes{
		Shapes: []events.Shape{{ID: pending.Shape, Requests: events.Resources{"cpu": 45000}}}, Pods: []events.Pod{pending},
		Settings: &events.Settings{Flags: map[string][]string{"cores-total": {"0:9000000"}, "memory-total": {"0:90000000"}}},
	}))
	servicetest.AwaitScaleUp(b, log, last)
	_, peak, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)))), "VmHWM:")
	figures["peak-MiB"] = must(strconv.ParseFloat(strings.Fields(peak)[0], 64)) / 1024
	if err := cmp.Or(cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
		b.Fatal(err)
	}
	return figures
}

func publishSnapshot(b *testing.B, log *bus.Stream, chunks []*events.Changes) {
	watcher := must(log.Claim(b.Context(), "watcher", "benchmark"))
	for i, chunk := range chunks {
		must(watcher.Publish(b.Context(), &events.SnapshotChunk{Index: i, Objects: *chunk}))
	}
	must(watcher.Publish(b.Context(), &events.SnapshotEnd{FirstSequence: watcher.Sequence() + 1, Chunks: len(chunks)}))
}
