package service_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

func TestServicesThatShareADecoderEachHoldTheirOwnPods(t *testing.T) {
	link := servicetest.Link(t)
	link.Decoder = new(service.Decoder)
	s := newScript(t, link)
	objects := nodes("a")
	objects.Shapes = []events.Shape{{ID: "s"}}
	objects.Pods = []events.Pod{
		{Name: "web", Shape: "s"}, {Name: "agent", Shape: "s", Daemon: true}, {Name: "disowned", Shape: "s", Daemon: true},
	}
	s.say("watcher", &events.SnapshotEnd{FirstSequence: s.say("watcher", &events.SnapshotChunk{Objects: *objects}), Chunks: 1})
	logs := map[service.Pods]*service.Log{}
	for _, pods := range []service.Pods{service.NoPods, service.ResidentPods, service.AllPods} {
		logs[pods] = follow(t, link.Holding(pods))
	}
	s.say("watcher", &events.Changes{Pods: []events.Pod{{Name: "disowned", Shape: "s"}, {Name: "static", Shape: "s", Mirror: true}}})

	inputs := map[events.Input]bool{}
	for pods, want := range [][]string{service.AllPods: {"agent", "disowned", "static", "web"}, service.ResidentPods: {"agent", "static"},
		service.NoPods: nil} {
		log := logs[service.Pods(pods)]
		must(log.Next(t.Context(), time.Now().Add(servicetest.Patience)))
		if got := slices.Sorted(maps.Keys(log.State().Pods)); !slices.Equal(got, want) || len(log.State().Nodes) != 1 ||
			len(log.State().Problems) > 0 {
			t.Errorf("the state has the pods %q, want %q, with %d nodes and problems %v", got, want, len(log.State().Nodes), log.State().Problems)
		}
		inputs[log.Input()] = true
	}
	if len(inputs) != 1 {
		t.Errorf("the same log is named %v", inputs)
	}
}
