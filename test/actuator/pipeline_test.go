package actuator_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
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
	history, err := c.Kube.CoreV1().Pods(harness.Namespace).Watch(t.Context(),
		metav1.ListOptions{LabelSelector: "app=web", ResourceVersion: strconv.Itoa(since)})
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

	c.Run("--kubeconfig", c.KubeconfigFor("autoscaler", harness.AutoscalerRules()...), "--max-drain-parallelism=3",
		"--node-delete-delay-after-taint=0s", "--scale-down-utilization-threshold=0.8", "--scale-down-unneeded-time=500ms",
		"--scale-down-delay-after-add=0s", "--unremovable-node-recheck-timeout=1s")
	c.WaitSizes(map[string]int{"a": 1})
	c.WaitRunning("web", 3)
	history.Stop()
	c.Must(harness.Equal(<-fewest, 2))
	if outcomes := c.Outcomes(); slices.ContainsFunc(outcomes, func(o harness.Outcome) bool { return o.Result == "failed" }) ||
		len(c.ScaleUps()) > 0 {
		t.Error("a drain failed or a node was bought: ", outcomes)
	}
}

func TestAGroupGrowsFromATemplateOfAKindThatArrivesLater(t *testing.T) {
	c := harness.New(t)
	const declares = "capacity.cluster-autoscaler.kubernetes.io/"
	c.AddGroups(
		harness.Group{Name: "a", Annotations: map[string]string{declares + "cpu": "", declares + "memory": ""},
			Cloud: map[string]string{"capacity": "cpu=4,memory=16Gi"}},
		harness.Group{Name: "bad", Min: 2, Max: 1},
	)
	(&stage{Cluster: c}).patch("MachineDeployment", "a",
		`{"spec":{"template":{"spec":{"infrastructureRef":{"apiGroup":"infrastructure.cluster.x-k8s.io","kind":"LateGalaxy","name":"t"}}}}}`)
	// Two accounts, each with half of the role, stand for the two clusters.
	var workload, management []rbacv1.PolicyRule
	for _, rule := range harness.AutoscalerRules() {
		if strings.HasSuffix(rule.APIGroups[0], "cluster.x-k8s.io") {
			management = append(management, rule)
		} else {
			workload = append(workload, rule)
		}
	}
	c.Run("--kubeconfig", c.KubeconfigFor("workload", workload...), "--cloud-config", c.KubeconfigFor("management", management...),
		"--node-group-auto-discovery=clusterapi:namespace=default")
	c.Create(harness.Deployment("web", 2, "3"))
	c.WaitPlan("has no place for the pods, and names the bad group", func(p harness.Plan) bool {
		return len(p.Unplaced) > 0 && strings.Contains(fmt.Sprint(p.Problems), "MachineDeployment/default/bad annotation")
	})

	c.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: lategalaxies.infrastructure.cluster.x-k8s.io},
  spec: {group: infrastructure.cluster.x-k8s.io, scope: Namespaced, names: {kind: LateGalaxy, plural: lategalaxies},
    versions: [{name: v1alpha1, served: true, storage: true,
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	c.Apply(`{apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: LateGalaxy, metadata: {name: t},
  status: {capacity: {cpu: "4", memory: 16Gi}}}`)
	c.WaitRunning("web", 2)
	c.WaitSizes(map[string]int{"a": 2, "bad": 0})
}
