package service_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// newLog returns the writer of a log that has a snapshot of one shape.
func newLog(b *testing.B, link service.Link) *bus.Writer {
	watcher := must(must(link.Create(b.Context())).Claim(b.Context(), "watcher", "w"))
	first := must(watcher.Publish(b.Context(), &events.SnapshotChunk{Objects: events.Changes{Shapes: []events.Shape{{ID: "shape"}}}}))
	must(watcher.Publish(b.Context(), &events.SnapshotEnd{FirstSequence: first, Chunks: 1}))
	return watcher
}

// podChanges returns a batch that replaces some of 1,000 pods.
func podChanges(batch, pods int) *events.Changes {
	changes := &events.Changes{}
	for i := batch * pods; i < (batch+1)*pods; i++ {
		changes.Pods = append(changes.Pods, events.Pod{
			Name: fmt.Sprint("default/app-7c9d5b6f48-", i%1000), UID: rand.Text(), Shape: "shape",
			Owner: "ReplicaSet/default/app-7c9d5b6f48", Node: fmt.Sprint("node-", i%50),
		})
	}
	return changes
}

// BenchmarkStartOnALongLog folds the changes since the last snapshot, of ten pods each.
func BenchmarkStartOnALongLog(b *testing.B) {
	for _, length := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("events=", length), func(b *testing.B) {
			link := servicetest.Connect(b, servicetest.NewServer(b, &server.Options{}).ClientURL(), "benchmark")
			watcher, last := newLog(b, link), uint64(0)
			for i := range length {
				last = must(watcher.Publish(b.Context(), podChanges(i, 10)))
			}
			scenario.Measure(b, func() {
				if err := followUntil(b.Context(), link, last); err != nil {
					b.Fatal(err)
				}
			})
		})
	}
}

func followUntil(ctx context.Context, link service.Link, sequence uint64) error {
	return service.Follow(ctx, link, func(ctx context.Context, log *service.Log) (err error) {
		for log.Input().Sequence < sequence && err == nil {
			_, err = log.Next(ctx, time.Time{})
		}
		return err
	})
}

// BenchmarkBusThroughput has each cluster's watcher publish as fast as a server that syncs every write allows, while three
// services fold its log. Run it with -benchtime 1x.
// The CPU time is that of the server and its clients together.
func BenchmarkBusThroughput(b *testing.B) {
	const eventsEach, readers = 200, 3
	for _, load := range []struct{ clusters, pods int }{{1, 1}, {1, 500}, {20, 1}, {20, 50}} {
		b.Run(fmt.Sprintf("clusters=%d/pods=%d", load.clusters, load.pods), func(b *testing.B) {
			link := servicetest.Connect(b, servicetest.NewServer(b, &server.Options{SyncAlways: true}).ClientURL(), "benchmark")
			watchers, last := make([]*bus.Writer, load.clusters), make([]uint64, load.clusters)
			for i := range watchers {
				link.Cluster = fmt.Sprint("c", i)
				watchers[i] = newLog(b, link)
				last[i] = must(watchers[i].Publish(b.Context(), podChanges(0, 1)))
			}
			began := scenario.CPUTime()
			for b.Loop() {
				var all sync.WaitGroup
				for i, watcher := range watchers {
					own := link
					own.Cluster, last[i] = fmt.Sprint("c", i), last[i]+eventsEach
					all.Go(func() {
						for batch := range eventsEach {
							must(watcher.Publish(b.Context(), podChanges(batch, load.pods)))
						}
					})
					for range readers {
						all.Go(func() {
							if err := followUntil(b.Context(), own, last[i]); err != nil {
								b.Error(err)
							}
						})
					}
				}
				all.Wait()
			}
			published := float64(b.N * load.clusters * eventsEach)
			b.ReportMetric(published/b.Elapsed().Seconds(), "events/s")
			b.ReportMetric(published*float64(load.pods)/b.Elapsed().Seconds(), "pod-changes/s")
			b.ReportMetric((scenario.CPUTime()-began).Seconds()*1000/published, "cpu-ms/event")
		})
	}
}
