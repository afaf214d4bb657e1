package state

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"evenkeel.dev/evenkeel/pkg/events"
)

func TestChangesAndASnapshotGiveTheSameIndexes(t *testing.T) {
	shapes := []events.Shape{{ID: "small", Requests: events.Resources{"cpu": 100}}, {ID: "large", Requests: events.Resources{"cpu": 900, "memory": 5}}}
	rapid.Check(t, func(t *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
		folded, pods := Of(&events.Changes{Shapes: shapes}, 1), map[string]events.Pod{}
		for range rapid.IntRange(0, 30).Draw(t, "changes") {
			pod := events.Pod{Name: pick("a", "b", "c"), Shape: pick("small", "large"), Node: pick("", "n1", "n2"), Claims: []string{pick("x", "y")}}
			if pick("put", "put", "remove") == "put" {
				pods[pod.Name] = pod
				folded.Apply(&events.Changes{Pods: []events.Pod{pod}}, 1)
			} else {
				delete(pods, pod.Name)
				folded.Apply(&events.Changes{Removed: []events.Ref{{Field: FieldPods, Key: pod.Name}}}, 1)
			}
		}
		afresh := Of(&events.Changes{Shapes: shapes, Pods: slices.Collect(maps.Values(pods))}, 1)
		if diff := cmp.Diff(afresh.pods, folded.pods, cmp.AllowUnexported(folded.pods)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestDamageStopsScaleDownUntilTheNextSnapshot(t *testing.T) {
	node := events.Changes{Nodes: []events.Node{{Name: "n"}}}
	for name, damage := range map[string][]events.Body{
		"a pod without its shape": {&events.Changes{Pods: []events.Pod{{Name: "p", Shape: "lost"}}}},
		"a missing chunk":         {&events.SnapshotChunk{}, &events.SnapshotChunk{Index: 2}, &events.SnapshotEnd{Chunks: 3}},
		"a bad checkpoint":        {&events.Checkpoint{Service: Planner, Memory: []byte("{")}},
		"a bad setting":           {&events.Changes{Settings: &events.Settings{Flags: map[string][]string{"cores-total": {"x"}}}}},
	} {
		s := Of(&node, 1)
		for _, body := range damage {
			s.Apply(body, 2)
		}
		problems := slices.Collect(maps.Values(s.Problems))
		if len(problems) != 1 || !problems[0].StopsScaleDown || s.Nodes["n"] == nil {
			t.Errorf("%s: problems %v, nodes %v", name, problems, s.Nodes)
		}
		s.Apply(&events.SnapshotChunk{Objects: node}, 3)
		if s.Apply(&events.SnapshotEnd{Chunks: 1}, 3); len(s.Problems) > 0 {
			t.Errorf("%s: the snapshot left %v", name, s.Problems)
		}
	}
}

func TestANodeFindsItsMachine(t *testing.T) {
	const scaleSet = "azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/"
	s := Of(&events.Changes{Machines: []events.Machine{
		{ID: "aws", ProviderID: "aws:///zone-a/i-1"}, {ID: "named", Node: "n"}, {ID: "booting"},
		{ID: "one", ProviderID: scaleSet + "one/virtualMachines/0"}, {ID: "two", ProviderID: scaleSet + "TWO/virtualMachines/0"},
	}}, 1)
	for want, node := range map[string]events.Node{
		"aws": {Name: "x", ProviderID: "aws:////i-1"}, "named": {Name: "n"}, "booting": {Name: "x", Machine: "booting"},
		"two": {Name: "x", ProviderID: scaleSet + "two/virtualMachines/0"},
	} {
		if got := s.MachineOf(&node); got == nil || got.ID != want {
			t.Errorf("%+v: got %v, want %s", node, got, want)
		}
	}
	if got := s.MachineOf(&events.Node{Name: "stranger"}); got != nil {
		t.Errorf("a node without a machine got %v", got)
	}
}
