package main

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

// BenchmarkFleet runs three planner processes and one grouper for 100 clusters of 30
// nodes and 900 pods. Each round gives the next cluster one pod that needs a node.
func BenchmarkFleet(b *testing.B) {
	const clusters, nodesPerZone = 100, 10
	binary := build(b)
	url := servicetest.NewServer(b, &server.Options{SyncAlways: true}).ClientURL()
	start := func(name string) (address string) {
		address = fmt.Sprint("127.0.0.1:", servicetest.FreePort(b))
		cmd := exec.CommandContext(b.Context(), binary, name, "--nats-url", url, "--address", address)
		if err := cmd.Start(); err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { _ = cmd.Wait() }) // killed by the context
		servicetest.Eventually(b, name+" has started", func() bool { return total("go_goroutines", address) > 0 })
		return address
	}
	start("grouper")
	planners := []string{start("planner"), start("planner"), start("planner")}
	empty := total("process_resident_memory_bytes", planners...)

	link := servicetest.Connect(b, url, "benchmark")
	var fleet []*servicetest.Cluster
	for i := range clusters {
		link.Cluster = fmt.Sprint("c", i)
		fleet = append(fleet, servicetest.NewCluster(b, link, nodesPerZone))
	}
	// At a fixed pace, or a quicker planner would be given more load, and a cluster's next pod so soon that it counts as a burst.
	turns := time.Tick(32 * time.Millisecond)
	for _, cluster := range fleet {
		cluster.Demand(1)
		<-turns
	}
	for _, planner := range planners {
		if served := total("evenkeel_service_active", planner); served < clusters/3 {
			b.Fatalf("a planner serves only %v clusters", served)
		}
	}
	var times []time.Duration
	for ; b.Loop(); <-turns {
		times = append(times, fleet[len(times)%clusters].Demand(1))
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1e3, "median-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1e3, "p99-ms")
	b.ReportMetric((total("process_resident_memory_bytes", planners...)-empty)/clusters/1e6, "MB/cluster")
}

func build(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "evenkeel")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	return binary
}

// total adds up a metric's series on those of the addresses that answer.
func total(metric string, addresses ...string) (sum float64) {
	for _, address := range addresses {
		response, err := http.Get("http://" + address + "/metrics")
		if err != nil {
			continue
		}
		for line := range strings.Lines(string(must(io.ReadAll(response.Body)))) {
			if fields := strings.Fields(line); strings.HasPrefix(line, metric+" ") || strings.HasPrefix(line, metric+"{") {
				sum += must(strconv.ParseFloat(fields[len(fields)-1], 64))
			}
		}
		response.Body.Close()
	}
	return sum
}
