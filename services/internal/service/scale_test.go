package service_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

// BenchmarkStartOnALargeCluster folds a snapshot of 5,000 nodes and 150,000 pods of 3,000 shapes.
func BenchmarkStartOnALargeCluster(b *testing.B) {
	const chunks, nodesEach, shapesEach, podsEach = 50, 100, 60, 3000
	link := servicetest.Link(b)
	stream := must(link.Create(b.Context()))
	watcher := must(stream.Claim(b.Context(), "watcher", "w"))
	for chunk := range chunks {
		var objects events.Changes
		name := func(kind string, i int) string { return fmt.Sprint(kind, "-", chunk, "-", i) }
		for i := range nodesEach {
			objects.Nodes = append(objects.Nodes, events.Node{Name: name("node", i), Ready: true, Allocatable: events.Resources{"cpu": 16000}})
		}
		for i := range shapesEach {
			objects.Shapes = append(objects.Shapes, events.Shape{ID: name("shape", i), Requests: events.Resources{"cpu": 100}})
		}
		for i := range podsEach {
			objects.Pods = append(objects.Pods, events.Pod{
				Name: name("default/pod", i), UID: rand.Text(), Shape: name("shape", i%shapesEach),
				Owner: name("ReplicaSet/default/app", i%shapesEach), Node: name("node", i%nodesEach),
			})
		}
		must(watcher.Publish(b.Context(), &events.SnapshotChunk{Index: chunk, Objects: objects}))
	}
	must(watcher.Publish(b.Context(), &events.SnapshotEnd{FirstSequence: watcher.Sequence() + 1, Chunks: chunks}))
	for b.Loop() {
		err := service.Follow(b.Context(), link, func(_ context.Context, log *service.Log) error {
			if s := log.State(); len(s.Nodes) != chunks*nodesEach || len(s.Problems) > 0 {
				b.Errorf("%d nodes and %d problems", len(s.Nodes), len(s.Problems))
			}
			return nil
		})
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(must(stream.Info(b.Context())).State.Bytes)/1e6, "MB/snapshot")
}
