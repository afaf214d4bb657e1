package actuator_test

import (
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestThePipelineShrinksAGroupWithinASharedBudget(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "a", Min: 1, Replicas: 3})
	c.WaitNodes("a", 3)
	c.Create(harness.Deployment("web", 3, "1", harness.Annotated("sandbox.evenkeel.dev/start-time", "500ms")), harness.Budget("web", 2))
	serving, since := sets.New[types.UID](), 0
	for _, pod := range c.WaitRunning("web", 3) {
		version, err := strconv.Atoi(pod.ResourceVersion)
		c.Must(err)
		serving, since = serving.Insert(pod.UID), max(since, version)
	}
	history, err := c.Kube.CoreV1().Pods(harness.Namespace).Watch(t.Context(), metav1.ListOptions{LabelSelector: "app=web", ResourceVersion: strconv.Itoa(since)})
	c.Must(err)
	fewest := make(chan int)
	go func() {
		least := len(serving)
		for event := range history.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok {
				if serving.Delete(pod.UID); event.Type != watch.Deleted && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
					serving.Insert(pod.UID)
				}
				least = min(least, len(serving))
			}
		}
		fewest <- least
	}()

	c.Run("--kubeconfig", c.KubeconfigFor("autoscaler", harness.AutoscalerRules()...), "--max-drain-parallelism=3", "--node-delete-delay-after-taint=0s",
		"--scale-down-utilization-threshold=0.8", "--scale-down-unneeded-time=500ms", "--scale-down-delay-after-add=0s", "--unremovable-node-recheck-timeout=1s")
	c.WaitSizes(map[string]int{"a": 1})
	c.WaitRunning("web", 3)
	history.Stop()
	c.Must(harness.Equal(<-fewest, 2))
	if outcomes := c.Outcomes(); slices.ContainsFunc(outcomes, func(o harness.Outcome) bool { return o.Result == "failed" }) || len(c.ScaleUps()) > 0 {
		t.Error("a drain failed or a node was bought: ", outcomes)
	}
}
