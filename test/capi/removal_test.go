package capi_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"evenkeel.dev/evenkeel/test/capi"
	"evenkeel.dev/evenkeel/test/harness"
)

// underuse gives a group two nodes with a small pod each, so that one could be drained. It returns the pods' names.
func underuse(c *capi.Cluster) []string {
	c.T.Helper()
	c.AddGroups(capi.Group{Name: "a", Replicas: 2})
	// While these take three of four CPUs, a node has room for only one of the pods.
	nodes := c.WaitSize("a", 2)
	occupy(c, nodes...)
	for _, node := range nodes {
		c.WaitRunning("on-"+node, 1)
	}
	c.Create(harness.Deployment("web", 2, "1"))
	pods := c.WaitRunning("web", 2)
	vacate(c, nodes...)
	return podNames(pods)
}

// failsOnceAndEvictsNothing checks that the first removal fails before it evicts, and that no other is tried soon.
func failsOnceAndEvictsNothing(c *capi.Cluster, pods []string, why string) {
	c.T.Helper()
	c.WaitOutcome("fails", func(o harness.Outcome) bool { return o.Result == "failed" && strings.Contains(o.Message, why) })
	c.Consistently(4*time.Second, "no other removal is tried", func() error { return harness.Equal(len(c.Outcomes()), 1) })
	c.Must(harness.Equal(podNames(c.Pods("web")), pods))
}

func TestNothingIsEvictedWhileTheManagerIsDown(t *testing.T) {
	c := capi.SelfManaged(t)
	pods := underuse(c)
	startManager := c.StopManager()
	c.Run("--scale-down-delay-after-failure=10s")
	failsOnceAndEvictsNothing(c, pods, "webhook")
	startManager()
	c.WaitSize("a", 1)
	c.WaitRunning("web", 2)
}

func TestNothingIsEvictedWithoutTheRightToUpdateMachines(t *testing.T) {
	c := capi.New(t)
	pods := underuse(c)
	c.Forbid("update", "machines")
	c.Run()
	failsOnceAndEvictsNothing(c, pods, "forbidden")
}

func TestAGroupWhoseTemplateIsMissingLosesNoNode(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*capi.Cluster){
		"it was deleted": func(c *capi.Cluster) {
			c.Management.Delete(&unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2", "kind": "ToyMachineTemplate",
				"metadata": map[string]any{"name": "a", "namespace": c.Name},
			}})
		},
		"its name is mistyped, and templates cannot be listed": func(c *capi.Cluster) {
			c.Forbid("list", "*")
			c.SetTemplate("a", "typo")
			c.Eventually("Cluster API has noticed", func() error {
				missing := func(condition metav1.Condition) bool { return strings.Contains(condition.Message, "does not exist") }
				return harness.Equal(slices.ContainsFunc(c.Group("a").Status.Conditions, missing), true)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := capi.New(t)
			pods := underuse(c)
			lose(c)
			c.Run()
			waitSaid(c, "does not exist, so Cluster API would neither make nor delete")
			staysAt(c, 3*time.Second, "a", 2)
			c.Must(harness.Equal(podNames(c.Pods("web")), pods))
		})
	}
}

func TestANodeWhoseDeletionWaitsBehindAnotherCanBeReleased(t *testing.T) {
	c := capi.New(t)
	c.AddGroups(capi.Group{Name: "a", Replicas: 4})
	nodes := c.WaitSize("a", 4)
	first, second := nodes[0], nodes[1]
	occupy(c, nodes[1:]...)
	pauseSet := func(value string) {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"`+clusterv1.PausedAnnotation+`":`+value+`}}}`))
		c.Must(c.Client.Patch(t.Context(), &c.Sets("a")[0], patch))
	}
	pauseSet(`""`) // so that the first deletion takes as long as the test likes
	c.Run()
	hasHad(c, "a", 4, 3)
	vacate(c, second)
	c.WaitOutcome("begins the second drain", func(o harness.Outcome) bool { return o.Node == second && o.Result == "evicting" })
	time.Sleep(time.Second) // nothing shows that the drain has reached the queue

	c.Create(harness.Pod("late", "3", harness.Selecting(corev1.LabelHostname, second)))
	c.WaitRunning("late", 1)
	pauseSet("null")
	c.Must(harness.Equal(c.WaitSize("a", 3), without(nodes, first)))
	hasHad(c, "a", 4, 3)
}
