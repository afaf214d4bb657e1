package pipeline_test

import (
	"crypto/rand"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestAPodOf900KBHoldsOnlyItsOwnNodeWhileItLasts(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "pool", Replicas: 3})
	held := c.WaitNodes("pool", 3)[0].Name
	pod := harness.Pod("large", "10m", harness.OnNode(held), harness.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "true"))
	for range 8000 {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: rand.Text() + rand.Text(), Value: rand.Text() + rand.Text()})
	}
	c.Create(pod)
	c.Run("--scale-down-unneeded-time=0s", "--scale-down-delay-after-add=0s", "--node-delete-delay-after-taint=0s")
	c.Must(harness.Equal(c.WaitNodes("pool", 1)[0].Name, held))
	c.WaitPlan("says why the node stays", func(p harness.Plan) bool {
		return len(p.Problems) == 1 && p.Problems[0].Object == "Pod/default/large" &&
			len(p.Staying) == 1 && strings.Contains(p.Staying[0].Blockers[0].Message, "default/large is too large")
	})
	c.Delete(pod)
	c.WaitNodes("pool", 0)
}
