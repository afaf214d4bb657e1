package actuator

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

func TestScaledUpGroupNamesTheGroupOfEachReason(t *testing.T) {
	recorder := record.NewFakeRecorder(1)
	n := newNotices(recorder, corev1.ObjectReference{Name: "status"}, false)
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
