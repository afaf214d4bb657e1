package drain

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/fake"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

func TestASoftTaintThatLandedLateIsTakenOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "needed"}}
		if _, err := addSoftTaint(node); err != nil {
			t.Fatal(err)
		}
		client := fake.NewClientset(node)
		taints := NewSoftTaints(client, slog.New(slog.DiscardHandler))
		taints.See(state.Of(&events.Changes{}, 1))
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go taints.Run(ctx, sets.New[string]())
		taints.Update(&events.Plan{})
		synctest.Wait()

		taints.SeeChanges(&events.Changes{Nodes: []events.Node{{Name: node.Name, Taints: []events.Taint{{Key: softTaint}}}}})
		synctest.Wait()
		after, err := client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
		if err != nil || len(after.Spec.Taints) > 0 {
			t.Errorf("the node is %+v, %v", after, err)
		}
	})
}
