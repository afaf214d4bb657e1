package observe

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

func TestScaledUpGroupNamesTheGroupOfEachReason(t *testing.T) {
	recorder := record.NewFakeRecorder(1)
	n := newEventWriter(recorder, func() corev1.ObjectReference { return corev1.ObjectReference{Name: "status"} }, false)
	s := state.Of(&events.Changes{NodeGroups: []events.NodeGroup{{ID: "web", Max: 5}}}, 1)
	n.plan(s, &events.Plan{ScaleUp: []events.ScaleUp{{Order: "1", NodeGroup: "web", To: 1, Reasons: []events.Reason{
		{Message: "1 node for 1 pod"}, {NodeGroup: "gpu", Message: "it costs more"},
	}}}})
	n.outcome(s, &events.Outcome{Order: "1", Result: events.Applied})
	const want = "Normal ScaledUpGroup Scale-up: group web size set to 1 instead of 0 (max: 5): 1 node for 1 pod; gpu: it costs more"
	if got := <-recorder.Events; got != want {
		t.Errorf("got %q", got)
	}
}

func TestAFailedDrainIsToldOnlyToThePodThatCausedIt(t *testing.T) {
	recorder := record.NewFakeRecorder(5)
	w := newEventWriter(recorder, nil, false)
	s := state.Of(&events.Changes{
		Shapes: []events.Shape{{ID: "s"}},
		Pods:   []events.Pod{{Name: "a/stuck", Shape: "s"}, {Name: "a/other", Shape: "s"}},
	}, 1)
	w.plan(s, &events.Plan{ScaleDown: []events.ScaleDown{{Order: "1", Node: "n1", Evictions: []string{"a/stuck", "a/other"}}}})
	w.outcome(s, &events.Outcome{Order: "1", Result: events.Failed, Pod: "a/stuck", Message: "100% stuck"})
	close(recorder.Events)
	var got []string
	for event := range recorder.Events {
		got = append(got, event)
	}
	want := []string{
		"Warning ScaleDownFailed failed to remove the node: 100% stuck",
		"Warning ScaleDownFailed failed to delete pod for ScaleDown: 100% stuck",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
